import {
  fixedZone,
  fromWallClock,
  MONTHS,
  parseOffset,
  type Time,
  unixSeconds,
  UTC,
  wallClock,
  type WallClock,
  WEEKDAYS,
  type Zone,
} from "./calendar.js";

export const RFC_3339 = "2006-01-02T15:04:05.999999999Z07:00";

/** Go's layouts spell out one reference time. A split has text at even places, and fields at odd. */
const FIELD =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|0[1-6]|002|15|2006|__2|_2(?!006)|[1-5]|PM|pm|[-Z]07(?:0000|:00:00|00|:00)?|[.,](?:0+|9+)(?!\d))/;

function digits(value: number, width: number): string {
  return (value < 0 ? "-" : "") + String(Math.abs(value)).padStart(width, "0");
}

function formatOffset(field: string, offset: number): string {
  if (offset === 0 && field.startsWith("Z")) return "Z";
  const size = Math.abs(offset);
  const parts = [size / 3600, (size / 60) % 60, size % 60].map((part) => Math.floor(part));
  const numbers = field.slice(1).replace(/\d\d/g, () => digits(parts.shift() ?? 0, 2));
  return (offset < 0 ? "-" : "+") + numbers;
}

function formatFraction(field: string, nanosecond: number): string {
  const fraction = field.charAt(0) + digits(nanosecond, 9).slice(0, field.length - 1);
  return field.endsWith("9") ? fraction.replace(/[.,]?0*$/, "") : fraction;
}

export function formatTime(time: Time, layout: string): string {
  const clock = wallClock(time);
  const instant = unixSeconds(time);
  const offset = time.zone.offsetAt(instant);
  const month = MONTHS[clock.month - 1] ?? "";
  const weekday = WEEKDAYS[clock.weekday] ?? "";
  const hour = clock.hour % 12 || 12;
  const fields: Record<string, string | number> = {
    January: month,
    Jan: month.slice(0, 3),
    Monday: weekday,
    Mon: weekday.slice(0, 3),
    "2006": clock.year,
    "06": Math.abs(clock.year) % 100,
    "01": clock.month,
    "1": clock.month,
    "02": clock.day,
    "2": clock.day,
    _2: String(clock.day).padStart(2),
    "002": clock.yearDay,
    __2: String(clock.yearDay).padStart(3),
    "15": clock.hour,
    "03": hour,
    "3": hour,
    "04": clock.minute,
    "4": clock.minute,
    "05": clock.second,
    "5": clock.second,
    PM: clock.hour < 12 ? "AM" : "PM",
    pm: clock.hour < 12 ? "am" : "pm",
  };
  const abbreviation = layout.includes("MST") ? time.zone.abbreviationAt(instant) : "";
  const formatField = (field: string): string => {
    const value = fields[field];
    if (value !== undefined) return typeof value === "number" ? digits(value, field.length) : value;
    if (field === "MST") return abbreviation || formatOffset("-0700", offset);
    return /^[.,]/.test(field)
      ? formatFraction(field, clock.nanosecond)
      : formatOffset(field, offset);
  };
  return layout
    .split(FIELD)
    .map((piece, at) => (at % 2 === 0 ? piece : formatField(piece)))
    .join("");
}

type Part = keyof WallClock | "yearDay" | "weekday" | "meridiem" | "offset" | "abbreviation";
type Parts = Partial<Record<Part, string>>;

function names(words: readonly string[], length?: number): RegExp {
  return new RegExp(`^(?:${words.map((word) => word.slice(0, length)).join("|")})`, "i");
}

const ONE_OR_TWO = /^\d\d?/;
const TWO = /^\d\d/;
const ANY_FRACTION = /^(?:[.,]\d+)?/;

/** The part that each field of a layout gives, and how it may be written. */
const FIELDS: Readonly<Record<string, readonly [Part, RegExp]>> = {
  January: ["month", names(MONTHS)],
  Jan: ["month", names(MONTHS, 3)],
  Monday: ["weekday", names(WEEKDAYS)],
  Mon: ["weekday", names(WEEKDAYS, 3)],
  "2006": ["year", /^\d{4}/],
  "06": ["year", TWO],
  "01": ["month", TWO],
  "1": ["month", ONE_OR_TWO],
  "02": ["day", TWO],
  "2": ["day", ONE_OR_TWO],
  _2: ["day", /^ ?\d\d?/],
  "002": ["yearDay", /^\d{3}/],
  __2: ["yearDay", /^ {0,2}\d{1,3}/],
  "15": ["hour", ONE_OR_TWO],
  "03": ["hour", /^(?:0\d|1[0-2])/],
  "3": ["hour", /^(?:0\d|1[0-2]|\d(?!\d))/],
  "04": ["minute", TWO],
  "4": ["minute", ONE_OR_TWO],
  "05": ["second", TWO],
  "5": ["second", ONE_OR_TWO],
  PM: ["meridiem", /^[AP]M/],
  pm: ["meridiem", /^[ap]m/],
  MST: [
    "abbreviation",
    /^(?:UTC|ChST|MeST|(?:GMT)?[+-]\d\d?|(?:[A-Z]{3,4}T|WITA|[A-Z]{3})(?![A-Z]))/,
  ],
};

