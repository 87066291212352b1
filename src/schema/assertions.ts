// The keywords that judge one value by itself.
import { count, isRecord, shortestDecimal } from "../core/internal.js";
import type { Schema } from "./documents.js";
import { FORMATS } from "./formats.js";

/** What the keywords need of the validator. */
export interface Context {
  readonly draft: number;
  readonly checksFormats: boolean;
  spend(steps: number): void;
  matches(pattern: string, text: string): boolean;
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
export function ownFaults(schema: Schema, value: unknown, context: Context): string[] {
  const faults: string[] = [];
  const isAmong = (options: unknown[]): boolean => {
    const text = fingerprint(value, context);
    return options.some((option) => fingerprint(option, context) === text);
  };
  if (Array.isArray(schema.enum) && !isAmong(schema.enum)) {
    faults.push(`must be one of ${schema.enum.map((item) => JSON.stringify(item)).join(", ")}`);
  }
  if (schema.const !== undefined && context.draft > 4 && !isAmong([schema.const])) {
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
    context.spend(value.length >> 6);
    checkSize("Length", "character", () => Array.from(value).length);
    if (typeof pattern === "string" && !context.matches(pattern, value)) {
      faults.push(`must match the pattern ${pattern}`);
    }
    if (context.checksFormats && FORMATS.get(format)?.(value) === false) {
      faults.push(`must be a valid ${String(format)}`);
    }
  } else if (typeof value === "number" || typeof value === "bigint") {
    faults.push(...numberFaults(schema, value));
  } else if (Array.isArray(value)) {
    checkSize("Items", "item", () => value.length);
    const distinct = (): number => new Set(value.map((item) => fingerprint(item, context))).size;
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
  if (unit === Infinity || Math.abs(Number(value)) === Infinity) return false;
  const a = typeof value === "bigint" ? { digits: value, exponent: 0 } : shortestDecimal(value);
  const b = shortestDecimal(unit);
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
export function fingerprint(value: unknown, context: Pick<Context, "spend">): string {
  context.spend(typeof value === "string" ? 1 + (value.length >> 6) : 1);
  if (Array.isArray(value)) return `[${value.map((item) => fingerprint(item, context)).join()}]`;
  if (!isRecord(value)) return typeof value === "string" ? JSON.stringify(value) : String(value);
  const entries = Object.keys(value).sort();
  return `{${entries.map((key) => `${JSON.stringify(key)}:${fingerprint(value[key], context)}`).join()}}`;
}

type Form = readonly [description: string, fits: (value: unknown) => boolean, keywords: string];

const isNumber = (value: unknown): boolean => typeof value === "number";
const isSchema = (value: unknown): boolean => typeof value === "boolean" || isRecord(value);
const isMapOfSchemas = (value: unknown): boolean =>
  isRecord(value) && Object.values(value).every(isSchema);

/** The keywords that every draft has, by the form of their value. */
const FORMS: readonly Form[] = [
  ["a number", isNumber, "minimum maximum multipleOf minLength maxLength"],
  ["a number", isNumber, "minItems maxItems minProperties maxProperties"],
  [
    "a number",
    (value) => isNumber(value) || typeof value === "boolean",
    "exclusiveMinimum exclusiveMaximum",
  ],
  ["a string", (value) => typeof value === "string", "pattern $ref"],
  ["true or false", (value) => typeof value === "boolean", "uniqueItems"],
  ["a list", Array.isArray, "enum required allOf anyOf oneOf"],
  ["a schema", isSchema, "not additionalProperties"],
  ["a schema", (value) => isSchema(value) || Array.isArray(value), "items"],
  ["a map of schemas", isMapOfSchemas, "properties patternProperties"],
];

const FORM_BY_KEYWORD: ReadonlyMap<string, Form> = new Map(
  FORMS.flatMap((form) => form[2].split(" ").map((keyword) => [keyword, form] as const)),
);

/** Describes a keyword whose value has the wrong form, and which would therefore check nothing. */
export function malformedKeyword(schema: Schema): string | undefined {
  for (const keyword of Object.keys(schema)) {
    const [description, fits] = FORM_BY_KEYWORD.get(keyword) ?? [];
    if (fits?.(schema[keyword]) === false) return `"${keyword}" that is not ${description}`;
  }
  return undefined;
}
