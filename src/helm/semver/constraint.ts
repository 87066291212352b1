import { compareVersions, parseVersion, SUFFIXES, type Version } from "./version.js";

/** A version range in Helm's dialect: it is met when all comparisons of any one group are. */
export type Constraint = readonly (readonly Comparison[])[];

interface Comparison {
  readonly operator: string;
  /** With zeros from the wildcard on. */
  readonly bound: Version;
  /** The first number that was left out or written as `x`, `X` or `*`. */
  readonly wildcard: (typeof PARTS)[number] | undefined;
}

const PARTS = ["major", "minor", "patch"] as const;
const LONGEST_CONSTRAINT = 512;
const MOST_GROUPS = 32;

const SPACE = String.raw`[\t\n\f\r ]`;
/** Helm lets `|` into a number, so `1||2 - 3` is one hyphen range unless `||` has spaces. */
const PARTIAL = String.raw`v?([\dxX*|]+)(?:\.([\dxX*|]+))?(?:\.([\dxX*|]+))?${SUFFIXES}`;
const HYPHEN_RANGE = new RegExp(
  `${SPACE}*(?<from>${PARTIAL})${SPACE}+-${SPACE}+(?<to>${PARTIAL})${SPACE}*`,
  "g",
);
const COMPARISON = new RegExp(
  `(?:^${SPACE}*|(?!^)(?:${SPACE}*,${SPACE}*|${SPACE}+))(!=|>=|=>|<=|=<|~>|[=><~^]|)${SPACE}*${PARTIAL}(?:${SPACE}+$)?`,
  "gy",
);

/** Reads ranges such as `>=1.21.0-0`, `^1.2 || 2.x` and `1.2 - 1.4`. Undefined if it is not one. */
export function parseConstraint(text: string): Constraint | undefined {
  if (text.length > LONGEST_CONSTRAINT) return undefined;
  const groups = text.replace(HYPHEN_RANGE, ">= $<from>, <= $<to> ").split("||").map(parseGroup);
  return groups.length <= MOST_GROUPS && groups.every((group) => group !== undefined)
    ? groups
    : undefined;
}

function parseGroup(text: string): Comparison[] | undefined {
  const matches = [...text.matchAll(COMPARISON)];
  if (text === "" || matches.map(([whole]) => whole).join("") !== text) return undefined;
  const comparisons = matches.map(toComparison);
  return comparisons.every((comparison) => comparison !== undefined) ? comparisons : undefined;
}

function toComparison(match: RegExpExecArray): Comparison | undefined {
  const [, operator = "", major, minor, patch, prerelease] = match;
  const numbers = [major, minor, patch];
  const open = numbers.findIndex((part) => part === undefined || /^[xX*]$/.test(part));
  const fixed = numbers.map((part, index) => (open === -1 || index < open ? part : "0"));
  const bound = parseVersion(fixed.join(".") + (prerelease === undefined ? "" : `-${prerelease}`));
  return bound && { operator, bound, wildcard: PARTS[open] };
}

/** A prerelease such as `1.30.2-eks-1` meets only a group that names a prerelease itself. */
export function satisfies(version: Version, constraint: Constraint): boolean {
  return constraint.some(
    (group) =>
      (version.prerelease === "" || group.some(({ bound }) => bound.prerelease !== "")) &&
      group.every((comparison) => meets(version, comparison)),
  );
}

function meets(version: Version, comparison: Comparison): boolean {
  const { operator, bound, wildcard } = comparison;
  const order = compareVersions(version, bound);
  const sameMajor = version.major === bound.major;
  const sameMinor = sameMajor && version.minor === bound.minor;
  const covered = (wildcard === "minor" && sameMajor) || (wildcard === "patch" && sameMinor);
  switch (operator) {
    case "<":
      return order < 0;
    case ">=":
    case "=>":
      return order >= 0;
    case ">":
      return order > 0 && !covered;
    case "<=":
    case "=<":
      return order <= 0 || covered || (wildcard === "major" && sameMinor);
    case "!=":
      if (!covered) return order !== 0;
      return wildcard === "patch" && version.prerelease !== bound.prerelease;
    case "^":
      if (order < 0) return false;
      if (bound.major > 0n || wildcard === "minor") return sameMajor;
      if (bound.minor > 0n || wildcard === "patch") return sameMinor;
      return sameMinor && version.patch === bound.patch;
    case "~":
    case "~>":
      if (order < 0) return false;
      if (wildcard === "minor" || wildcard === "patch") return covered;
      return sameMinor || bound.major + bound.minor + bound.patch === 0n;
    default:
      return wildcard === undefined ? order === 0 : order >= 0 && (covered || wildcard === "major");
  }
}
