import {
  func,
  type FunctionTable,
  TemplateError,
  type Method,
  type Methods,
} from "../../function.js";
import type { Budget } from "../../limits.js";
import { MAX_INT64, MIN_INT64 } from "../../number-text.js";
import { int64, Integer, integerOf, Struct, typeOf, type Value } from "../../value.js";
import { clampedDecimal } from "../conversions.js";
import {
  floorDivide,
  formatDuration,
  fromWallClock,
  HOUR,
  LOCAL,
  MINUTE,
  MONTHS,
  namedZone,
  parseDuration,
  SECOND,
  type Time,
  unixSeconds,
  UTC,
  wallClock,
  WEEKDAYS,
} from "./calendar.js";
import { formatTime, parseTime, RFC_3339 } from "./layout.js";

/** Midnight on 1 January of the year 1, which is what a failed `toDate` gives. */
export const ZERO_TIME: Time = { nanoseconds: -62_135_596_800n * SECOND, zone: UTC };

/** A `time.Time`. */
export class TimeValue extends Struct {
  constructor(readonly time: Time) {
    super({
      name: "time.Time",
      get methods() {
        return timeMethods(time);
      },
      string: () => formatTime(time, "2006-01-02 15:04:05.999999999 -0700 MST"),
      json: () => formatTime(time, RFC_3339),
    });
  }

  /** Prints the times only as a last resort: naming a zone starts `Intl`, which is slow. */
  override hasStateOf(other: Struct): boolean {
    if (!(other instanceof TimeValue) || other.time.nanoseconds !== this.time.nanoseconds)
      return false;
    return other.time.zone === this.time.zone || super.hasStateOf(other);
  }
}

function expectTime(value: Value): Time {
  if (value instanceof TimeValue) return value.time;
  throw new TemplateError(`expected time.Time, but got ${typeOf(value)}`);
}

export function formatCharged(time: Time, layout: string, budget: Budget): string {
  budget.spend(10 * layout.length + (layout.includes("MST") ? 2000 : 50));
  return formatTime(time, layout);
}

function addTo(time: Time, nanoseconds: bigint): TimeValue {
  return new TimeValue({ ...time, nanoseconds: time.nanoseconds + nanoseconds });
}

/** A duration stops at about 292 years. */
function between(earlier: Time, later: Time): bigint {
  return clamp(later.nanoseconds - earlier.nanoseconds);
}

function clamp(nanoseconds: bigint): bigint {
  if (nanoseconds > MAX_INT64) return MAX_INT64;
  return nanoseconds < MIN_INT64 ? MIN_INT64 : nanoseconds;
}

/** To the nearest multiple of `unit`, halves away from zero. */
function roundTo(unit: bigint, nanoseconds: bigint): bigint {
  if (unit <= 0n) return nanoseconds;
  return ((nanoseconds + (nanoseconds < 0n ? -unit : unit) / 2n) / unit) * unit;
}

function roundDuration(unit: bigint, nanoseconds: bigint): bigint {
  return clamp(roundTo(unit, nanoseconds));
}

function truncateTo(unit: bigint, nanoseconds: bigint): bigint {
  return unit <= 0n ? nanoseconds : nanoseconds - (nanoseconds % unit);
}

/** A method that takes a `time.Duration`, which a template may write as a whole number. */
function withDuration(run: (nanoseconds: bigint) => Value): Method {
  return func(["any"], (value) => {
    const nanoseconds = integerOf(value);
    if (nanoseconds !== undefined) return run(nanoseconds);
    throw new TemplateError(`expected time.Duration, but got ${typeOf(value)}`);
  });
}

function durationValue(nanoseconds: bigint): Integer {
  const inUnit = (unit: bigint): Method =>
    func([], () => Number(nanoseconds / unit) + Number(nanoseconds % unit) / Number(unit));
  return new Integer(nanoseconds, "int64", {
    name: "time.Duration",
    string: () => formatDuration(nanoseconds),
    methods: {
      Hours: inUnit(HOUR),
      Minutes: inUnit(MINUTE),
      Seconds: inUnit(SECOND),
      Milliseconds: func([], () => int64(nanoseconds / 1_000_000n)),
      Microseconds: func([], () => int64(nanoseconds / 1000n)),
      Nanoseconds: func([], () => int64(nanoseconds)),
      Abs: func([], () => durationValue(clamp(nanoseconds < 0n ? -nanoseconds : nanoseconds))),
      Round: withDuration((unit) => durationValue(roundDuration(unit, nanoseconds))),
      Truncate: withDuration((unit) => durationValue(truncateTo(unit, nanoseconds))),
    },
  });
}

function namedInteger(name: string, value: number, text = ""): Integer {
  return new Integer(BigInt(value), "int", { name, string: () => text });
}

