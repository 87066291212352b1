import type { Zone } from "./zone.js";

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
