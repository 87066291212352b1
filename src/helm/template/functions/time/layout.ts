import { MONTHS, unixSeconds, wallClock, WEEKDAYS, type Time } from "./calendar.js";

export const RFC_3339 = "2006-01-02T15:04:05.999999999Z07:00";

const FIELD =
  /(January|Jan(?![a-z])|Monday|Mon(?![a-z])|MST|0[1-6]|002|15|2006|__2|_2(?!006)|[1-5]|PM|pm|[-Z]07(?:0000|:00:00|00|:00)?|[.,](?:0+|9+)(?!\d))/;

/** Go's layouts spell out one reference time. Literal text is at even places, and fields at odd. */
export function splitLayout(layout: string): string[] {
  return layout.split(FIELD);
}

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
  return splitLayout(layout)
    .map((piece, at) => (at % 2 === 0 ? piece : formatField(piece)))
    .join("");
}
