import { KubewrightError, printable } from "../../../core/internal.js";
import {
  compareVersions,
  parseConstraint,
  parseVersion,
  satisfies,
  type Version,
} from "../../semver.js";

export interface Versioned {
  readonly version: string;
  /** No range selects it. */
  readonly isOnlyByName?: boolean;
}

const NEAREST_EACH_WAY = 3;

/** Whether `text` names one version, where `1.2` and `^1.2.3` are ranges. */
export function isPinned(text: string | undefined): text is string {
  return text !== undefined && /^v?\d+\.\d+\.\d/.test(text) && parseVersion(text) !== undefined;
}

/** The version spelled as `wanted`, or else the newest in that range. `what` names the chart. */
export function chooseVersion<T extends Versioned>(
  offered: readonly T[],
  wanted: string | undefined,
  what: string,
): T {
  const { chosen, nearest } = search(offered, wanted);
  if (chosen) return chosen;
  const lack = wanted === undefined ? "no stable version" : `no version "${printable(wanted)}"`;
  const others = nearest.map(({ version }) => version).join(", ");
  const advice = others === "" ? "Check its name" : `The nearest are ${others}`;
  throw new KubewrightError("CHART_NOT_FOUND", `${what} has ${lack}. ${advice}.`);
}

/** The few of one page that `chooseVersion` could pick or name, so that the rest need not be kept. */
export function shortlist<T extends Versioned>(
  page: readonly T[],
  wanted: string | undefined,
): T[] {
  const { chosen, nearest } = search(page, wanted);
  return chosen ? [chosen] : nearest;
}

function search<T extends Versioned>(
  offered: readonly T[],
  wanted: string | undefined,
): { chosen?: T; nearest: T[] } {
  const exact = offered.find(({ version }) => version === wanted);
  if (exact) return { chosen: exact, nearest: [] };
  const range = parseConstraint(wanted ?? "*");
  const known = offered
    .flatMap((offer) => {
      const version = parseVersion(offer.version);
      return version ? [{ offer, version }] : [];
    })
    .sort((a, b) => compareVersions(b.version, a.version));
  const newest =
    range && known.find(({ offer, version }) => !offer.isOnlyByName && satisfies(version, range));
  return newest
    ? { chosen: newest.offer, nearest: [] }
    : { nearest: nearestTo(wanted ?? "", known) };
}

/** `known` has the newest first. */
function nearestTo<T>(wanted: string, known: readonly { offer: T; version: Version }[]): T[] {
  const target = parseVersion(/\d+(\.\d+){0,2}(-[\w.-]+)?/.exec(wanted)?.[0] ?? "");
  const stable = known.filter(({ version }) => version.prerelease === "");
  const pool = stable.length === 0 || target?.prerelease ? known : stable;
  const newer = target
    ? pool.filter(({ version }) => compareVersions(version, target) > 0).length
    : 0;
  return pool
    .slice(Math.max(0, newer - NEAREST_EACH_WAY), newer + NEAREST_EACH_WAY)
    .map(({ offer }) => offer);
}
