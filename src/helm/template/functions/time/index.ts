import { func, type FunctionTable, TemplateError } from "../../function.js";
import type { Budget } from "../../limits.js";
import { integerOf, typeOf, type Value } from "../../value.js";
import { clampedDecimal } from "../conversions.js";
import {
  formatDuration,
  HOUR,
  LOCAL,
  MINUTE,
  namedZone,
  parseDuration,
  SECOND,
  type Time,
  unixSeconds,
} from "./calendar.js";
import { parseTime } from "./layout.js";
import {
  addTo,
  between,
  expectTime,
  formatCharged,
  roundDuration,
  TimeValue,
  ZERO_TIME,
} from "./values.js";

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
