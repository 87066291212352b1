// Which objects an admission webhook is asked about, as far as manifests tell.
import { CRD, definedKind, isWorkload, NAMESPACE } from "../apply/internal.js";
import { isRecord, type KubeObject, type ObjectRef } from "../core/internal.js";
import { fieldAt, groupKind, groupOf, listAt, textAt } from "../manifest/internal.js";

const CONFIGURATION = /^(Validating|Mutating)WebhookConfiguration\.admissionregistration\.k8s\.io$/;
const NAME_LABEL = "kubernetes.io/metadata.name";

interface Placed {
  readonly ref: ObjectRef;
  readonly manifest: KubeObject;
}

/** What the server tells a webhook's rules and selectors of one write. */
interface Request {
  readonly group: string;
  readonly resource: string;
  /** For a Namespace, its own name. */
  readonly namespace: string | undefined;
  readonly isNamespaced: boolean;
  readonly labels: unknown;
}

/** None for an object of any other kind. */
export function webhooksOf(configuration: KubeObject): readonly unknown[] {
  return CONFIGURATION.test(groupKind(configuration)) ? listAt(configuration, "webhooks") : [];
}

/** The Service that answers for the webhook, unless a URL does. */
export function backendOf(webhook: unknown): ObjectRef | undefined {
  const name = textAt(webhook, "clientConfig", "service", "name");
  const namespace = textAt(webhook, "clientConfig", "service", "namespace");
  return name && namespace ? { apiVersion: "v1", kind: "Service", name, namespace } : undefined;
}

/**
 * Tells whether a webhook may be asked about an object, or about the pods that it makes. `known` are
 * the manifests in which to look for Namespaces and CRDs. Match conditions count as true.
 */
export function admitter(
  known: readonly KubeObject[],
): (webhook: unknown, object: Placed) => boolean {
  const ofKind = (kind: string): KubeObject[] => known.filter((one) => groupKind(one) === kind);
  const plurals = new Map(
    ofKind(CRD).map((crd) => [definedKind(crd), textAt(crd, "spec", "names", "plural")]),
  );
  const namespaces = new Map(
    ofKind(NAMESPACE).map(({ metadata }) => [metadata.name, metadata.labels ?? {}]),
  );

  const selectsNamespace = (selector: unknown, name: string): boolean => {
    const labels = namespaces.get(name);
    // Of a Namespace that no part brings, only the label with its name is known.
    const requirements = requirementsOf(selector).filter(({ key }) => labels ?? key === NAME_LABEL);
    return requirements.every((one) => holds(one, { ...labels, [NAME_LABEL]: name }));
  };
  const isAsked = (webhook: unknown, request: Request): boolean =>
    listAt(webhook, "rules").some((rule) => covers(rule, request)) &&
    requirementsOf(fieldAt(webhook, ["objectSelector"])).every((one) =>
      holds(one, request.labels),
    ) &&
    (request.namespace === undefined ||
      selectsNamespace(fieldAt(webhook, ["namespaceSelector"]), request.namespace));

  return (webhook, object) => {
    // The server asks no webhook about the configuration of one.
    if (CONFIGURATION.test(groupKind(object.ref))) return false;
    const resource = plurals.get(groupKind(object.ref)) ?? pluralOf(object.ref.kind);
    return requestsOf(object, resource).some((request) => isAsked(webhook, request));
  };
}

function requestsOf({ ref, manifest }: Placed, resource: string): Request[] {
  const own: Request = {
    group: groupOf(ref.apiVersion),
    resource,
    namespace: groupKind(ref) === NAMESPACE ? ref.name : ref.namespace,
    isNamespaced: ref.namespace !== undefined,
    labels: manifest.metadata.labels,
  };
  if (!isWorkload(ref) || ref.kind === "Pod") return [own];
  const maker = fieldAt(manifest, ["spec", "jobTemplate"]) ?? manifest;
  const labels = fieldAt(maker, ["spec", "template", "metadata", "labels"]);
  return [own, { ...own, group: "", resource: "pods", labels }];
}

/** Right for every built-in kind. */
function pluralOf(kind: string): string {
  const word = kind.toLowerCase();
  if (word === "endpoints") return word;
  return word.endsWith("s") ? `${word}es` : `${word.replace(/([^aeiou])y$/, "$1ie")}s`;
}

function covers(rule: unknown, { group, resource, isNamespaced }: Request): boolean {
  const lists = (key: string, ...values: unknown[]): boolean =>
    listAt(rule, key).some((item) => item === "*" || values.includes(item));
  return (
    lists("apiGroups", group) &&
    lists("resources", resource, "*/*", `${resource}/*`) &&
    lists("operations", "CREATE", "UPDATE") &&
    textAt(rule, "scope") !== (isNamespaced ? "Cluster" : "Namespaced")
  );
}

interface Requirement {
  readonly key: string;
  readonly operator: string | undefined;
  readonly values: readonly unknown[];
}

function requirementsOf(selector: unknown): Requirement[] {
  const labels = fieldAt(selector, ["matchLabels"]);
  return [
    ...Object.entries(isRecord(labels) ? labels : {}).map(([key, value]) => ({
      key,
      operator: "In",
      values: [value],
    })),
    ...listAt(selector, "matchExpressions").map((one) => ({
      key: textAt(one, "key") ?? "",
      operator: textAt(one, "operator"),
      values: listAt(one, "values"),
    })),
  ];
}

function holds({ key, operator, values }: Requirement, labels: unknown): boolean {
  const value = fieldAt(labels, [key]);
  if (operator === "In") return values.includes(value);
  if (operator === "NotIn") return !values.includes(value);
  return (operator === "Exists") === (value !== undefined);
}
