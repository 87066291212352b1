import { isInt64 } from "../../../../manifest/internal.js";
import { encodeText } from "../../bytes.js";

/** An instant, and the zone in which it is shown. */
export interface Time {
  /** Since 1970. */
  readonly nanoseconds: bigint;
  readonly zone: Zone;
}

/** What a clock and a calendar on the wall show. January is 1. */
export interface WallClock {
  year: number;
  month: number;
  day: number;
  hour: number;
  minute: number;
  second: number;
  nanosecond: number;
}

export const SECOND = 1_000_000_000n;
export const MONTHS =
  "January February March April May June July August September October November December".split(
    " ",
  );
export const WEEKDAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");

/** The calendar repeats after 400 years, which brings any year within the reach of `Date`. */
const CYCLE_YEARS = 400;
const CYCLE_SECONDS = 146_097 * 86_400;

export function floorDivide(dividend: bigint, divisor: bigint): bigint {
  return dividend / divisor - (dividend % divisor < 0n ? 1n : 0n);
}

export function unixSeconds({ nanoseconds }: Time): number {
  return Number(floorDivide(nanoseconds, SECOND));
}

export function wallClock(time: Time): WallClock & { weekday: number; yearDay: number } {
  const instant = unixSeconds(time);
  const seconds = instant + time.zone.offsetAt(instant);
  const rest = seconds % CYCLE_SECONDS;
  const date = new Date(rest * 1000);
  return {
    year: date.getUTCFullYear() + Math.round((seconds - rest) / CYCLE_SECONDS) * CYCLE_YEARS,
    month: date.getUTCMonth() + 1,
    day: date.getUTCDate(),
    hour: date.getUTCHours(),
    minute: date.getUTCMinutes(),
    second: date.getUTCSeconds(),
    nanosecond: Number(((time.nanoseconds % SECOND) + SECOND) % SECOND),
    weekday: date.getUTCDay(),
    yearDay: Math.floor((date.getTime() - Date.UTC(date.getUTCFullYear(), 0)) / 86_400_000) + 1,
  };
}

/** Fields may overflow: 32 October is 1 November. Undefined past the year 275760. */
export function fromWallClock(clock: WallClock, zone: Zone): Time | undefined {
  const date = new Date(0);
  date.setUTCFullYear(clock.year, clock.month - 1, clock.day);
  const seconds = date.setUTCHours(clock.hour, clock.minute, clock.second) / 1000;
  if (Number.isNaN(seconds)) return undefined;
  const instant = seconds - zone.offsetAt(seconds - zone.offsetAt(seconds));
  return { nanoseconds: BigInt(instant) * SECOND + BigInt(clock.nanosecond), zone };
}

/** A time zone. Instants are seconds since 1970, and offsets seconds east of UTC. */
export interface Zone {
  offsetAt(instant: number): number;
  /** Such as `CET`, or "" if there is none. */
  abbreviationAt(instant: number): string;
}

export function fixedZone(offset: number, abbreviation = ""): Zone {
  return { offsetAt: () => offset, abbreviationAt: () => abbreviation };
}

export const UTC = fixedZone(0, "UTC");

/** `Intl` knows a zone's abbreviation only in the locales of the places that use it. */
const LOCALES = ["en-US", "en-GB", "en-AU", "en-IN", "en-ZA", "en-CA", "en-HK", "ja-JP"];
const LATEST_DATE = 8.64e12;

function zoneText(formatter: Intl.DateTimeFormat, instant: number): string {
  const date = Math.max(-LATEST_DATE, Math.min(instant, LATEST_DATE)) * 1000;
  return formatter.formatToParts(date).find(({ type }) => type === "timeZoneName")?.value ?? "";
}

const MOST_CACHED = 64;
const cachedZones = new Map<string, Zone>();

/** Throws a `RangeError` for a name that is not in the database. No name means this machine's. */
function databaseZone(name?: string): Zone {
  // Node follows changes to `TZ`, but a formatter keeps the zone that it was made in.
  const key = name ?? `local ${process.env.TZ ?? ""}`;
  const zone = cachedZones.get(key) ?? openZone(name);
  if (cachedZones.size === MOST_CACHED) cachedZones.clear();
  cachedZones.set(key, zone);
  return zone;
}

function openZone(timeZone: string | undefined): Zone {
  const offsets = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  const names: Intl.DateTimeFormat[] = [];
  return {
    offsetAt: (instant) => parseOffset(zoneText(offsets, instant).slice("GMT".length)),
    abbreviationAt(instant) {
      for (const [at, locale] of LOCALES.entries()) {
        names[at] ??= new Intl.DateTimeFormat(locale, { timeZone, timeZoneName: "short" });
        const name = zoneText(names[at], instant);
        if (/^[A-Z]+$/.test(name)) return name;
      }
      return zoneText(offsets, instant).replace(/GMT|:00|:/g, "");
    },
  };
}

/** The seconds in `+05:30`, `-0700`, `+01`, `Z` or "". */
export function parseOffset(text: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = text.match(/\d\d/g)?.map(Number) ?? [];
  const size = hours * 3600 + minutes * 60 + seconds;
  return text.startsWith("-") ? 0 - size : size;
}

/** The zone of this machine, as in Helm. `Intl` is slow to start, so offsets come from `Date`. */
export const LOCAL: Zone = {
  offsetAt: (instant) => Math.round(new Date(instant * 1000).getTimezoneOffset() * -60) || 0,
  abbreviationAt: (instant) => databaseZone().abbreviationAt(instant),
};

/** Narrower than `Intl`, which also takes offsets, aliases such as `PST` and names in lower case. */
const ZONE_NAME = /^(?:[A-Z].*\/[A-Z].*|[A-Z][a-z]+|[CEMW]ET|[EHM]ST|GMT|GB|NZ|PRC|ROK|.ST\d.DT)$/;

/** An unknown name means UTC. */
export function namedZone(name: string): Zone {
  if (name === "Local") return LOCAL;
  if (!ZONE_NAME.test(name.slice(0, 64))) return UTC;
  try {
    return databaseZone(name);
  } catch {
    return UTC;
  }
}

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
