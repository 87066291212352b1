import { isInt64 } from "../../../../manifest/internal.js";
import { encodeText } from "../../bytes.js";
import { SECOND } from "./calendar.js";

export const MINUTE = 60n * SECOND;
export const HOUR = 60n * MINUTE;
const MICROSECONDS = encodeText("µs");

const UNITS = new Map([
  ["ns", 1n],
  ["us", 1000n],
  [MICROSECONDS, 1000n],
  [encodeText("\u03bcs"), 1000n],
  ["ms", 1_000_000n],
  ["s", SECOND],
  ["m", MINUTE],
  ["h", HOUR],
]);

const LONGEST_DURATION = 1024;

/** The nanoseconds in a Go duration such as `-1h30m` or `1.5s`. */
export function parseDuration(text: string): bigint | undefined {
  const unsigned = text.replace(/^[+-]/, "");
  if (unsigned === "0") return 0n;
  if (unsigned === "" || text.length > LONGEST_DURATION) return undefined;
  let total = 0n;
  let read = 0;
  for (const [term, whole = "", fraction = "", name = ""] of unsigned.matchAll(
    /(?=\.?\d)(\d*)(?:\.(\d*))?([^\d.]+)/gy,
  )) {
    const unit = UNITS.get(name);
    if (unit === undefined) return undefined;
    total += (BigInt(whole + fraction) * unit) / 10n ** BigInt(fraction.length);
    read += term.length;
  }
  if (text.startsWith("-")) total = -total;
  return read === unsigned.length && isInt64(total) ? total : undefined;
}

function inUnits(nanoseconds: bigint, unit: bigint): string {
  const fraction = String(unit + (nanoseconds % unit)).slice(1);
  return String(nanoseconds / unit) + `.${fraction}`.replace(/\.?0*$/, "");
}

export function formatDuration(nanoseconds: bigint): string {
  if (nanoseconds < 0n) return `-${formatDuration(-nanoseconds)}`;
  if (nanoseconds === 0n) return "0s";
  if (nanoseconds < 1000n) return `${String(nanoseconds)}ns`;
  if (nanoseconds < 1_000_000n) return inUnits(nanoseconds, 1000n) + MICROSECONDS;
  if (nanoseconds < SECOND) return `${inUnits(nanoseconds, 1_000_000n)}ms`;
  const hours = nanoseconds < HOUR ? "" : `${String(nanoseconds / HOUR)}h`;
  const minutes = nanoseconds < MINUTE ? "" : `${String((nanoseconds % HOUR) / MINUTE)}m`;
  return `${hours}${minutes}${inUnits(nanoseconds % MINUTE, SECOND)}s`;
}
