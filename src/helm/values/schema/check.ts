import { isIPv4, isIPv6 } from "node:net";
import type { RE2JS } from "re2js";
import {
  bulletList,
  clip,
  count,
  isRecord,
  KubewrightError,
  nearSpellings,
  printable,
} from "../../../core/internal.js";
import { fieldAt, type FieldPath, formatFieldPath, listAt } from "../../../manifest/internal.js";
import { Need } from "../../template/function.js";
import { toDecimal } from "../../template/functions/decimal.js";
import { compileRegexp } from "../../template/go-regexp.js";
import type { ChartInstance } from "../dependencies.js";
import { type Layer, layerToObject } from "../layer.js";
import { malformedKeyword, type Schema, SchemaDocument } from "./document.js";

/** One way in which values break a chart's `values.schema.json`. */
export interface SchemaViolation {
  /** From the top of the values, such as `db.ports[0]`. Empty for the values as a whole. */
  readonly path: string;
  /** What the schema asks for. It never quotes the value. */
  readonly message: string;
}

/** Values that a chart's schema refuses, with the code `INVALID_VALUES`. */
export class ValuesSchemaError extends KubewrightError {
  override readonly name: string = "ValuesSchemaError";
  /** Every violation, those of subcharts' schemas too. */
  readonly violations: readonly SchemaViolation[];

  /** @internal */
  constructor(chart: string, violations: readonly SchemaViolation[]) {
    const lines = violations.map(({ path, message }) => `${path || "the values"} ${message}`);
    super(
      "INVALID_VALUES",
      `The schema of the chart ${printable(chart)} finds ${count(lines.length, "problem")} ` +
        `in the values:\n${bulletList(lines)}`,
    );
    this.violations = violations;
  }
}

/** Checks the final values against the schema of the chart and of each subchart that is on. */
export async function checkSchemas(root: ChartInstance, values: Layer): Promise<void> {
  const violations = new Map<string, SchemaViolation>();
  const used = { steps: 0 };
  let data: unknown;
  const visit = async ({ chart, subcharts }: ChartInstance, at: FieldPath): Promise<void> => {
    if (chart.schema) {
      data ??= layerToObject(values);
      const document = new SchemaDocument(chart.schema, chart.metadata.name);
      for (const fault of await validate(document, fieldAt(data, at), used)) {
        const path = formatFieldPath([...at, ...fault.path]);
        violations.set(`${path} ${fault.message}`, { path, message: printable(fault.message) });
      }
    }
    for (const subchart of subcharts) await visit(subchart, [...at, subchart.name]);
  };
  await visit(root, []);
  if (violations.size > 0) throw new ValuesSchemaError(root.name, [...violations.values()]);
}

export interface Fault {
  readonly path: FieldPath;
  readonly message: string;
}

/** The outcome for one value. `seen` has the keys or indexes that some keyword has checked. */
interface Outcome {
  readonly value: unknown;
  readonly path: FieldPath;
  readonly faults: Fault[];
  readonly seen: Set<string | number>;
}

const MAX_STEPS = 1_000_000;
const MAX_DEPTH = 500;
const LONGEST_PATTERN = 16 * 1024;
const LONGEST_SUMMARY = 300;

/**
 * Walks the schema and the value together. Compiling a large schema to code, as validators do,
 * takes longer than a whole render. Patterns run on RE2, as in Helm, so none can hang.
 */
async function validate(
  document: SchemaDocument,
  value: unknown,
  used: { steps: number },
): Promise<Fault[]> {
  const stepsBefore = used.steps;
  try {
    return new Validator(document, used).check(document.root, value, []).faults;
  } catch (error) {
    if (error instanceof RangeError) throw document.invalid("is nested too deeply");
    if (!(error instanceof Need)) throw error;
    await error.ready;
    used.steps = stepsBefore;
    return validate(document, value, used);
  }
}

class Validator {
  readonly draft: number;
  readonly #patterns = new Map<string, RE2JS>();
  readonly #wellFormed = new Set<Schema>();
  #depth = 0;

  constructor(
    private readonly document: SchemaDocument,
    private readonly used: { steps: number },
  ) {
    this.draft = document.draft;
  }

