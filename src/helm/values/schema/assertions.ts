import { isIPv4, isIPv6 } from "node:net";
import { count, isRecord } from "../../../core/internal.js";
import { toDecimal } from "../../template/functions/decimal.js";
import type { Schema } from "./document.js";

/** What the keywords that look at one value need from the validator. */
export interface Checker {
  readonly draft: number;
  matches(pattern: string, text: string): boolean;
  spend(steps: number): void;
}

const TYPE_NAMES: ReadonlyMap<unknown, string> = new Map([
  ["null", "null"],
  ["boolean", "a boolean"],
  ["integer", "an integer"],
  ["number", "a number"],
  ["string", "a string"],
  ["array", "a list"],
  ["object", "a map"],
]);

/** What is wrong with the type of `value`. If anything is, other faults are not reported. */
export function typeFault(type: unknown, value: unknown): string | undefined {
  const actual = typeOf(value);
  if (type === undefined || type === actual) return undefined;
  const wanted: unknown[] = Array.isArray(type) ? type : [type];
  if (wanted.includes(actual) || (actual === "integer" && wanted.includes("number"))) {
    return undefined;
  }
  const names = wanted.map((name) => TYPE_NAMES.get(name) ?? JSON.stringify(name));
  return `must be ${names.join(" or ")}, not ${TYPE_NAMES.get(actual) ?? actual}`;
}

/** What `value` itself breaks, apart from its type and its parts. No message quotes it. */
export function ownFaults(schema: Schema, value: unknown, checker: Checker): string[] {
  const faults: string[] = [];
  const isAmong = (options: unknown[]): boolean => {
    const text = fingerprint(value, checker);
    return options.some((option) => fingerprint(option, checker) === text);
  };
  if (Array.isArray(schema.enum) && !isAmong(schema.enum)) {
    faults.push(`must be one of ${schema.enum.map((item) => JSON.stringify(item)).join(", ")}`);
  }
  if (schema.const !== undefined && checker.draft > 4 && !isAmong([schema.const])) {
    faults.push(`must be ${JSON.stringify(schema.const)}`);
  }
  const checkSize = (keyword: string, noun: string, measure: () => number): void => {
    const [least, most] = [schema[`min${keyword}`], schema[`max${keyword}`]];
    if (typeof least === "number" && measure() < least) {
      faults.push(`must have at least ${count(least, noun)}`);
    }
    if (typeof most === "number" && measure() > most) {
      faults.push(`must have at most ${count(most, noun)}`);
    }
  };

  if (typeof value === "string") {
    const { pattern, format } = schema;
    checker.spend(value.length >> 6);
    checkSize("Length", "character", () => Array.from(value).length);
    if (typeof pattern === "string" && !checker.matches(pattern, value)) {
      faults.push(`must match the pattern ${pattern}`);
    }
    // From draft 2019 on, a format only describes.
    if (checker.draft <= 7 && FORMATS.get(format)?.(value) === false) {
      faults.push(`must be a valid ${String(format)}`);
    }
  } else if (typeof value === "number" || typeof value === "bigint") {
    faults.push(...numberFaults(schema, value));
  } else if (Array.isArray(value)) {
    checkSize("Items", "item", () => value.length);
    const distinct = (): number => new Set(value.map((item) => fingerprint(item, checker))).size;
    if (schema.uniqueItems === true && distinct() < value.length) {
      faults.push("must not hold the same item twice");
    }
  } else if (isRecord(value)) {
    checkSize("Properties", "key", () => Object.keys(value).length);
  }
  return faults;
}

function numberFaults(schema: Schema, value: number | bigint): string[] {
  const { minimum, maximum, multipleOf } = schema;
  // In draft 4, these two are flags on the other two.
  const above = schema.exclusiveMinimum === true ? minimum : schema.exclusiveMinimum;
  const below = schema.exclusiveMaximum === true ? maximum : schema.exclusiveMaximum;
  return [
    typeof minimum === "number" && value < minimum && `must be at least ${minimum}`,
    typeof maximum === "number" && value > maximum && `must be at most ${maximum}`,
    typeof above === "number" && value <= above && `must be above ${above}`,
    typeof below === "number" && value >= below && `must be below ${below}`,
    typeof multipleOf === "number" &&
      multipleOf > 0 &&
      !isMultiple(value, multipleOf) &&
      `must be a multiple of ${multipleOf}`,
  ].filter((fault) => fault !== false);
}