function timeMethods(time: Time): Methods {
  const clock = wallClock(time);
  const { nanoseconds } = time;
  const sinceZero = nanoseconds - ZERO_TIME.nanoseconds;
  const part = (value: number): Method => func([], () => BigInt(value));
  const unix = (unit: bigint): Method => func([], () => int64(floorDivide(nanoseconds, unit)));
  const against = (result: (gap: bigint) => Value): Method =>
    func(["any"], (other) => result(between(expectTime(other), time)));
  return {
    Year: part(clock.year),
    Month: func([], () => namedInteger("time.Month", clock.month, MONTHS[clock.month - 1])),
    Day: part(clock.day),
    Weekday: func([], () => namedInteger("time.Weekday", clock.weekday, WEEKDAYS[clock.weekday])),
    YearDay: part(clock.yearDay),
    Hour: part(clock.hour),
    Minute: part(clock.minute),
    Second: part(clock.second),
    Nanosecond: part(clock.nanosecond),
    Unix: unix(SECOND),
    UnixMilli: unix(1_000_000n),
    UnixMicro: unix(1000n),
    UnixNano: unix(1n),
    IsZero: func([], () => sinceZero === 0n),
    UTC: func([], () => new TimeValue({ nanoseconds, zone: UTC })),
    Local: func([], () => new TimeValue({ nanoseconds, zone: LOCAL })),
    Format: func(["string"], (layout, budget) => formatCharged(time, layout, budget)),
    Before: against((gap) => gap < 0n),
    After: against((gap) => gap > 0n),
    Equal: against((gap) => gap === 0n),
    Compare: against((gap) => BigInt(Math.sign(Number(gap)))),
    Sub: against(durationValue),
    Add: withDuration((duration) => addTo(time, duration)),
    Round: withDuration((unit) => addTo(time, roundTo(unit, sinceZero) - sinceZero)),
    Truncate: withDuration((unit) => addTo(time, truncateTo(unit, sinceZero) - sinceZero)),
    AddDate: func(["int", "int", "int"], (years, months, days) => {
      const { year, month, day } = clock;
      const date = { year: year + years, month: month + months, day: day + days };
      const moved = fromWallClock({ ...clock, ...date }, time.zone);
      if (!moved) throw new TemplateError("the date is out of range");
      return new TimeValue(moved);
    }),
  };
}

const HTML_DATE = "2006-01-02";

function now(): Time {
  return { nanoseconds: BigInt(Date.now()) * 1_000_000n, zone: LOCAL };
}

function integerOfType(types: readonly string[], value: Value): bigint | undefined {
  return types.includes(typeOf(value)) ? integerOf(value) : undefined;
}

/** A time, or whole seconds since 1970. Anything else, even a number from a values file, is now. */
function toTime(value: Value): Time {
  if (value instanceof TimeValue) return value.time;
  const seconds = integerOfType(["int", "int32", "int64"], value);
  return seconds === undefined ? now() : { nanoseconds: seconds * SECOND, zone: LOCAL };
}

function formatInZone(layout: string, value: Value, zone: string, budget: Budget): string {
  if (zone !== "Local" && zone !== "UTC") budget.spend(1000);
  return formatCharged({ ...toTime(value), zone: namedZone(zone) }, layout, budget);
}

function readTime(layout: string, text: string, budget: Budget): Time | undefined {
  budget.spend(20 * layout.length + (layout.includes("MST") ? 2000 : 50));
  return parseTime(layout, text, LOCAL);
}

const ROUND_UNITS = [
  ["y", 365n * 24n * HOUR],
  ["mo", 30n * 24n * HOUR],
  ["d", 24n * HOUR],
  ["h", HOUR],
  ["m", MINUTE],
  ["s", SECOND],
] as const;

/** Only the largest unit that the duration exceeds, and no sign. */
function roughDuration(value: Value): string {
  let nanoseconds = integerOfType(["int64"], value) ?? 0n;
  if (typeof value === "string") nanoseconds = parseDuration(value) ?? 0n;
  if (value instanceof TimeValue) nanoseconds = between(value.time, now());
  const size = nanoseconds < 0n ? -nanoseconds : nanoseconds;
  const [name, unit] = ROUND_UNITS.find(([, length]) => size > length) ?? [];
  return unit === undefined ? "0s" : `${String(size / unit)}${name}`;
}

const dateInZone = func(["string", "any", "string"], formatInZone);

const dateModify = func(["string", "any"], (change, time) =>
  addTo(expectTime(time), parseDuration(change) ?? 0n),
);

const mustDateModify = func(["string", "any"], (change, time) => {
  const duration = parseDuration(change);
  if (duration === undefined) throw new TemplateError("invalid duration: expected one like -1h30m");
  return addTo(expectTime(time), duration);
});

export const timeFunctions: FunctionTable = {
  now: func([], () => new TimeValue(now())),
  date: func(["string", "any"], (layout, time, budget) =>
    formatInZone(layout, time, "Local", budget),
  ),
  dateInZone,
  date_in_zone: dateInZone,
  htmlDate: func(["any"], (time, budget) => formatInZone(HTML_DATE, time, "Local", budget)),
  htmlDateInZone: func(["any", "string"], (time, zone, budget) =>
    formatInZone(HTML_DATE, time, zone, budget),
  ),
  dateModify,
  date_modify: dateModify,
  mustDateModify,
  must_date_modify: mustDateModify,
  toDate: func(
    ["string", "string"],
    (layout, text, budget) => new TimeValue(readTime(layout, text, budget) ?? ZERO_TIME),
  ),
  mustToDate: func(["string", "string"], (layout, text, budget) => {
    const time = readTime(layout, text, budget);
    if (!time) throw new TemplateError("parsing time: the text is not a time in that layout");
    return new TimeValue(time);
  }),
  unixEpoch: func(["any"], (time) => String(unixSeconds(expectTime(time)))),
  ago: func(["any"], (time) => formatDuration(roundDuration(SECOND, between(toTime(time), now())))),
  duration: func(["any"], (value) => {
    const seconds =
      typeof value === "string" ? clampedDecimal(value) : integerOfType(["int64"], value);
    return formatDuration(BigInt.asIntN(64, (seconds ?? 0n) * SECOND));
  }),
  durationRound: func(["any"], roughDuration),
};
