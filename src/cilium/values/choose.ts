import { KubewrightError, printable } from "../../core/internal.js";
import { findApiAddress } from "./api-address.js";
import { Draft } from "./draft.js";
import type { ClusterFacts, FactName } from "./facts.js";
import { detectFlavor, type Finding, type Flavor, FLAVOR_SETTINGS } from "./flavor.js";
import type { Memory } from "./memory.js";
import { type DatapathMode, MODE_SETTINGS, modeOf, requestedMode, usualMode } from "./mode.js";
import { deriveName } from "./name.js";
import { settingAt, type Values, wordAt } from "./tree.js";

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
