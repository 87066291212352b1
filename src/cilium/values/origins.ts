import { createHash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { isRecord, KubewrightError, printable } from "../../core/internal.js";
import { type Flavor, isFlavor } from "./flavor.js";
import { type Leaf, leavesOf, overlaps, pathOf, settingAt, type Values } from "./tree.js";

/*
 * A release's stored values do not say who chose them. So labels on its record name the flavor,
 * and mark the values that the caller stated: these go away once they are no longer stated, and all
 * others stay. A mark covers the value as well as the path, so it lapses when another tool changes it.
 */
const PREFIX = "cilium.kubewright.dev/";
const FORMAT = `${PREFIX}format`;
const FLAVOR = `${PREFIX}flavor`;
/** A digest of the chart's defaults, as they were when it was loaded from its source. */
const DEFAULTS = `${PREFIX}defaults`;
const STATED = `${PREFIX}stated-`;
const CURRENT_FORMAT = "2";
const MARK_LENGTH = 12;
/** As many as fit into the 63 characters of a label's value. */
const MARKS_PER_LABEL = 5;

/** Kept even if the caller stated them once: a running network cannot do without them. */
const PERMANENT = ["cluster.name", "k8sServiceHost", "k8sServicePort"].map(pathOf);

/** Format 1 marked only these, each with a label of its own. All others were the caller's. */
const MARKED_IN_FORMAT_1 = [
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
export interface StoredValues {
  readonly config: Values;
  readonly labels: Labels;
  /** Whether another tool wrote the record. Helm carries our labels to it. */
  readonly isForeign?: boolean;
}

/** A release's values, split by who chose them. */
export interface ValueOrigins {
  readonly config: Values;
  /** Undefined if another tool installed the release. */
  readonly flavor: Flavor | undefined;
  /** Detected, or set by an operation or another tool. They stay unless the caller overrides them. */
  readonly kept: readonly Leaf[];
  /** The caller's own. An install that no longer states them drops them. */
  readonly stated: readonly Leaf[];
}

export function originsOf(stored: StoredValues): ValueOrigins {
  const { config, labels } = stored;
  const marks = marksIn(stored);
  // Peers know a cluster by its number as well as its name.
  const permanent = isInMesh(config) ? [...PERMANENT, pathOf("cluster.id")] : PERMANENT;
  const kept: Leaf[] = [];
  const stated: Leaf[] = [];
  for (const leaf of leavesOf(config)) {
    const isPermanent = permanent.some((path) => overlaps(path, leaf.path));
    (!isPermanent && marks.has(markOf(leaf)) ? stated : kept).push(leaf);
  }
  const flavor = labels[FLAVOR];
  return { config, flavor: isFlavor(flavor) ? flavor : undefined, kept, stated };
}

/** The labels for a revision that `install` gives the values `config`, in part by `stated`. */
export function labelsForInstall(
  stored: StoredValues | undefined,
  config: Values,
  stated: Values,
  flavor: Flavor,
): Labels {
  const labels = labelsFor(flavor, leavesOf(stated), stored?.labels);
  if (stored?.labels[FORMAT] !== "1" || !isSame(stored.config, config)) return labels;
  // A new format alone is no reason for a revision.
  const next = originsOf({ config: stored.config, labels });
  return isDeepStrictEqual(originsOf(stored), next) ? stored.labels : labels;
}

/** The labels for a revision that turns the stored values into `config`, in part by `stated`. */
export function labelsForEdit(stored: StoredValues, config: Values, stated: Values = {}): Labels {
  const marks = marksIn(stored);
  if (isSame(stored.config, config)) return stored.labels;
  const stillStated = leavesOf(config).filter((leaf) => marks.has(markOf(leaf)));
  return labelsFor(stored.labels[FLAVOR], [...stillStated, ...leavesOf(stated)], stored.labels);
}

/** The labels for a revision whose chart comes from its source, and has these defaults. */
export function withDefaultsDigest(labels: Labels, defaults: Values): Labels {
  return labels[FORMAT] === CURRENT_FORMAT ? { ...labels, [DEFAULTS]: digestOf(defaults) } : labels;
}

/** Whether the defaults of the stored chart are known to be as its source had them. */
export function hasOwnDefaults({ labels }: StoredValues, defaults: Values): boolean {
  return labels[DEFAULTS] === digestOf(defaults);
}

/** Keeps the labels that are not ours. */
function labelsFor(
  flavor: string | undefined,
  stated: readonly Leaf[],
  earlier: Labels = {},
): Labels {
  const labels = Object.fromEntries(
    Object.entries(earlier).filter(([key]) => !key.startsWith(PREFIX) || key === DEFAULTS),
  );
  const marks = [...new Set(stated.map(markOf))].sort();
  if (!flavor && marks.length === 0) return labels;
  for (let index = 0; marks.length > 0; index++) {
    labels[`${STATED}${index}`] = marks.splice(0, MARKS_PER_LABEL).join("");
  }
  return { ...labels, [FORMAT]: CURRENT_FORMAT, ...(flavor && { [FLAVOR]: flavor }) };
}

function marksIn({ config, labels, isForeign }: StoredValues): Set<string> {
  const { [FORMAT]: format = CURRENT_FORMAT } = labels;
  const marking = Object.entries(labels).filter(([key]) => key.startsWith(STATED));
  if (format === CURRENT_FORMAT) {
    const mark = new RegExp(`.{${MARK_LENGTH}}`, "g");
    return new Set(marking.flatMap(([, packed]) => packed.match(mark) ?? []));
  }
  if (format === "1") {
    // Once another tool has added values, there is no telling whose the unmarked ones are.
    const implied = (isForeign ? [] : leavesOf(config)).filter(
      (leaf) => !MARKED_IN_FORMAT_1.some((path) => overlaps(path, leaf.path)),
    );
    return new Set([...marking.map(([key]) => key.slice(STATED.length)), ...implied.map(markOf)]);
  }
  throw new KubewrightError(
    "UNREADABLE_RECORD",
    `The Cilium release has the label ${FORMAT}=${printable(format)}, so a newer kubewright ` +
      "wrote it. Upgrade kubewright.",
  );
}

export function isInMesh(config: Values): boolean {
  return ["clustermesh.useAPIServer", "clustermesh.config.enabled"].some(
    (path) => settingAt(config, path) === true,
  );
}

function isSame(a: Values, b: Values): boolean {
  return digestOf(a) === digestOf(b);
}

function digestOf(values: Values): string {
  return markOf({ path: [], value: values });
}

function markOf({ path, value }: Leaf): string {
  // Helm sorts keys, and reads every number as a float, when it carries values to a new revision.
  const text = JSON.stringify([path, value], (_, item: unknown) => {
    if (typeof item === "bigint") return Number(item);
    if (!isRecord(item)) return item;
    return Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
  return createHash("sha256").update(text).digest("hex").slice(0, MARK_LENGTH);
}
