import { KubewrightError } from "../../core/error.js";
import type { KubeObject } from "../../core/object.js";
import { bulletList, printable } from "../../core/text.js";
import { compareVersions, parseVersion } from "../../helm/semver/version.js";
import { textAt } from "../../manifest/read-field.js";
import type { CiliumRevisionOptions } from "../options.js";
import { chainingOf, ipamOf, modeOf, routingOf } from "../values/mode.js";
import type { Values } from "../values/tree.js";

/** A release before or after a change. */
interface State {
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
};
/** Each holds a list, which may grow. */
const POOL_KEYS = ["ipv4-cidr", "ipv4-mask-size", "ipv6-cidr", "ipv6-mask-size"].map(
  (key) => `cluster-pool-${key}`,
);

/** Refuses what could break a running network, unless the options allow it. */
export function checkSafety(before: State, after: State, options: CiliumRevisionOptions): void {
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

/** The same for what only the rendered settings show, such as a default that takes over. */
export function checkRenderedSafety(
  before: readonly KubeObject[],
  after: readonly KubeObject[],
): void {
  const [old, next] = [before, after].map((objects) =>
    objects.find(({ kind, metadata }) => kind === "ConfigMap" && metadata.name === "cilium-config"),
  );
  if (!old || !next) return;
  const moveOf = (key: string, absent: string): Move => {
    const read = (config: KubeObject): string => {
      const value = textAt(config, "data", key);
      return !value || value === "portmap" ? absent : value;
    };
    return [key, read(old), read(next)];
  };
  const isNative = textAt(next, "data", "routing-mode") === "native";
  const settings = Object.entries(DATAPATH_KEYS)
    .filter(([key]) => !isNative || key !== "tunnel-protocol")
    .map(([key, absent]) => moveOf(key, absent));
  const shrunk = POOL_KEYS.map((key) => moveOf(key, "none")).filter(
    ([, from, to]) => from !== "none" && from.split(" ").some((x) => !to.split(" ").includes(x)),
  );
  refuse(datapathRisks([...settings, ...shrunk]));
}

function refuse(risks: readonly string[]): void {
  if (risks.length === 0) return;
  throw new KubewrightError(
    "UNSAFE_CHANGE",
    `This could break the running network, so nothing was changed:\n${bulletList(risks.map(printable))}`,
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
