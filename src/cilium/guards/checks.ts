import type { Run } from "../../apply/internal.js";
import { bulletList, KubewrightError, printable } from "../../core/internal.js";
import { compareVersions, parseVersion } from "../../helm/internal.js";
import type { CiliumRevisionOptions } from "../options.js";
import { chainingOf, ipamOf, modeOf, routingOf } from "../values/mode.js";
import { settingAt, type Values } from "../values/tree.js";
import type { AgentSettings } from "../workloads/config-map.js";
import { findKubeProxy } from "../workloads/park.js";
import { protectionRisks, type Transition } from "./protections.js";
import { hasApiAddress, isFalse, isTrue, replacesKubeProxy } from "./setup.js";

/** A release before or after a change. */
interface VersionedValues {
  readonly version: string;
  readonly config: Values;
}

type Move = readonly [name: string, from: string, to: string];

const DATAPATH: readonly (readonly [string, (values: Values) => string])[] = [
  ["the datapath mode", modeOf],
  ["routing", routingOf],
  ["the IPAM mode", ipamOf],
  ["chaining", chainingOf],
];

/** Keys of `cilium-config`, with what the agent assumes in their absence. */
const DATAPATH_KEYS = {
  "routing-mode": "tunnel",
  "tunnel-protocol": "vxlan",
  ipam: "cluster-pool",
  "cni-chaining-mode": "none",
  "datapath-mode": "veth",
};
/** An address family may be added. */
const FAMILY_KEYS = ["enable-ipv4", "enable-ipv6"];
/** Each holds a list, which may grow. */
const POOL_KEYS = ["ipv4-cidr", "ipv4-mask-size", "ipv6-cidr", "ipv6-mask-size"].map(
  (key) => `cluster-pool-${key}`,
);

/** Refuses what could break a running network, unless the options allow it. */
export function checkSafety(
  before: VersionedValues,
  after: VersionedValues,
  options: CiliumRevisionOptions,
): void {
  const moves = DATAPATH.map(([name, read]): Move => [
    name,
    read(before.config),
    read(after.config),
  ]);
  refuse([
    ...versionRisks(before.version, after.version, options),
    ...(options.allowDatapathChange ? [] : datapathRisks(moves)),
  ]);
}

/**
 * Refuses the loss of a protection, and risks that show only in the agents' settings, such as an
 * override or a new default. Every write to `cilium-config` is checked here.
 */
export async function checkTransition(
  run: Run,
  transition: Transition,
  { allowDatapathChange }: Pick<CiliumRevisionOptions, "allowDatapathChange">,
): Promise<void> {
  const { before, after } = transition;
  const risks = protectionRisks(transition);
  if (!allowDatapathChange) {
    risks.push(...settingRisks(before.settings, after.settings));
    risks.push(...(await serviceRisks(run, transition)));
  }
  refuse(risks);
}

export function settingRisks(before: AgentSettings, after: AgentSettings): string[] {
  const moveOf = (key: string, absent: string): Move => {
    const read = ({ [key]: value }: AgentSettings): string =>
      !value || value === "portmap" ? absent : value;
    return [key, read(before), read(after)];
  };
  const isNative = after["routing-mode"] === "native";
  const settings = Object.entries(DATAPATH_KEYS)
    .filter(([key]) => !isNative || key !== "tunnel-protocol")
    .map(([key, absent]) => moveOf(key, absent));
  const shrunk = POOL_KEYS.map((key) => moveOf(key, "none")).filter(
    ([, from, to]) => from !== "none" && from.split(" ").some((x) => !to.split(" ").includes(x)),
  );
  const families = FAMILY_KEYS.map((key) => moveOf(key, "true")).filter(
    ([key, , to]) => isTrue(before[key]) && isFalse(to),
  );
  return datapathRisks([...settings, ...shrunk, ...families]);
}

/** Asks the cluster only if the agents are about to need kube-proxy again. */
async function serviceRisks(run: Run, { before, after, stated }: Transition): Promise<string[]> {
  const stops = replacesKubeProxy(before.settings) && !replacesKubeProxy(after.settings);
  const losesAddress =
    replacesKubeProxy(after.settings) && hasApiAddress(before) && !hasApiAddress(after);
  if (!stops && !losesAddress) return [];
  const kubeProxy = await findKubeProxy(run.cluster, run.signal);
  // With no DaemonSet, it may still run as static pods or within K3s, so a stated value is trusted.
  const isStated = [
    stops ? "kubeProxyReplacement" : "k8sServiceHost",
    "extraConfig.kube-proxy-replacement",
  ].some((path) => settingAt(stated, path) !== undefined);
  if (kubeProxy === "running" || (kubeProxy === "absent" && isStated)) return [];
  const effect = stops
    ? "stops replacing kube-proxy, so nothing would serve Services"
    : "takes the API server's address from the agents, so they could not reach it";
  const remedy =
    kubeProxy === "parked"
      ? "kube-proxy is parked. Call kubeProxy.restore first"
      : "there is no kube-proxy DaemonSet. State the values that the release has";
  return [`It ${effect}: ${remedy} or, if the change is meant, pass allowDatapathChange.`];
}

export function refuse(risks: readonly string[]): void {
  if (risks.length === 0) return;
  throw new KubewrightError(
    "UNSAFE_CHANGE",
    `This could break or expose the running network, so nothing was changed:\n${bulletList(risks.map(printable))}`,
  );
}

function versionRisks(before: string, after: string, options: CiliumRevisionOptions): string[] {
  const [from, to] = [parseVersion(before), parseVersion(after)];
  if (!from || !to) return [];
  const move = `Going from ${before} to ${after}`;
  const risks = [];
  if (compareVersions(to, from) < 0 && !options.allowDowngrade) {
    risks.push(`${move} is a downgrade. If that is meant, pass allowDowngrade.`);
  }
  const skips = from.major === to.major && Math.abs(Number(to.minor - from.minor)) > 1;
  if (skips && !options.allowSkippedMinor) {
    risks.push(
      `${move} skips a minor version, which Cilium does not support. Take one at a time, or ` +
        "pass allowSkippedMinor.",
    );
  }
  return risks;
}

function datapathRisks(candidates: readonly Move[]): string[] {
  const moves = candidates
    .filter(([, from, to]) => from !== to)
    .map(([name, from, to]) => `${name} from ${from} to ${to}`);
  if (moves.length === 0) return [];
  return [
    `It changes ${moves.join(", and ")}, which cuts off pods until they are recreated. State ` +
      "the values that the release has or, if the change is meant, pass allowDatapathChange.",
  ];
}
