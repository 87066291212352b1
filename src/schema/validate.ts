import type { RE2JS } from "re2js";
import { clip, giveWay, isRecord, nearSpellings, printable } from "../core/internal.js";
import {
  compileRegexp,
  fieldAt,
  type FieldPath,
  formatFieldPath,
  listAt,
  type Re2,
} from "../manifest/internal.js";
import { type Context, malformedKeyword, ownFaults, typeFault } from "./assertions.js";
import { MissingDocument, type Schema, type SchemaDocuments, SchemaError } from "./documents.js";

/** One way in which a value breaks a schema. The message never quotes the value. */
export interface SchemaFault {
  readonly path: FieldPath;
  readonly message: string;
}

export interface ValidateOptions {
  /** Counts work against the limit. Several validations may share it. */
  readonly used: { steps: number };
  /** Reads the schema as a CRD's, which has `nullable`. */
  readonly isOpenApi?: boolean;
  /** Gives the document at an address, or undefined if documents of that sort are never read. */
  readonly fetch?: (address: string) => Promise<unknown>;
}

/** The outcome for one value. `seen` has the keys or indexes that some keyword has checked. */
interface Outcome {
  readonly value: unknown;
  readonly path: FieldPath;
  readonly faults: SchemaFault[];
  readonly seen: Set<string | number>;
}

const MAX_STEPS = 1_000_000;
const MAX_DEPTH = 500;
const LONGEST_PATTERN = 16 * 1024;
const LONGEST_SUMMARY = 300;

class MissingEngine extends Error {}

/**
 * Walks the schema and the value together. Compiling a large schema to code, as validators do,
 * takes longer than a whole render. Patterns run on RE2, as in Go, so none can hang. The walk
 * starts again whenever it needs something that has to be loaded.
 *
 * @throws `SchemaError` if the schema is at fault.
 */
export async function validate(
  documents: SchemaDocuments,
  value: unknown,
  options: ValidateOptions,
): Promise<SchemaFault[]> {
  const stepsBefore = options.used.steps;
  let re2: Re2 | undefined;
  while (true) {
    try {
      return new Validator(documents, options, re2).check(documents.root, value, []).faults;
    } catch (error) {
      if (error instanceof MissingEngine) re2 = await import("re2js");
      else if (error instanceof MissingDocument) await addMissing(documents, error, options);
      else throw error instanceof RangeError ? new SchemaError("is nested too deeply") : error;
      options.used.steps = stepsBefore;
      await giveWay();
    }
  }
}

async function addMissing(
  documents: SchemaDocuments,
  { address, reference }: MissingDocument,
  { fetch }: ValidateOptions,
): Promise<void> {
  const document = await fetch?.(address);
  if (document === undefined) {
    throw new SchemaError(`refers to ${printable(reference)}, and other files are never read`);
  }
  documents.add(address, document);
}

class Validator implements Context {
  draft: number;
  readonly #documents: SchemaDocuments;
  readonly #options: ValidateOptions;
  readonly #re2: Re2 | undefined;
  readonly #patterns = new Map<string, RE2JS>();
  readonly #wellFormed = new Set<Schema>();
  /** The schemas that validation is inside of, outermost first. */
  readonly #entered: Schema[] = [];

  constructor(documents: SchemaDocuments, options: ValidateOptions, re2: Re2 | undefined) {
    this.draft = documents.draft;
    this.#documents = documents;
    this.#options = options;
    this.#re2 = re2;
  }

  /** From draft 2019 on, a format only describes. Kubernetes has formats of its own. */
  get checksFormats(): boolean {
    return this.draft <= 7 && !this.#options.isOpenApi;
  }

