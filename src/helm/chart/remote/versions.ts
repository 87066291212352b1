import { KubewrightError } from "../../../core/error.js";
import { printable } from "../../../core/text.js";
import { parseConstraint, satisfies } from "../../semver/constraint.js";
import { compareVersions, parseVersion, type Version } from "../../semver/version.js";

const NEAREST_EACH_WAY = 3;

/** Whether `text` names one version for good, where `1.2` and `^1.2.3` are ranges. */
export function isPinned(text: string | undefined): text is string {
  return text !== undefined && /^v?\d+\.\d+\.\d/.test(text) && parseVersion(text) !== undefined;
}

/** The version spelled as `wanted`, or else the newest in that range. `what` names the chart. */
export function chooseVersion<T extends { readonly version: string }>(
  offered: readonly T[],
  wanted: string | undefined,
  what: string,
): T {
  const exact = offered.find(({ version }) => version === wanted);
  if (exact) return exact;
  const range = parseConstraint(wanted ?? "*");
  const known = offered
    .flatMap((offer) => {
      const version = parseVersion(offer.version);
      return version ? [{ offer, text: offer.version, version }] : [];
    })
    .sort((a, b) => compareVersions(b.version, a.version));
  const chosen = range && known.find(({ version }) => satisfies(version, range));
  if (chosen) return chosen.offer;

  const lack = wanted === undefined ? "no stable version" : `no version "${printable(wanted)}"`;
  const nearest = nearestTo(wanted ?? "", known);
  const advice = nearest.length > 0 ? `The nearest are ${nearest.join(", ")}` : "Check its name";
  throw new KubewrightError("CHART_NOT_FOUND", `${what} has ${lack}. ${advice}.`);
}

/** `known` has the newest first. */
function nearestTo(wanted: string, known: readonly { text: string; version: Version }[]): string[] {
  const target = parseVersion(/\d+(\.\d+){0,2}(-[\w.-]+)?/.exec(wanted)?.[0] ?? "");
  const stable = known.filter(({ version }) => version.prerelease === "");
  const pool = stable.length === 0 || target?.prerelease ? known : stable;
  const newer = target
    ? pool.filter(({ version }) => compareVersions(version, target) > 0).length
    : 0;
  return pool
    .slice(Math.max(0, newer - NEAREST_EACH_WAY), newer + NEAREST_EACH_WAY)
    .map(({ text }) => text);
}
