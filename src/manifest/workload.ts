// Which pods belong to a workload, or stand behind a Service.
import { asRecord, isRecord, type KubeObject } from "../core/internal.js";
import { fieldAt, listAt, textAt } from "./field-path.js";

/** Keeps a request's address short enough for any proxy. */
const MOST_SELECTOR_VALUES = 20;

/**
 * A label selector that matches the pods of all these workloads, and few others. The server has
 * validated these labels, so none of them can alter the selector's syntax.
 */
export function selectorOf(workloads: readonly KubeObject[]): string {
  const requirements = workloads.map(requiredLabels);
  return [...(requirements[0]?.keys() ?? [])]
    .filter((key) => requirements.every((labels) => labels.has(key)))
    .flatMap((key) => {
      const values = new Set(requirements.flatMap((labels) => labels.get(key) ?? []));
      return values.size > MOST_SELECTOR_VALUES ? key : `${key} in (${[...values].join(",")})`;
    })
    .join(",");
}

/** The values that the workload's selector allows, by label. */
function requiredLabels(workload: KubeObject): Map<string, unknown[]> {
  const selector = fieldAt(workload, ["spec", "selector"]);
  const isPlain = workload.kind === "ReplicationController" || workload.kind === "Service";
  const labels = isPlain ? selector : fieldAt(selector, ["matchLabels"]);
  const required = new Map<string, unknown[]>();
  for (const term of listAt(selector, "matchExpressions")) {
    if (textAt(term, "operator") !== "In") continue;
    required.set(textAt(term, "key") ?? "", listAt(term, "values"));
  }
  for (const [key, value] of Object.entries(asRecord(labels))) {
    required.set(key, [value]);
  }
  return required;
}

/** Whether a label selector, as a spec has it, selects the object. */
export function isSelected({ metadata: { labels = {} } }: KubeObject, selector: unknown): boolean {
  if (!isRecord(selector)) return false;
  const equalities = Object.entries(asRecord(selector.matchLabels));
  const holds = (term: unknown): boolean => {
    const value = fieldAt(labels, [textAt(term, "key") ?? ""]);
    const operator = textAt(term, "operator");
    if (operator === "Exists") return value !== undefined;
    if (operator === "DoesNotExist") return value === undefined;
    return listAt(term, "values").includes(value) === (operator === "In");
  };
  return (
    equalities.every(([key, value]) => labels[key] === value) &&
    listAt(selector, "matchExpressions").every(holds)
  );
}

/** Whether `pod` is one of the workload's, in any revision. A Pod is its own. */
export function isPodOf(workload: KubeObject, pod: KubeObject): boolean {
  if (workload.kind === "Pod") return workload.metadata.uid === pod.metadata.uid;
  if (workload.metadata.namespace !== pod.metadata.namespace) return false;
  const owner = pod.metadata.ownerReferences?.find(({ controller }) => controller);
  if (workload.kind !== "Deployment") return owner?.uid === workload.metadata.uid;
  // The ReplicaSet between them is named after both, which saves reading it.
  const hash = pod.metadata.labels?.["pod-template-hash"] ?? "";
  return owner?.kind === "ReplicaSet" && owner.name === `${workload.metadata.name}-${hash}`;
}

/** For `sort`. The server writes all its times in one form, so they compare as text. */
export function oldestFirst(a: KubeObject, b: KubeObject): number {
  return (a.metadata.creationTimestamp ?? "").localeCompare(b.metadata.creationTimestamp ?? "");
}