  check(schema: unknown, value: unknown, path: FieldPath): Outcome {
    const outcome: Outcome = { value, path, faults: [], seen: new Set() };
    this.spend(1);
    if (this.#entered.length >= MAX_DEPTH) throw tooMuch(`goes over ${MAX_DEPTH} levels deep`);
    if (schema === false) fail(outcome, "is not allowed");
    if (!isRecord(schema)) return outcome;
    this.#entered.push(schema);
    const outerDraft = this.draft;
    this.draft = this.#documents.draftOf(schema) ?? outerDraft;
    this.#applyKeywords(schema, outcome);
    this.draft = outerDraft;
    this.#entered.pop();
    return outcome;
  }

  spend(steps: number): void {
    this.#options.used.steps += steps;
    if (this.#options.used.steps > MAX_STEPS) throw tooMuch(`takes over ${MAX_STEPS} steps`);
  }

  matches(pattern: string, text: string): boolean {
    const regex = this.#patterns.get(pattern) ?? this.#compile(pattern);
    this.spend(1 + Math.floor((text.length * regex.programSize()) / 128));
    return regex.matcher(text).find();
  }

  #compile(pattern: string): RE2JS {
    if (pattern.length > LONGEST_PATTERN) {
      throw tooMuch(`has a pattern of over ${LONGEST_PATTERN} characters`);
    }
    if (!this.#re2) throw new MissingEngine();
    const regex = compileRegexp(this.#re2, pattern);
    if (!regex) {
      throw new SchemaError(`has the pattern ${printable(pattern)}, which is not valid in Go`);
    }
    this.spend(regex.programSize());
    this.#patterns.set(pattern, regex);
    return regex;
  }

  #applyKeywords(schema: Schema, outcome: Outcome): void {
    const { value } = outcome;
    this.#checkForm(schema, outcome.path);
    if (value === null && this.#options.isOpenApi && schema.nullable === true) return;
    this.#followReferences(schema, outcome);
    // Up to draft 7, a reference hides the keywords beside it.
    if (this.draft <= 7 && schema.$ref !== undefined) return;
    const wrongType = typeFault(schema.type, value);
    if (wrongType !== undefined) {
      fail(outcome, wrongType);
      return;
    }
    for (const message of ownFaults(schema, value, this)) fail(outcome, message);
    this.#combine(schema, outcome);
    if (Array.isArray(value)) this.#checkItems(schema, value, outcome);
    else if (isRecord(value)) this.#checkKeys(schema, value, outcome);
  }

  #followReferences(schema: Schema, outcome: Outcome): void {
    const { $ref, $dynamicRef, $recursiveRef } = schema;
    if (typeof $ref === "string") this.#require(this.#documents.resolve($ref, schema), outcome);
    if (typeof $dynamicRef === "string" && this.draft >= 2020) {
      this.#require(this.#documents.resolveDynamic($dynamicRef, schema, this.#entered), outcome);
    }
    if (typeof $recursiveRef === "string" && this.draft >= 2019) {
      this.#require(
        this.#documents.resolveRecursive($recursiveRef, schema, this.#entered),
        outcome,
      );
    }
  }

  #checkForm(schema: Schema, path: FieldPath): void {
    if (this.#wellFormed.has(schema)) return;
    const keyword = malformedKeyword(schema);
    if (keyword !== undefined) {
      throw new SchemaError(`has a ${keyword}, for ${formatFieldPath(path) || "the values"}`);
    }
    this.#wellFormed.add(schema);
  }

  #combine(schema: Schema, outcome: Outcome): void {
    const attempt = (part: unknown): Outcome => this.check(part, outcome.value, outcome.path);
    for (const part of listAt(schema.allOf)) this.#require(part, outcome);
    for (const keyword of ["anyOf", "oneOf"]) {
      if (!Array.isArray(schema[keyword])) continue;
      const attempts = schema[keyword].map(attempt);
      const passed = attempts.filter(passes);
      for (const one of passed) this.#absorb(outcome, one);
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
      if (passes(test)) this.#absorb(outcome, test);
      this.#require(passes(test) ? schema.then : schema.else, outcome);
    }
  }

