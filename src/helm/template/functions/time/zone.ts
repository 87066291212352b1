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