  check(schema: unknown, value: unknown, path: FieldPath): Outcome {
    const outcome: Outcome = { value, path, faults: [], seen: new Set() };
    this.spend(1);
    if (++this.#depth > MAX_DEPTH) throw this.tooMuch(`goes over ${MAX_DEPTH} levels deep`);
    if (schema === false) fail(outcome, "is not allowed");
    else if (isRecord(schema)) this.applyKeywords(schema, outcome);
    this.#depth--;
    return outcome;
  }

  spend(steps: number): void {
    this.used.steps += steps;
    if (this.used.steps > MAX_STEPS) throw this.tooMuch(`takes over ${MAX_STEPS} steps`);
  }

  matches(pattern: string, text: string): boolean {
    const regex = this.#patterns.get(pattern) ?? this.compile(pattern);
    this.spend(1 + Math.floor((text.length * regex.programSize()) / 128));
    return regex.matcher(text).find();
  }

  private compile(pattern: string): RE2JS {
    if (pattern.length > LONGEST_PATTERN) {
      throw this.tooMuch(`has a pattern of over ${LONGEST_PATTERN} characters`);
    }
    const regex = compileRegexp(pattern);
    if (!regex) {
      throw this.document.invalid(
        `has the pattern ${printable(pattern)}, which is not valid in Go`,
      );
    }
    this.spend(regex.programSize());
    this.#patterns.set(pattern, regex);
    return regex;
  }

  private applyKeywords(schema: Schema, outcome: Outcome): void {
    const { value } = outcome;
    this.checkForm(schema, outcome.path);
    for (const reference of [schema.$ref, schema.$dynamicRef, schema.$recursiveRef]) {
      if (typeof reference !== "string") continue;
      this.require(this.document.resolve(reference, schema), outcome);
      if (this.draft <= 7) return;
    }
    const wrongType = typeFault(schema.type, value);
    if (wrongType !== undefined) {
      fail(outcome, wrongType);
      return;
    }
    for (const message of ownFaults(schema, value, this)) fail(outcome, message);
    this.combine(schema, outcome);
    if (Array.isArray(value)) this.checkItems(schema, value, outcome);
    else if (isRecord(value)) this.checkKeys(schema, value, outcome);
  }

  private checkForm(schema: Schema, path: FieldPath): void {
    if (this.#wellFormed.has(schema)) return;
    const keyword = malformedKeyword(schema);
    if (keyword !== undefined) {
      throw this.document.invalid(`has a ${keyword}, for ${formatFieldPath(path) || "the values"}`);
    }
    this.#wellFormed.add(schema);
  }

  private combine(schema: Schema, outcome: Outcome): void {
    const attempt = (part: unknown): Outcome => this.check(part, outcome.value, outcome.path);
    for (const part of listAt(schema.allOf)) this.require(part, outcome);
    for (const keyword of ["anyOf", "oneOf"]) {
      if (!Array.isArray(schema[keyword])) continue;
      const attempts = schema[keyword].map(attempt);
      const passed = attempts.filter(passes);
      for (const one of passed) this.absorb(outcome, one);
      if (passed.length === 0) fail(outcome, summarize(attempts));
      if (passed.length > 1 && keyword === "oneOf") {
        fail(outcome, "fits more than one of the schema's forms, and must fit exactly one");
      }
    }
    if (schema.not !== undefined && passes(attempt(schema.not))) {
      fail(outcome, "has a form that the schema rules out");
    }
    if (schema.if !== undefined && this.draft >= 7) {
      const test = attempt(schema.if);
      if (passes(test)) this.absorb(outcome, test);
      this.require(passes(test) ? schema.then : schema.else, outcome);
    }
  }

  private checkItems(schema: Schema, items: unknown[], outcome: Outcome): void {
    const isOldTuple = Array.isArray(schema.items);
    const leading = listAt(this.draft >= 2020 && !isOldTuple ? schema.prefixItems : schema.items);
    const rest = isOldTuple ? schema.additionalItems : schema.items;
    this.spend(items.length);
    items.forEach((_, index) => this.requireAt(index, leading[index] ?? rest, outcome));
    if (schema.contains !== undefined && this.draft >= 6) {
      const fitting = [...items.keys()].filter((index) =>
        passes(this.check(schema.contains, items[index], outcome.path)),
      );
      if (this.draft >= 2020) for (const index of fitting) outcome.seen.add(index);
      const { minContains = 1, maxContains = Infinity } = this.draft >= 2019 ? schema : {};
      if (fitting.length < Number(minContains)) fail(outcome, "has too few of the required items");
      if (fitting.length > Number(maxContains)) fail(outcome, "has too many items of one form");
    }
    this.checkUnseen(schema.unevaluatedItems, items.keys(), outcome);
  }

  private checkKeys(schema: Schema, map: Record<string, unknown>, outcome: Outcome): void {
    const keys = Object.keys(map);
    const patterns = entriesOf(schema.patternProperties);
    this.spend(keys.length);
    this.requireKeys(schema.required, "is required", outcome);
    for (const key of keys) {
      const rules = patterns.flatMap(([pattern, rule]) =>
        this.matches(pattern, key) ? [rule] : [],
      );
      const named = fieldAt(schema.properties, [key]);
      if (named !== undefined) rules.push(named);
      for (const rule of rules) this.requireAt(key, rule, outcome);
      if (rules.length === 0 && schema.additionalProperties === false) {
        const known = entriesOf(schema.properties).map(([name]) => name);
        this.spend(known.length);
        const [near] = nearSpellings(key, known);
        fail(outcome, `is not a known key${near ? `; did you mean ${near}?` : ""}`, key);
      } else if (rules.length === 0) {
        this.requireAt(key, schema.additionalProperties, outcome);
      }
      if (schema.propertyNames === undefined || this.draft < 6) continue;
      for (const { message } of this.check(schema.propertyNames, key, []).faults) {
        fail(outcome, `is not allowed as a key, which ${message}`, key);
      }
    }
    const newer = this.draft >= 2019 ? [schema.dependentRequired, schema.dependentSchemas] : [];
    for (const [key, rule] of [schema.dependencies, ...newer].flatMap(entriesOf)) {
      this.spend(1);
      if (!Object.hasOwn(map, key)) continue;
      if (Array.isArray(rule)) this.requireKeys(rule, `is required along with ${key}`, outcome);
      else this.require(rule, outcome);
    }
    this.checkUnseen(schema.unevaluatedProperties, keys, outcome);
  }

  private checkUnseen(rule: unknown, steps: Iterable<string | number>, outcome: Outcome): void {
    if (rule === undefined || this.draft < 2019) return;
    for (const step of steps) if (!outcome.seen.has(step)) this.requireAt(step, rule, outcome);
  }

  private requireKeys(keys: unknown, message: string, outcome: Outcome): void {
    for (const key of listAt(keys).map(String)) {
      this.spend(1);
      if (fieldAt(outcome.value, [key]) === undefined) fail(outcome, message, key);
    }
  }

  /** Holds the same value to another schema as well. */
  private require(schema: unknown, outcome: Outcome): void {
    this.absorb(outcome, this.check(schema, outcome.value, outcome.path));
  }

  /** Holds one key or item to a schema, if there is one. */
  private requireAt(step: string | number, schema: unknown, outcome: Outcome): void {
    if (schema === undefined) return;
    const { faults } = this.check(schema, fieldAt(outcome.value, [step]), [...outcome.path, step]);
    this.absorb(outcome, { faults, seen: [step] });
  }

  private absorb(into: Outcome, from: { faults: Fault[]; seen: Iterable<string | number> }): void {
    this.spend(from.faults.length);
    for (const fault of from.faults) into.faults.push(fault);
    for (const step of from.seen) into.seen.add(step);
  }

  private tooMuch(excess: string): KubewrightError {
    return new KubewrightError(
      "LIMIT_EXCEEDED",
      `The schema of the chart ${printable(this.document.chart)} ${excess}, which is the limit. ` +
        "Look for a reference that leads back to itself, or set skipSchemaValidation.",
    );
  }
}

function fail(outcome: Outcome, message: string, key?: string): void {
  outcome.faults.push({ path: key === undefined ? outcome.path : [...outcome.path, key], message });
}

function passes({ faults }: Outcome): boolean {
  return faults.length === 0;
}

/** The first objection of each alternative. */
function summarize(attempts: readonly Outcome[]): string {
  const objections = attempts.flatMap(({ path, faults }) =>
    faults
      .slice(0, 1)
      .map((fault) => `${formatFieldPath(fault.path.slice(path.length)) || "it"} ${fault.message}`),
  );
  const summary = [...new Set(objections)].join("; or ");
  return `fits none of the schema's forms: ${clip(summary, LONGEST_SUMMARY)}`;
}

function entriesOf(value: unknown): [string, unknown][] {
  return isRecord(value) ? Object.entries(value) : [];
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
function typeFault(type: unknown, value: unknown): string | undefined {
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
function ownFaults(schema: Schema, value: unknown, validator: Validator): string[] {
  const faults: string[] = [];
  const isAmong = (options: unknown[]): boolean => {
    const text = fingerprint(value, validator);
    return options.some((option) => fingerprint(option, validator) === text);
  };
  if (Array.isArray(schema.enum) && !isAmong(schema.enum)) {
    faults.push(`must be one of ${schema.enum.map((item) => JSON.stringify(item)).join(", ")}`);
  }
  if (schema.const !== undefined && validator.draft > 4 && !isAmong([schema.const])) {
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
    validator.spend(value.length >> 6);
    checkSize("Length", "character", () => Array.from(value).length);
    if (typeof pattern === "string" && !validator.matches(pattern, value)) {
      faults.push(`must match the pattern ${pattern}`);
    }
    // From draft 2019 on, a format only describes.
    if (validator.draft <= 7 && FORMATS.get(format)?.(value) === false) {
      faults.push(`must be a valid ${String(format)}`);
    }
  } else if (typeof value === "number" || typeof value === "bigint") {
    faults.push(...numberFaults(schema, value));
  } else if (Array.isArray(value)) {
    checkSize("Items", "item", () => value.length);
    const distinct = (): number => new Set(value.map((item) => fingerprint(item, validator))).size;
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
function fingerprint(value: unknown, validator: Validator): string {
  validator.spend(typeof value === "string" ? 1 + (value.length >> 6) : 1);
  if (Array.isArray(value)) return `[${value.map((item) => fingerprint(item, validator)).join()}]`;
  if (!isRecord(value)) return typeof value === "string" ? JSON.stringify(value) : String(value);
  const entries = Object.keys(value).sort();
  return `{${entries.map((key) => `${JSON.stringify(key)}:${fingerprint(value[key], validator)}`).join()}}`;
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