  #checkItems(schema: Schema, items: unknown[], outcome: Outcome): void {
    const isOldTuple = Array.isArray(schema.items);
    const leading = listAt(this.draft >= 2020 && !isOldTuple ? schema.prefixItems : schema.items);
    const rest = isOldTuple ? schema.additionalItems : schema.items;
    this.spend(items.length);
    items.forEach((_, index) => this.#requireAt(index, leading[index] ?? rest, outcome));
    if (schema.contains !== undefined && this.draft >= 6) {
      const fitting = [...items.keys()].filter((index) =>
        passes(this.check(schema.contains, items[index], outcome.path)),
      );
      if (this.draft >= 2020) for (const index of fitting) outcome.seen.add(index);
      const { minContains = 1, maxContains = Infinity } = this.draft >= 2019 ? schema : {};
      if (fitting.length < Number(minContains)) fail(outcome, "has too few of the required items");
      if (fitting.length > Number(maxContains)) fail(outcome, "has too many items of one form");
    }
    this.#checkUnseen(schema.unevaluatedItems, items.keys(), outcome);
  }

  #checkKeys(schema: Schema, map: Record<string, unknown>, outcome: Outcome): void {
    const keys = Object.keys(map);
    const patterns = entriesOf(schema.patternProperties);
    this.spend(keys.length);
    this.#requireKeys(schema.required, "is required", outcome);
    for (const key of keys) {
      const rules = patterns.flatMap(([pattern, rule]) =>
        this.matches(pattern, key) ? [rule] : [],
      );
      const named = fieldAt(schema.properties, [key]);
      if (named !== undefined) rules.push(named);
      for (const rule of rules) this.#requireAt(key, rule, outcome);
      if (rules.length === 0 && schema.additionalProperties === false) {
        this.spend(entriesOf(schema.properties).length);
        fail(outcome, unknownKey(key, schema), key);
      } else if (rules.length === 0) {
        this.#requireAt(key, schema.additionalProperties, outcome);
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
      if (Array.isArray(rule)) this.#requireKeys(rule, `is required along with ${key}`, outcome);
      else this.#require(rule, outcome);
    }
    this.#checkUnseen(schema.unevaluatedProperties, keys, outcome);
  }

  #checkUnseen(rule: unknown, steps: Iterable<string | number>, outcome: Outcome): void {
    if (rule === undefined || this.draft < 2019) return;
    for (const step of steps) if (!outcome.seen.has(step)) this.#requireAt(step, rule, outcome);
  }

  #requireKeys(keys: unknown, message: string, outcome: Outcome): void {
    for (const key of listAt(keys).map(String)) {
      this.spend(1);
      if (fieldAt(outcome.value, [key]) === undefined) fail(outcome, message, key);
    }
  }

  /** Holds the same value to another schema as well. */
  #require(schema: unknown, outcome: Outcome): void {
    this.#absorb(outcome, this.check(schema, outcome.value, outcome.path));
  }

  /** Holds one key or item to a schema, if there is one. */
  #requireAt(step: string | number, schema: unknown, outcome: Outcome): void {
    if (schema === undefined) return;
    const { faults } = this.check(schema, fieldAt(outcome.value, [step]), [...outcome.path, step]);
    this.#absorb(outcome, { faults, seen: [step] });
  }

  #absorb(into: Outcome, from: { faults: SchemaFault[]; seen: Iterable<string | number> }): void {
    this.spend(from.faults.length);
    for (const fault of from.faults) into.faults.push(fault);
    for (const step of from.seen) into.seen.add(step);
  }
}

function tooMuch(excess: string): SchemaError {
  return new SchemaError(excess, true);
}

function fail(outcome: Outcome, message: string, key?: string): void {
  outcome.faults.push({ path: key === undefined ? outcome.path : [...outcome.path, key], message });
}

export function unknownKey(key: string, { properties }: Schema): string {
  const [near] = nearSpellings(key, isRecord(properties) ? Object.keys(properties) : []);
  return `is not a known key${near ? `; did you mean ${near}?` : ""}`;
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
