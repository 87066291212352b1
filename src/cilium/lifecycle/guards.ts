import { KubewrightError } from "../../core/error.js";
import { bulletList, printable } from "../../core/text.js";
import { compareVersions, parseVersion } from "../../helm/semver/version.js";
import type { CiliumRevisionOptions } from "../options.js";
import { chainsToAws, ipamOf, modeOf, routingOf } from "../values/mode.js";
import type { Values } from "../values/tree.js";

/** A release before or after a change. */
interface State {
  readonly version: string;
  readonly config: Values;
}

const DATAPATH: readonly (readonly [string, (values: Values) => string])[] = [
  ["the datapath mode", modeOf],
  ["routing", routingOf],
  ["the IPAM mode", ipamOf],
  ["chaining to Amazon's plugin", (values) => (chainsToAws(values) ? "on" : "off")],
];

/** Refuses what could break a running network, unless the options allow it. */
export function checkSafety(before: State, after: State, options: CiliumRevisionOptions): void {
  const risks = [
    ...versionRisks(before.version, after.version, options),
    ...(options.allowDatapathChange ? [] : datapathRisks(before.config, after.config)),
  ];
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

function datapathRisks(before: Values, after: Values): string[] {
  const moves = DATAPATH.filter(([, read]) => read(before) !== read(after)).map(
    ([name, read]) => `${name} from ${read(before)} to ${read(after)}`,
  );
  if (moves.length === 0) return [];
  return [
    `It changes ${moves.join(", and ")}, which cuts off pods until they are recreated. State ` +
      "the values that the release has or, if the change is meant, pass allowDatapathChange.",
  ];
}
