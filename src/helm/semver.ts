/** A semantic version as Helm reads it: a leading `v` is allowed and missing numbers are zero. */
export interface Version {
  readonly major: bigint;
  readonly minor: bigint;
  readonly patch: bigint;
  /** What follows `-`, or "". */
  readonly prerelease: string;
  /** What follows `+`, or "". It plays no part in the order. */
  readonly metadata: string;
}

/** Pattern source for the optional `-prerelease` and `+metadata`, with a group for each. */
const SUFFIXES = String.raw`(?:-([\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*))?(?:\+([\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*))?`;

const VERSION = new RegExp(String.raw`^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?${SUFFIXES}$`);
const LONGEST_VERSION = 256;
const NUMBER_LIMIT = 2n ** 64n;

/** Undefined if `text` is not a version. */
export function parseVersion(text: string): Version | undefined {
  const match = text.length > LONGEST_VERSION ? null : VERSION.exec(text);
  if (!match) return undefined;
  const [, major = "0", minor = "0", patch = "0", prerelease = "", metadata = ""] = match;
  if ([major, minor, patch].some((digits) => BigInt(digits) >= NUMBER_LIMIT)) return undefined;
  if (prerelease.split(".").some((identifier) => /^0\d+$/.test(identifier))) return undefined;
  return { major: BigInt(major), minor: BigInt(minor), patch: BigInt(patch), prerelease, metadata };
}

/** The canonical spelling: three numbers and no `v`. */
export function formatVersion({ major, minor, patch, prerelease, metadata }: Version): string {
  const numbers = [major, minor, patch].join(".");
  return `${numbers}${prerelease && `-${prerelease}`}${metadata && `+${metadata}`}`;
}

/** -1, 0 or 1, by semantic versioning's precedence. */
export function compareVersions(a: Version, b: Version): number {
  return (
    order(a.major, b.major) ||
    order(a.minor, b.minor) ||
    order(a.patch, b.patch) ||
    comparePrereleases(a.prerelease, b.prerelease)
  );
}

function comparePrereleases(a: string, b: string): number {
  if (a === b) return 0;
  if (a === "" || b === "") return a === "" ? 1 : -1;
  const others = b.split(".");
  for (const [index, identifier] of a.split(".").entries()) {
    const other = others[index];
    if (other === undefined) return 1;
    if (identifier !== other) return compareIdentifiers(identifier, other);
  }
  return -1;
}

function compareIdentifiers(a: string, b: string): number {
  if (isNumeric(a) && isNumeric(b)) return order(BigInt(a), BigInt(b));
  if (isNumeric(a) || isNumeric(b)) return isNumeric(a) ? -1 : 1;
  return order(a, b);
}

function isNumeric(identifier: string): boolean {
  return /^\d+$/.test(identifier) && BigInt(identifier) < NUMBER_LIMIT;
}

function order<T extends bigint | string>(a: T, b: T): number {
  return Number(a > b) - Number(a < b);
}

/** A version range in Helm's dialect: it is met when all comparisons of any one group are. */
type Constraint = readonly (readonly Comparison[])[];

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
