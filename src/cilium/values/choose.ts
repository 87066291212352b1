import { createHash } from "node:crypto";
import { isRecord, KubewrightError, printable } from "../../core/internal.js";
import { formatFieldPath, withField } from "../../manifest/internal.js";
import type { ApiAddress, Ask, ClusterFacts, FactName } from "./facts.js";
import {
  detectFlavor,
  type Finding,
  type Flavor,
  FLAVOR_SETTINGS,
  type Settings,
} from "./flavor.js";
import type { Memory } from "./memory.js";
import { type DatapathMode, MODE_SETTINGS, modeOf, requestedMode, usualMode } from "./mode.js";
import {
  type Leaf,
  leavesOf,
  overlaps,
  pathOf,
  settingAt,
  type ValuePath,
  type Values,
  wordAt,
} from "./tree.js";

/** All that the values depend on. */
export interface Situation {
  readonly facts: ClusterFacts;
  /** The caller's values. */
  readonly stated: Values;
  readonly flavor?: Flavor;
  readonly datapathMode?: DatapathMode;
  /** Undefined for a new release. */
  readonly memory?: Memory;
}

export interface Choice {
  readonly flavor: Finding<Flavor>;
  readonly mode: Finding<DatapathMode>;
  /** What is to lie beneath the caller's values. */
  readonly values: Values;
  /** By field path, for these values and the caller's. */
  readonly reasons: Record<string, string>;
  readonly warnings: readonly string[];
  /** Why Cilium cannot work with these values. */
  readonly faults: readonly string[];
  /** The facts that the choice depends on but lacks. With any, it is a guess. */
  readonly gaps: readonly FactName[];
}

/** The values that cilium-cli would add to the caller's, or that the release must keep. */
export function chooseValues(situation: Situation): Choice {
  const draft = new Draft(situation.facts, situation.stated, situation.memory);
  const flavor = chooseFlavor(draft, situation);
  const mode = chooseMode(draft, situation, flavor[0]);
  const id = settingAt(situation.stated, "cluster.id");

  draft.set({ "operator.replicas": 1 }, "two replicas would need two nodes");
  draft.set(FLAVOR_SETTINGS[flavor[0]], `the flavor is ${flavor[0]}`);
  draft.set(MODE_SETTINGS[mode[0]], `the datapath mode is ${mode[0]}`);
  if (draft.isOpen("cluster.name")) {
    const name = deriveName(draft.ask("clusterName") ?? "", flavor[0], id);
    draft.set({ "cluster.name": name }, "it follows from the kubeconfig's name for the cluster");
  }
  if (flavor[0] === "GKE" && draft.isOpen("ipv4NativeRoutingCIDR")) {
    draft.set({ ipv4NativeRoutingCIDR: draft.ask("gkePodCidr") }, "it is the cluster's pod range");
  }
  if (mode[0] === "azure") addAzureIdentity(draft, situation, flavor[0]);
  // K3s has kube-proxy built in, where no DaemonSet shows it.
  if (flavor[0] !== "K3s") replaceKubeProxy(draft, situation, flavor[0]);

  const { warnings, faults, gaps } = draft;
  return {
    flavor,
    mode,
    values: draft.values(),
    reasons: draft.reasons(),
    warnings,
    faults,
    gaps: [...gaps],
  };
}

function chooseFlavor(draft: Draft, { flavor, memory }: Situation): Finding<Flavor> {
  const recorded = memory?.flavor;
  if (!flavor) return recorded ? [recorded, "the release has it"] : detectFlavor(draft.ask);
  if (flavor !== recorded) {
    const [before, after] = [FLAVOR_SETTINGS[recorded ?? flavor], FLAVOR_SETTINGS[flavor]];
    draft.reopen(...Object.keys({ ...before, ...after }));
  }
  return [flavor, "you stated it"];
}

function chooseMode(draft: Draft, situation: Situation, flavor: Flavor): Finding<DatapathMode> {
  const { datapathMode, stated, memory } = situation;
  const requested: Finding<DatapathMode> | undefined = datapathMode
    ? [datapathMode, "you stated it"]
    : requestedMode(stated, memory?.config);
  if (!memory) return requested ?? usualMode(flavor, draft.ask);

  const installed = modeOf(memory.config);
  // Native routing that the caller's own values asked for cannot outlast them.
  const isWithdrawn = installed === "native" && draft.isOpen("routingMode");
  const isMoved = flavor !== (memory.flavor ?? flavor);
  const mode: Finding<DatapathMode> =
    requested ??
    (isWithdrawn || isMoved ? usualMode(flavor, draft.ask) : [installed, "the release has it"]);
  if (mode[0] !== installed) {
    const paths = Object.keys({ ...MODE_SETTINGS[installed], ...MODE_SETTINGS[mode[0]] });
    draft.reopen(...paths, ...(installed === "azure" ? ["azure"] : []));
  }
  return mode;
}

