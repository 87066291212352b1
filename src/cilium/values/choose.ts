import { createHash } from "node:crypto";
import { isRecord, KubewrightError, printable } from "../../core/internal.js";
import { formatFieldPath, withField } from "../../manifest/internal.js";
import type { ApiAddress, ClusterFacts, FactName, ReadFact } from "./facts.js";
import { type Conclusion, detectFlavor, type Flavor, FLAVOR_SETTINGS } from "./flavor.js";
import { type DatapathMode, MODE_SETTINGS, modeOf, requestedMode, usualMode } from "./mode.js";
import type { ValueOrigins } from "./origins.js";
import {
  type Leaf,
  leavesOf,
  overlaps,
  pathOf,
  settingAt,
  type Settings,
  type ValuePath,
  type Values,
  wordAt,
} from "./tree.js";

/** All that the values depend on. */
export interface ChoiceInput {
  readonly facts: ClusterFacts;
  /** The caller's values. */
  readonly stated: Values;
  readonly flavor?: Flavor;
  readonly datapathMode?: DatapathMode;
  /** Undefined for a new release. */
  readonly origins?: ValueOrigins;
}

export interface Choice {
  readonly flavor: Conclusion<Flavor>;
  readonly mode: Conclusion<DatapathMode>;
  /** The chosen values, which the caller's override. */
  readonly values: Values;
  /** By field path, for these values and the caller's. */
  readonly reasons: Record<string, string>;
  readonly warnings: readonly string[];
  /** Why Cilium cannot work with these values. */
  readonly faults: readonly string[];
  /** The facts that the choice depends on but lacks. With any, it is a guess. */
  readonly missingFacts: readonly FactName[];
}

/** The values that cilium-cli would add to the caller's, or that the release must keep. */
export function chooseValues(input: ChoiceInput): Choice {
  const builder = new ValuesBuilder(input.facts, input.stated, input.origins);
  const flavor = chooseFlavor(builder, input);
  const mode = chooseMode(builder, input, flavor[0]);
  const id = settingAt(input.stated, "cluster.id");

  builder.set({ "operator.replicas": 1 }, "two replicas would need two nodes");
  builder.set(FLAVOR_SETTINGS[flavor[0]], `the flavor is ${flavor[0]}`);
  builder.set(MODE_SETTINGS[mode[0]], `the datapath mode is ${mode[0]}`);
  if (builder.isOpen("cluster.name")) {
    const name = deriveName(builder.readFact("clusterName") ?? "", flavor[0], id);
    builder.set({ "cluster.name": name }, "it follows from the kubeconfig's name for the cluster");
  }
  if (flavor[0] === "GKE" && builder.isOpen("ipv4NativeRoutingCIDR")) {
    builder.set(
      { ipv4NativeRoutingCIDR: builder.readFact("gkePodCidr") },
      "it is the cluster's pod range",
    );
  }
  if (mode[0] === "azure") addAzureIdentity(builder, input, flavor[0]);
  // K3s has kube-proxy built in, where no DaemonSet shows it.
  if (flavor[0] !== "K3s") replaceKubeProxy(builder, input, flavor[0]);

  const { warnings, faults, missingFacts } = builder;
  return {
    flavor,
    mode,
    values: builder.values(),
    reasons: builder.reasons(),
    warnings,
    faults,
    missingFacts: [...missingFacts],
  };
}

function chooseFlavor(
  builder: ValuesBuilder,
  { flavor, origins }: ChoiceInput,
): Conclusion<Flavor> {
  const recorded = origins?.flavor;
  if (!flavor) return recorded ? [recorded, "the release has it"] : detectFlavor(builder.readFact);
  if (flavor !== recorded) {
    const [before, after] = [FLAVOR_SETTINGS[recorded ?? flavor], FLAVOR_SETTINGS[flavor]];
    builder.reopen(...Object.keys({ ...before, ...after }));
  }
  return [flavor, "you stated it"];
}

function chooseMode(
  builder: ValuesBuilder,
  input: ChoiceInput,
  flavor: Flavor,
): Conclusion<DatapathMode> {
  const { datapathMode, stated, origins } = input;
  const requested: Conclusion<DatapathMode> | undefined = datapathMode
    ? [datapathMode, "you stated it"]
    : requestedMode(stated, origins?.config);
  if (!origins) return requested ?? usualMode(flavor, builder.readFact);

  const installed = modeOf(origins.config);
  // If the caller's values chose native routing, it ends when they no longer state it.
  const isWithdrawn = installed === "native" && builder.isOpen("routingMode");
  const isMoved = flavor !== (origins.flavor ?? flavor);
  const mode: Conclusion<DatapathMode> =
    requested ??
    (isWithdrawn || isMoved
      ? usualMode(flavor, builder.readFact)
      : [installed, "the release has it"]);
  if (mode[0] !== installed) {
    const paths = Object.keys({ ...MODE_SETTINGS[installed], ...MODE_SETTINGS[mode[0]] });
    builder.reopen(...paths, ...(installed === "azure" ? ["azure"] : []));
  }
  return mode;
}

