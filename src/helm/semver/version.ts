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
export const SUFFIXES = String.raw`(?:-([\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*))?(?:\+([\dA-Za-z-]+(?:\.[\dA-Za-z-]+)*))?`;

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