/** In decimal, where 0.3 is a multiple of 0.1. */
function isMultiple(value: number | bigint, unit: number): boolean {
  if (unit === Infinity) return false;
  const a = typeof value === "bigint" ? { digits: value, exponent: 0 } : toDecimal(value);
  const b = toDecimal(unit);
  const least = Math.min(a.exponent, b.exponent);
  const scaled = ({ digits, exponent }: typeof a): bigint =>
    digits * 10n ** BigInt(exponent - least);
  return scaled(a) % scaled(b) === 0n;
}

function typeOf(value: unknown): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return typeof value === "bigint" || Number.isInteger(value) ? "integer" : typeof value;
}

/** The same text for equal values, whatever the order of their keys. */
function fingerprint(value: unknown, checker: Checker): string {
  checker.spend(typeof value === "string" ? 1 + (value.length >> 6) : 1);
  if (Array.isArray(value)) return `[${value.map((item) => fingerprint(item, checker)).join()}]`;
  if (!isRecord(value)) return typeof value === "string" ? JSON.stringify(value) : String(value);
  const entries = Object.keys(value).sort();
  return `{${entries.map((key) => `${JSON.stringify(key)}:${fingerprint(value[key], checker)}`).join()}}`;
}

const LABEL = /^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/i;
const TIME = /^([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?(z|[+-]([01]\d|2[0-3]):[0-5]\d)$/i;
const DURATION = /^P(\d+W|(?=.)(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+S)?)?)$/;
const SCHEME = /^[a-z][a-z\d+.-]*:/i;
const NOT_IN_URI = /\p{Cc}|%(?![\da-f]{2})|^[^/]*\/\/[^/?#]* /iu;

/** The values of `format` that are checked. Any other passes. */
const FORMATS: ReadonlyMap<unknown, (text: string) => boolean> = new Map(
  Object.entries<(text: string) => boolean>({
    date: isDate,
    time: (text) => TIME.test(text),
    "date-time": (text) =>
      isDate(text.slice(0, 10)) && /^.{10}t/i.test(text) && TIME.test(text.slice(11)),
    duration: (text) => DURATION.test(text),
    email: isEmail,
    hostname: isHostname,
    ipv4: isIPv4,
    ipv6: (text) => isIPv6(text) && !text.includes("%"),
    uri: (text) => SCHEME.test(text) && isUriReference(text),
    "uri-reference": (text) => isUriReference(text) && !text.includes("\\"),
    uuid: (text) => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text),
    "json-pointer": (text) => /^(\/|$)/.test(text) && !/~(?![01])/.test(text),
  }),
);

function isDate(text: string): boolean {
  const date = new Date(`${text}T00:00:00Z`);
  return !Number.isNaN(date.getTime()) && date.toISOString().slice(0, 10) === text;
}

function isHostname(text: string): boolean {
  const name = text.replace(/\.$/, "");
  return name.length <= 253 && name.split(".").every((label) => LABEL.test(label));
}

function isEmail(text: string): boolean {
  const at = text.lastIndexOf("@");
  const [local, domain] = [text.slice(0, at), text.slice(at + 1)];
  const isAtom = (part: string): boolean => /^[\w!#$%&'*+/=?^`{|}~-]+$/.test(part);
  return (
    at > 0 &&
    at <= 64 &&
    (/^"[^"\\]*"$/.test(local) || local.split(".").every(isAtom)) &&
    (isHostname(domain) || /^\[.+\]$/.test(domain))
  );
}

function isUriReference(text: string): boolean {
  return !NOT_IN_URI.test(text) && (SCHEME.test(text) || !/^[^/?#]*:/.test(text));
}