function addAzureIdentity(
  builder: ValuesBuilder,
  { stated, facts }: ChoiceInput,
  flavor: Flavor,
): void {
  const lacks = (key: string): boolean => !builder.has(`azure.${key}`);
  const { aksCluster } = facts;
  const credentials = lacks("userAssignedIdentityID")
    ? ["tenantID", "clientID", "clientSecret"]
    : [];
  const missing = credentials.filter(lacks).map((key) => `azure.${key}`);
  if (missing.length > 0) {
    const subscription = wordAt(stated, "azure.subscriptionID") ?? facts.azureSubscriptionId;
    const scope = `/subscriptions/${subscription ?? "SUBSCRIPTION"}/resourceGroups/${aksCluster?.nodeResourceGroup ?? "NODE_RESOURCE_GROUP"}`;
    throw new KubewrightError(
      "INVALID_VALUES",
      `The datapath mode azure needs ${missing.join(", ")}. Make a service principal with ` +
        `"az ad sp create-for-rbac --role Contributor --scopes ${printable(scope)}", and pass its ` +
        "tenant, appId and password as azure.tenantID, azure.clientID and azure.clientSecret. " +
        "Or set azure.userAssignedIdentityID.",
    );
  }
  if (flavor === "AKS" && lacks("subscriptionID")) {
    builder.reopen("azure.subscriptionID");
    builder.set({ "azure.subscriptionID": builder.readFact("azureSubscriptionId") }, "az uses it");
  }
  if (flavor === "AKS" && lacks("resourceGroup")) {
    builder.reopen("azure.resourceGroup");
    builder.set(
      { "azure.resourceGroup": builder.readFact("aksCluster")?.nodeResourceGroup },
      "it holds the nodes",
    );
  }
  const group = wordAt(stated, "azure.resourceGroup");
  if (group && aksCluster && group !== aksCluster.nodeResourceGroup) {
    builder.faults.push(
      printable(
        `The operator will look for the nodes in the resource group ${group}, but they are in ` +
          `${aksCluster.nodeResourceGroup}. Set azure.resourceGroup to that, and datapathMode to azure.`,
      ),
    );
  }
}

function replaceKubeProxy(builder: ValuesBuilder, { stated }: ChoiceInput, flavor: Flavor): void {
  const addressKeys = ["k8sServiceHost", "k8sServicePort"];
  if (String(stated.kubeProxyReplacement) === "true" && !builder.has("k8sServiceHost")) {
    builder.reopen(...addressKeys.filter((key) => !builder.has(key)));
  }
  const needsAddress =
    !builder.has("k8sServiceHostRef") && addressKeys.some((k) => builder.isOpen(k));
  if (!needsAddress && !builder.isOpen("kubeProxyReplacement")) return;
  if (builder.readFact("kubeProxy") !== false) return;

  const needsHost = needsAddress && builder.isOpen("k8sServiceHost");
  const found = findApiAddress(flavor, builder.readFact, needsHost ? builder.warn : undefined);
  if (found) {
    const [{ host, port }, reason] = found;
    builder.set({ kubeProxyReplacement: true }, "the cluster has no kube-proxy");
    if (needsAddress) builder.set({ k8sServiceHost: host, k8sServicePort: port }, reason);
    return;
  }
  // GKE runs kube-proxy as static pods, so there the lack of a DaemonSet says nothing.
  if (flavor === "GKE") return;
  if (builder.has("k8sServiceHostRef") || addressKeys.every((key) => builder.has(key))) {
    builder.set({ kubeProxyReplacement: true }, "the cluster has no kube-proxy");
  } else {
    builder.warn(
      "The cluster has no kube-proxy DaemonSet, and the API server's host and port could not be " +
        "worked out. If Cilium is to replace kube-proxy, set kubeProxyReplacement, " +
        "k8sServiceHost and k8sServicePort.",
    );
  }
}

type Chosen = Leaf & { readonly reason: string };

/**
 * Collects the values that we add to the caller's. On a new release every path is open to
 * choice. On an existing one, only those that the caller stated last time, or that are reopened.
 */
class ValuesBuilder {
  readonly warnings: string[] = [];
  readonly faults: string[] = [];
  /** The facts that were asked for and not known, in that order. */
  readonly missingFacts = new Set<FactName>();
  readonly #facts: ClusterFacts;
  readonly #stated: readonly Leaf[];
  /** The paths that may be set. Undefined if all may. */
  readonly #open: ValuePath[] | undefined;
  #chosen: Chosen[];

  constructor(facts: ClusterFacts, stated: Values, origins: ValueOrigins | undefined) {
    this.#facts = facts;
    // An empty map overrides nothing, so it does not count as stated.
    this.#stated = leavesOf(stated).filter(({ value }) => !isRecord(value));
    this.#open = origins?.stated.map(({ path }) => path);
    this.#chosen = (origins?.kept ?? []).map((leaf) => ({ ...leaf, reason: "the release has it" }));
  }

