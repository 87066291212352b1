import type { RE2JS } from "re2js";
import {
  clip,
  isRecord,
  KubewrightError,
  nearSpellings,
  printable,
} from "../../../core/internal.js";
import { fieldAt, type FieldPath, formatFieldPath } from "../../../manifest/internal.js";
import { Need } from "../../template/function.js";
import { compileRegexp } from "../../template/go-regexp.js";
import { type Judge, ownFaults, typeFault } from "./assertions.js";
import type { Schema, SchemaDocument } from "./document.js";
import { malformedKeyword } from "./keywords.js";

export interface Fault {
  readonly path: FieldPath;
  readonly message: string;
}

/** The outcome for one value. `seen` has the keys or indexes that some keyword has judged. */
interface Verdict {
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
export async function validate(
  document: SchemaDocument,
  value: unknown,
  used: { steps: number },
): Promise<Fault[]> {
  const stepsBefore = used.steps;
  try {
    return new Validator(document, used).judge(document.root, value, []).faults;
  } catch (error) {
    if (error instanceof RangeError) throw document.invalid("is nested too deeply");
    if (!(error instanceof Need)) throw error;
    await error.ready;
    used.steps = stepsBefore;
    return validate(document, value, used);
  }
}

class Validator implements Judge {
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

  judge(schema: unknown, value: unknown, path: FieldPath): Verdict {
    const verdict: Verdict = { value, path, faults: [], seen: new Set() };
    this.spend(1);
    if (++this.#depth > MAX_DEPTH) throw this.tooMuch(`goes over ${MAX_DEPTH} levels deep`);
    if (schema === false) fail(verdict, "is not allowed");
    else if (isRecord(schema)) this.applyKeywords(schema, verdict);
    this.#depth--;
    return verdict;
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

  private applyKeywords(schema: Schema, verdict: Verdict): void {
    const { value } = verdict;
    this.checkForm(schema, verdict.path);
    for (const reference of [schema.$ref, schema.$dynamicRef, schema.$recursiveRef]) {
      if (typeof reference !== "string") continue;
      this.require(this.document.resolve(reference, schema), verdict);
      if (this.draft <= 7) return;
    }
    const wrongType = typeFault(schema.type, value);
    if (wrongType !== undefined) {
      fail(verdict, wrongType);
      return;
    }
    for (const message of ownFaults(schema, value, this)) fail(verdict, message);
    this.combine(schema, verdict);
    if (Array.isArray(value)) this.judgeItems(schema, value, verdict);
    else if (isRecord(value)) this.judgeKeys(schema, value, verdict);
  }

  private checkForm(schema: Schema, path: FieldPath): void {
    if (this.#wellFormed.has(schema)) return;
    const keyword = malformedKeyword(schema);
    if (keyword !== undefined) {
      throw this.document.invalid(`has a ${keyword}, for ${formatFieldPath(path) || "the values"}`);
    }
    this.#wellFormed.add(schema);
  }

  private combine(schema: Schema, verdict: Verdict): void {
    const attempt = (part: unknown): Verdict => this.judge(part, verdict.value, verdict.path);
    for (const part of listOf(schema.allOf)) this.require(part, verdict);
    for (const keyword of ["anyOf", "oneOf"]) {
      if (!Array.isArray(schema[keyword])) continue;
      const attempts = schema[keyword].map(attempt);
      const passed = attempts.filter(passes);
      for (const one of passed) this.absorb(verdict, one);
      if (passed.length === 0) fail(verdict, summarize(attempts));
      if (passed.length > 1 && keyword === "oneOf") {
        fail(verdict, "fits more than one of the schema's forms, and must fit exactly one");
      }
    }
    if (schema.not !== undefined && passes(attempt(schema.not))) {
      fail(verdict, "has a form that the schema rules out");
    }
    if (schema.if !== undefined && this.draft >= 7) {
      const test = attempt(schema.if);
      if (passes(test)) this.absorb(verdict, test);
      this.require(passes(test) ? schema.then : schema.else, verdict);
    }
  }

  private judgeItems(schema: Schema, items: unknown[], verdict: Verdict): void {
    const isOldTuple = Array.isArray(schema.items);
    const leading = listOf(this.draft >= 2020 && !isOldTuple ? schema.prefixItems : schema.items);
    const rest = isOldTuple ? schema.additionalItems : schema.items;
    this.spend(items.length);
    items.forEach((_, index) => this.requireAt(index, leading[index] ?? rest, verdict));
    if (schema.contains !== undefined && this.draft >= 6) {
      const fitting = [...items.keys()].filter((index) =>
        passes(this.judge(schema.contains, items[index], verdict.path)),
      );
      if (this.draft >= 2020) for (const index of fitting) verdict.seen.add(index);
      const { minContains = 1, maxContains = Infinity } = this.draft >= 2019 ? schema : {};
      if (fitting.length < Number(minContains)) fail(verdict, "has too few of the required items");
      if (fitting.length > Number(maxContains)) fail(verdict, "has too many items of one form");
    }
    this.judgeUnseen(schema.unevaluatedItems, items.keys(), verdict);
  }

  private judgeKeys(schema: Schema, map: Record<string, unknown>, verdict: Verdict): void {
    const keys = Object.keys(map);
    const patterns = entriesOf(schema.patternProperties);
    this.spend(keys.length);
    this.requireKeys(schema.required, "is required", verdict);
    for (const key of keys) {
      const rules = patterns.flatMap(([pattern, rule]) =>
        this.matches(pattern, key) ? [rule] : [],
      );
      const named = fieldAt(schema.properties, [key]);
      if (named !== undefined) rules.push(named);
      for (const rule of rules) this.requireAt(key, rule, verdict);
      if (rules.length === 0 && schema.additionalProperties === false) {
        const known = entriesOf(schema.properties).map(([name]) => name);
        this.spend(known.length);
        const [near] = nearSpellings(key, known);
        fail(verdict, `is not a known key${near ? `; did you mean ${near}?` : ""}`, key);
      } else if (rules.length === 0) {
        this.requireAt(key, schema.additionalProperties, verdict);
      }
      if (schema.propertyNames === undefined || this.draft < 6) continue;
      for (const { message } of this.judge(schema.propertyNames, key, []).faults) {
        fail(verdict, `is not allowed as a key, which ${message}`, key);
      }
    }
    const newer = this.draft >= 2019 ? [schema.dependentRequired, schema.dependentSchemas] : [];
    for (const [key, rule] of [schema.dependencies, ...newer].flatMap(entriesOf)) {
      this.spend(1);
      if (!Object.hasOwn(map, key)) continue;
      if (Array.isArray(rule)) this.requireKeys(rule, `is required along with ${key}`, verdict);
      else this.require(rule, verdict);
    }
    this.judgeUnseen(schema.unevaluatedProperties, keys, verdict);
  }

  private judgeUnseen(rule: unknown, steps: Iterable<string | number>, verdict: Verdict): void {
    if (rule === undefined || this.draft < 2019) return;
    for (const step of steps) if (!verdict.seen.has(step)) this.requireAt(step, rule, verdict);
  }

  private requireKeys(keys: unknown, message: string, verdict: Verdict): void {
    for (const key of listOf(keys).map(String)) {
      this.spend(1);
      if (fieldAt(verdict.value, [key]) === undefined) fail(verdict, message, key);
    }
  }

  /** Holds the same value to another schema as well. */
  private require(schema: unknown, verdict: Verdict): void {
    this.absorb(verdict, this.judge(schema, verdict.value, verdict.path));
  }

  /** Holds one key or item to a schema, if there is one. */
  private requireAt(step: string | number, schema: unknown, verdict: Verdict): void {
    if (schema === undefined) return;
    const { faults } = this.judge(schema, fieldAt(verdict.value, [step]), [...verdict.path, step]);
    this.absorb(verdict, { faults, seen: [step] });
  }

  private absorb(into: Verdict, from: { faults: Fault[]; seen: Iterable<string | number> }): void {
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

function fail(verdict: Verdict, message: string, key?: string): void {
  verdict.faults.push({ path: key === undefined ? verdict.path : [...verdict.path, key], message });
}

function passes({ faults }: Verdict): boolean {
  return faults.length === 0;
}

/** The first objection of each alternative. */
function summarize(attempts: readonly Verdict[]): string {
  const objections = attempts.flatMap(({ path, faults }) =>
    faults
      .slice(0, 1)
      .map((fault) => `${formatFieldPath(fault.path.slice(path.length)) || "it"} ${fault.message}`),
  );
  const summary = [...new Set(objections)].join("; or ");
  return `fits none of the schema's forms: ${clip(summary, LONGEST_SUMMARY)}`;
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

function entriesOf(value: unknown): [string, unknown][] {
  return isRecord(value) ? Object.entries(value) : [];
}