function fieldSyntax(field: string): readonly [Part, RegExp] {
  const known = FIELDS[field];
  if (known) return known;
  if (/^[.,]9/.test(field)) return ["nanosecond", ANY_FRACTION];
  if (/^[.,]/.test(field)) return ["nanosecond", new RegExp(`^[.,]\\d{${field.length - 1}}`)];
  const numbers = field
    .slice(1)
    .replaceAll("00", "(?:[0-5]\\d|60)")
    .replace("07", "(?:[01]\\d|2[0-4])");
  return ["offset", new RegExp(`^(?:${field.startsWith("Z") ? "Z|" : ""}[+-]${numbers})`)];
}

/** What follows `literal` in `text`. A run of spaces matches any other. */
function after(literal: string, text: string): string | undefined {
  let rest = text;
  for (const [piece] of literal.matchAll(/ +|[^ ]+/g)) {
    const isSpace = piece.startsWith(" ");
    if (!(isSpace ? /^(?: |$)/.test(rest) : rest.startsWith(piece))) return undefined;
    rest = isSpace ? rest.replace(/^ +/, "") : rest.slice(piece.length);
  }
  return rest;
}

function readParts(layout: string, text: string): Parts | undefined {
  const parts: Parts = {};
  const pieces = layout.split(FIELD);
  let rest: string | undefined = text;
  const take = (part: Part, pattern: RegExp): void => {
    const found = rest === undefined ? undefined : pattern.exec(rest)?.[0];
    parts[part] = found;
    rest = found === undefined ? undefined : rest?.slice(found.length);
  };
  for (const [at, piece] of pieces.entries()) {
    if (rest === undefined) break;
    if (at % 2 === 0) rest = after(piece, rest);
    else {
      const [part, pattern] = fieldSyntax(piece);
      take(part, pattern);
      // Seconds may have a fraction that the layout does not mention.
      if (part === "second" && !/^[.,]/.test(pieces[at + 2] ?? ""))
        take("nanosecond", ANY_FRACTION);
    }
  }
  return rest === "" ? parts : undefined;
}

/** Undefined for a date or time that does not exist. */
function toWallClock(parts: Parts): WallClock | undefined {
  const { year = "0000", month = "1", meridiem = "" } = parts;
  const monthName = month.toLowerCase();
  let hour = Number(parts.hour ?? 0);
  if (/p/i.test(meridiem) && hour < 12) hour += 12;
  if (/a/i.test(meridiem) && hour === 12) hour = 0;
  const wanted: WallClock = {
    year: Number(year) + (year.length === 4 ? 0 : Number(year) < 69 ? 2000 : 1900),
    month:
      MONTHS.findIndex((name) => name.toLowerCase().startsWith(monthName)) + 1 || Number(month),
    day: Number(parts.day ?? 1),
    hour,
    minute: Number(parts.minute ?? 0),
    second: Number(parts.second ?? 0),
    nanosecond: Number((parts.nanosecond ?? "").slice(1, 10).padEnd(9, "0")),
  };
  const byYearDay = parts.yearDay !== undefined;
  const time = fromWallClock(
    byYearDay ? { ...wanted, month: 1, day: Number(parts.yearDay) } : wanted,
    UTC,
  );
  const actual = time && wallClock(time);
  const checked = (["year", "month", "day", "hour", "minute", "second"] as const).filter(
    (part) => part === "year" || parts[part] !== undefined,
  );
  return checked.every((part) => actual?.[part] === wanted[part]) ? actual : undefined;
}

/** Reads `text` by a Go layout. `defaultZone` is the zone of a time that names none. */
export function parseTime(layout: string, text: string, defaultZone: Zone): Time | undefined {
  const parts = readParts(layout, text);
  const clock = parts && toWallClock(parts);
  if (!parts || !clock) return undefined;
  const { offset, abbreviation } = parts;
  if (offset === "Z" || abbreviation === "UTC") return fromWallClock(clock, UTC);
  if (offset === undefined && abbreviation === undefined) return fromWallClock(clock, defaultZone);

  const named = fixedZone(parseOffset(offset ?? ""), abbreviation);
  const time = fromWallClock(clock, offset === undefined ? defaultZone : named);
  if (!time) return undefined;
  const instant = unixSeconds(time);
  const fitsDefaultZone =
    (offset === undefined || defaultZone.offsetAt(instant) === named.offsetAt(instant)) &&
    (abbreviation === undefined || defaultZone.abbreviationAt(instant) === abbreviation);
  return fitsDefaultZone ? { ...time, zone: defaultZone } : fromWallClock(clock, named);
}