  readonly readFact: ReadFact = (name) => {
    if (this.#facts[name] === undefined) this.missingFacts.add(name);
    return this.#facts[name];
  };

  readonly warn = (message: string): void => {
    this.warnings.push(message);
  };

  /** Forgets what the release has at these paths. */
  reopen(...dotted: string[]): void {
    for (const path of dotted.map(pathOf)) {
      this.#drop(path);
      this.#open?.push(path);
    }
  }

  /** Whether a value that is set at this path would count. */
  isOpen(dotted: string): boolean {
    const path = pathOf(dotted);
    return !this.#isStated(path) && (this.#open?.some((open) => overlaps(open, path)) ?? true);
  }

  /** Whether the path has a value from the caller, the release or an earlier choice. */
  has(dotted: string): boolean {
    const path = pathOf(dotted);
    return this.#isStated(path) || this.#chosen.some((leaf) => overlaps(leaf.path, path));
  }

  /** Sets those of the paths that are open. An undefined value sets nothing. */
  set(settings: Settings, reason: string): void {
    for (const [dotted, value] of Object.entries(settings)) {
      if (value === undefined || !this.isOpen(dotted)) continue;
      const path = pathOf(dotted);
      this.#drop(path);
      this.#chosen.push({ path, value, reason });
    }
  }

  /** The chosen values, which the caller's override. */
  values(): Values {
    return this.#inEffect().reduce((all, { path, value }) => withField(all, path, value), {});
  }

  reasons(): Record<string, string> {
    const stated = this.#stated.map((leaf) => ({ ...leaf, reason: "you stated it" }));
    return Object.fromEntries(
      [...this.#inEffect(), ...stated].map(({ path, reason }) => [formatFieldPath(path), reason]),
    );
  }

  #inEffect(): Chosen[] {
    return this.#chosen.filter(({ path }) => !this.#isStated(path));
  }

  #isStated(path: ValuePath): boolean {
    return this.#stated.some((leaf) => overlaps(leaf.path, path));
  }

  #drop(path: ValuePath): void {
    this.#chosen = this.#chosen.filter((leaf) => !overlaps(leaf.path, path));
  }
}

const LONGEST_NAME = 32;
const DIGEST_LENGTH = 8;

/**
 * A name that the chart accepts, from the kubeconfig's name for the cluster. `id` is the cluster's
 * number in a mesh. Undefined leaves the chart's default.
 */
export function deriveName(clusterName: string, flavor: Flavor, id: unknown): string | undefined {
  const name = (flavor === "EKS" ? withoutAwsWrapping(clusterName) : clusterName)
    .toLowerCase()
    .replace(/[^a-z0-9]/g, "-")
    .replace(/^-+|(?<!-)-+$/g, "");
  // The chart refuses its default name once the cluster has a number.
  if (["", "default"].includes(name) && Number(id) > 0) return `cluster-${Number(id)}`;
  if (name.length <= LONGEST_NAME) return name || undefined;
  // Long names tend to differ at the end, so cutting alone would give two clusters one name.
  const digest = createHash("sha256").update(clusterName).digest("hex").slice(0, DIGEST_LENGTH);
  return `${name.slice(0, LONGEST_NAME - DIGEST_LENGTH - 1).replace(/-+$/, "")}-${digest}`;
}

function withoutAwsWrapping(name: string): string {
  if (name.includes(":cluster/")) return name.split(":cluster/").at(-1) ?? name;
  return name.includes(".eksctl.io") ? name.slice(0, name.indexOf(".")) : name;
}

/** `URL` would drop a port of 443. A path means a gateway, which agents cannot speak to. */
const HOST_AND_PORT = /^\w+:\/\/(?:[^/@]*@)?(?:\[([^\]]+)\]|([^/:]+)):(\d+)\/?$/;
const ENDPOINT_REASON = "the EndpointSlice default/kubernetes says so";

/** Where agents find the API server when no kube-proxy serves its Service address. */
function findApiAddress(
  flavor: Flavor,
  readFact: ReadFact,
  warn?: (message: string) => void,
): Conclusion<ApiAddress> | undefined {
  // kind's kubeconfig names a port that is published on the host, outside the nodes' network.
  if (flavor === "kind") {
    const endpoint = readFact("apiEndpoint");
    return endpoint ? [endpoint, ENDPOINT_REASON] : undefined;
  }
  const [, bracketed, plain, port] = HOST_AND_PORT.exec(readFact("server") ?? "") ?? [];
  const host = bracketed ?? plain;
  if (host === undefined) return undefined;
  const direct: Conclusion<ApiAddress> = [{ host, port: Number(port) }, "the server's URL says so"];
  if (!isLoopback(host) || readFact("nodes")?.length === 1) return direct;

  const endpoint = readFact("apiEndpoint");
  const problem = `The kubeconfig reaches the API server at ${printable(host)}, a loopback address`;
  const remedy = "Set k8sServiceHost and k8sServicePort to an address that every node can reach.";
  if (endpoint && !isLoopback(endpoint.host)) {
    warn?.(`${problem}, so agents will use one API server's own, ${endpoint.host}. ${remedy}`);
    return [endpoint, ENDPOINT_REASON];
  }
  warn?.(`${problem}, which agents on other nodes will not reach. ${remedy}`);
  return direct;
}

function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d+){3}|0\.0\.0\.0|::1?)$/i.test(host);
}
