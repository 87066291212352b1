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
import { compileRegexp } from "../../template/go-regexp.js";
import type { ChartInstance } from "../dependencies.js";
import { type Layer, layerToObject } from "../layer.js";
import { type Checker, ownFaults, typeFault } from "./assertions.js";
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

class Validator implements Checker {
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
