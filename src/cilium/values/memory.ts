import { createHash } from "node:crypto";
import { KubewrightError } from "../../core/error.js";
import { isRecord } from "../../core/object.js";
import { printable } from "../../core/text.js";
import { type Flavor, isFlavor } from "./flavor.js";
import { type Leaf, leavesOf, overlaps, pathOf, settingAt, type Values } from "./tree.js";

/*
 * A release's stored values do not say who chose them. So labels on its record name the flavor,
 * and mark those lasting values that the caller stated: these go away once they are no longer
 * stated. A mark covers the value as well as the path, so it lapses when another tool changes it.
 */
const PREFIX = "cilium.kubewright.dev/";
const FORMAT = `${PREFIX}format`;
const FLAVOR = `${PREFIX}flavor`;
const STATED = `${PREFIX}stated-`;
const CURRENT_FORMAT = "1";

/** Kept even if the caller stated them once: a running network cannot do without them. */
const PERMANENT = ["cluster.name", "k8sServiceHost", "k8sServicePort"].map(pathOf);

/** What detection, `hubble`, `config` and `mesh` set, and what pods' traffic depends on. */
const LASTING = [
  ...["nodeinit.enabled", "nodeinit.removeCbrBridge", "nodeinit.reconfigureKubelet"],
  ...["cni", "daemon.runPath", "operator.replicas", "securityContext", "cgroup"],
  ...["routingMode", "tunnel", "tunnelProtocol", "tunnelPort", "autoDirectNodeRoutes"],
  ...["ipv4", "ipv6", "MTU", "devices", "encryption", "endpointRoutes", "bandwidthManager"],
  ...["kubeProxyReplacement", "loadBalancer", "nodePort", "hostPort", "externalIPs", "socketLB"],
  ...["bgp", "bgpControlPlane", "l2announcements", "l2podAnnouncements", "egressGateway"],
  ...["ingressController", "gatewayAPI", "localRedirectPolicy", "localRedirectPolicies"],
  ...["policyEnforcementMode", "policyAuditMode", "hostFirewall", "identityAllocationMode", "etcd"],
  ...["ipMasqAgent", "egressMasqueradeInterfaces", "alibabacloud"],
  ...["ipam", "eni", "gke", "azure", "aksbyocni", "ipv4NativeRoutingCIDR", "ipv6NativeRoutingCIDR"],
  ...["bpf", "enableIPv4Masquerade", "enableIPv6Masquerade", "k8sServiceHostRef"],
  ...["hubble", "extraConfig", "cluster.id", "clustermesh", "tls.ca", "tls.caBundle"],
].map(pathOf);

export type Labels = Readonly<Record<string, string>>;

/** What a release's record holds of its values. */
export interface Stored {
  readonly config: Values;
  readonly labels: Labels;
}

/** A release's values, by what a declarative install does with them. */
export interface Memory {
  readonly config: Values;
  /** Undefined if another tool installed the release. */
  readonly flavor: Flavor | undefined;
  /** These stay unless the caller states them. */
  readonly kept: readonly Leaf[];
  /** The caller stated these, so they stay only while that goes on. */
  readonly stated: readonly Leaf[];
}

export function recall({ config, labels }: Stored): Memory {
  const { [FORMAT]: format = CURRENT_FORMAT, [FLAVOR]: flavor } = labels;
  if (format !== CURRENT_FORMAT) {
    throw new KubewrightError(
      "UNREADABLE_RECORD",
      `The Cilium release has the label ${FORMAT}=${printable(format)}, so a newer kubewright ` +
        "wrote it. Upgrade kubewright.",
    );
  }
  // Peers know a cluster by its number as well as its name.
  const permanent = isInMesh(config) ? [...PERMANENT, pathOf("cluster.id")] : PERMANENT;
  const kept: Leaf[] = [];
  const stated: Leaf[] = [];
  for (const leaf of leavesOf(config)) {
    if (permanent.some((path) => overlaps(path, leaf.path))) kept.push(leaf);
    else if (isLasting(leaf)) (markOf(leaf) in labels ? stated : kept).push(leaf);
  }
  return { config, flavor: isFlavor(flavor) ? flavor : undefined, kept, stated };
}

/** The labels for a revision in which the caller stated `stated`. Others' labels are carried. */
export function remember(flavor: Flavor, stated: readonly Leaf[], earlier: Labels = {}): Labels {
  return Object.fromEntries([
    ...Object.entries(earlier).filter(([key]) => !key.startsWith(PREFIX)),
    [FORMAT, CURRENT_FORMAT],
    [FLAVOR, flavor],
    ...stated.filter(isLasting).map((leaf) => [markOf(leaf), "true"] as const),
  ]);
}

/** The labels for a revision that turns the stored values into `config`, in part by `stated`. */
export function rememberEdit(stored: Stored, config: Values, stated: Values = {}): Labels {
  const { flavor } = recall(stored);
  if (!flavor) return stored.labels;
  const stillStated = leavesOf(config).filter((leaf) => markOf(leaf) in stored.labels);
  return remember(flavor, [...stillStated, ...leavesOf(stated)], stored.labels);
}

export function isInMesh(config: Values): boolean {
  return ["clustermesh.useAPIServer", "clustermesh.config.enabled"].some(
    (path) => settingAt(config, path) === true,
  );
}

function isLasting(leaf: Leaf): boolean {
  return LASTING.some((path) => overlaps(path, leaf.path));
}

function markOf({ path, value }: Leaf): string {
  // Helm sorts keys, and reads every number as a float, when it carries values to a new revision.
  const text = JSON.stringify([path, value], (_, item: unknown) => {
    if (typeof item === "bigint") return Number(item);
    if (!isRecord(item)) return item;
    return Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
  return STATED + createHash("sha256").update(text).digest("hex").slice(0, 12);
}