function addAzureIdentity(draft: Draft, { stated, facts }: Situation, flavor: Flavor): void {
  const lacks = (key: string): boolean => !draft.has(`azure.${key}`);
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
    draft.reopen("azure.subscriptionID");
    draft.set({ "azure.subscriptionID": draft.ask("azureSubscriptionId") }, "az uses it");
  }
  if (flavor === "AKS" && lacks("resourceGroup")) {
    draft.reopen("azure.resourceGroup");
    draft.set(
      { "azure.resourceGroup": draft.ask("aksCluster")?.nodeResourceGroup },
      "it holds the nodes",
    );
  }
  const group = wordAt(stated, "azure.resourceGroup");
  if (group && aksCluster && group !== aksCluster.nodeResourceGroup) {
    draft.faults.push(
      printable(
        `The operator will look for the nodes in the resource group ${group}, but they are in ` +
          `${aksCluster.nodeResourceGroup}. Set azure.resourceGroup to that, and datapathMode to azure.`,
      ),
    );
  }
}

function replaceKubeProxy(draft: Draft, { stated }: Situation, flavor: Flavor): void {
  const addressKeys = ["k8sServiceHost", "k8sServicePort"];
  if (String(stated.kubeProxyReplacement) === "true" && !draft.has("k8sServiceHost")) {
    draft.reopen(...addressKeys.filter((key) => !draft.has(key)));
  }
  const needsAddress = !draft.has("k8sServiceHostRef") && addressKeys.some((k) => draft.isOpen(k));
  if (!needsAddress && !draft.isOpen("kubeProxyReplacement")) return;
  if (draft.ask("kubeProxy") !== false) return;

  const needsHost = needsAddress && draft.isOpen("k8sServiceHost");
  const found = findApiAddress(flavor, draft.ask, needsHost ? draft.warn : () => undefined);
  if (found) {
    const [{ host, port }, reason] = found;
    draft.set({ kubeProxyReplacement: true }, "the cluster has no kube-proxy");
    if (needsAddress) draft.set({ k8sServiceHost: host, k8sServicePort: port }, reason);
    return;
  }
  // GKE runs kube-proxy as static pods, so there the lack of a DaemonSet says nothing.
  if (flavor === "GKE") return;
  if (draft.has("k8sServiceHostRef") || addressKeys.every((key) => draft.has(key))) {
    draft.set({ kubeProxyReplacement: true }, "the cluster has no kube-proxy");
  } else {
    draft.warn(
      "The cluster has no kube-proxy DaemonSet, and the API server's host and port could not be " +
        "worked out. If Cilium is to replace kube-proxy, set kubeProxyReplacement, " +
        "k8sServiceHost and k8sServicePort.",
    );
  }
}

type Chosen = Leaf & { readonly reason: string };

/**
 * Values that are being chosen beneath the caller's. On a new release every path is open to
 * choice. On an existing one, only those that the caller stated last time, or that are reopened.
 */
export class Draft {
  readonly warnings: string[] = [];
  readonly faults: string[] = [];
  /** The facts that were asked for and not known, in that order. */
  readonly gaps = new Set<FactName>();
  readonly #facts: ClusterFacts;
  readonly #stated: readonly Leaf[];
  /** Undefined when all are. */
  readonly #open: ValuePath[] | undefined;
  #chosen: Chosen[];

  constructor(facts: ClusterFacts, stated: Values, memory: Memory | undefined) {
    this.#facts = facts;
    // An empty map merges with what lies beneath it, and so states nothing.
    this.#stated = leavesOf(stated).filter(({ value }) => !isRecord(value));
    this.#open = memory?.stated.map(({ path }) => path);
    this.#chosen = (memory?.kept ?? []).map((leaf) => ({ ...leaf, reason: "the release has it" }));
  }

  readonly ask: Ask = (name) => {
    if (this.#facts[name] === undefined) this.gaps.add(name);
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

  /** What is to lie beneath the caller's values. */
  values(): Values {
    return this.#standing().reduce((all, { path, value }) => withField(all, path, value), {});
  }

  reasons(): Record<string, string> {
    const stated = this.#stated.map((leaf) => ({ ...leaf, reason: "you stated it" }));
    return Object.fromEntries(
      [...this.#standing(), ...stated].map(({ path, reason }) => [formatFieldPath(path), reason]),
    );
  }

  #standing(): Chosen[] {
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
export function findApiAddress(
  flavor: Flavor,
  ask: Ask,
  warn: (message: string) => void,
): Finding<ApiAddress> | undefined {
  // kind's kubeconfig names a port that is published on the host, outside the nodes' network.
  if (flavor === "kind") {
    const endpoint = ask("apiEndpoint");
    return endpoint ? [endpoint, ENDPOINT_REASON] : undefined;
  }
  const [, bracketed, plain, port] = HOST_AND_PORT.exec(ask("server") ?? "") ?? [];
  const host = bracketed ?? plain;
  if (host === undefined) return undefined;
  const direct: Finding<ApiAddress> = [{ host, port: Number(port) }, "the server's URL says so"];
  if (!isLoopback(host) || ask("nodes")?.length === 1) return direct;

  const endpoint = ask("apiEndpoint");
  const problem = `The kubeconfig reaches the API server at ${printable(host)}, a loopback address`;
  const remedy = "Set k8sServiceHost and k8sServicePort to an address that every node can reach.";
  if (endpoint && !isLoopback(endpoint.host)) {
    warn(`${problem}, so agents will use one API server's own, ${endpoint.host}. ${remedy}`);
    return [endpoint, ENDPOINT_REASON];
  }
  warn(`${problem}, which agents on other nodes will not reach. ${remedy}`);
  return direct;
}

function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d+){3}|0\.0\.0\.0|::1?)$/i.test(host);
}
