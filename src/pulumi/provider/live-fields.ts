import { compileCondition, type Run, withStep } from "../../apply/internal.js";
import { ignoring, type KubeObject, optionError, printable } from "../../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  type FieldPattern,
  formatRef,
  isSecret,
  LAST_APPLIED,
  leafTexts,
  matchFields,
  parseFieldPattern,
  refOf,
  secretFields,
  stringifyJson,
} from "../../manifest/internal.js";
import { decodeValues, encodeValues, type OutputField, VALUE_KEYS } from "../inputs/outputs.js";
import type { Properties } from "../inputs/wire.js";
import type { Job } from "./adapter.js";

interface Reading {
  readonly name: string;
  readonly value: unknown;
  readonly isSecret: boolean;
}

/** These take the run that has applied or planned the resource, since it knows the secret values. */
export class LiveFields {
  readonly #job: Job;
  readonly #fields: readonly (readonly [string, OutputField])[];

  constructor(job: Job, namespace: string | undefined) {
    this.#job = job;
    this.#fields = Object.entries(job.options.outputs ?? {}).map(([name, field]) => [
      name,
      { ...field, ref: { ...field.ref, namespace: field.ref.namespace ?? namespace } },
    ]);
  }

  /** Waits until each field has a value. */
  async wait(parent: Run): Promise<Properties> {
    const readings = await this.#each(parent, async (run, name, wanted) => {
      const { ref, field } = wanted;
      const object = await run.waiter.until(ref, { field }, { signal: run.signal });
      return object ? [read(run, name, wanted, object)] : [];
    });
    return this.#toProperties(readings);
  }

  /** Reads without waiting. A field that has no value now keeps its last one, and is drift. */
  async refresh(parent: Run): Promise<{ values: Properties; drift: string[] }> {
    const drift: string[] = [];
    const readings = await this.#each(parent, async (run, name, wanted) => {
      const { ref, field } = wanted;
      const { cluster, signal } = run;
      const object = await cluster.get(ref, { signal }).catch(ignoring("UNKNOWN_KIND"));
      if (object && compileCondition({ field })(object).state === "ready") {
        return [read(run, name, wanted, object)];
      }
      drift.push(`wait for the output ${printable(name)}`);
      return this.#stored().filter((reading) => reading.name === name);
    });
    return { values: this.#toProperties(readings), drift: drift.sort() };
  }

  #each(
    parent: Run,
    task: (run: Run, name: string, field: OutputField) => Promise<Reading[]>,
  ): Promise<Reading[]> {
    const options = { sensitiveFields: this.#job.options.sensitiveFields };
    return withStep(parent, { options }, async (run) => {
      const readings = this.#fields.map(([name, field]) => task(run, name, field));
      return (await Promise.all(readings)).flat();
    });
  }

  #stored(): Reading[] {
    return Object.values(VALUE_KEYS).flatMap((key) =>
      [...decodeValues(this.#job.outputs[key])].map(([name, value]) => ({
        name,
        value,
        isSecret: key === VALUE_KEYS.secret,
      })),
    );
  }

  #toProperties(readings: readonly Reading[]): Properties {
    const encode = (secrecy: boolean): string | undefined => {
      if (this.#fields.length === 0) return undefined;
      const chosen = readings.filter((reading) => reading.isSecret === secrecy);
      return encodeValues(chosen.map(({ name, value }) => [name, value]));
    };
    return { [VALUE_KEYS.plain]: encode(false), [VALUE_KEYS.secret]: encode(true) };
  }
}

function read(run: Run, name: string, wanted: OutputField, object: KubeObject): Reading {
  const { field, type = "string", secret = false } = wanted;
  const refuse = (problem: string): never => {
    const subject = `${printable(field)} of ${formatRef(refOf(object))}`;
    throw optionError(`The output ${printable(name)} cannot be read: ${subject} ${problem}.`);
  };
  const pattern = parseFieldPattern(field);
  const paths = matchFields(object, pattern);
  const isList = pattern.some((step) => typeof step === "object" && step.where.length === 0);
  if (!isList && paths.length > 1) refuse("matches several fields. Narrow it, or use [*]");
  const found = paths.map((path) => fieldAt(object, path));
  const value =
    convert(isList ? found : found[0], type) ?? refuse(`is not ${type}. Give it another type`);
  const isCopy = leafTexts([found, value]).some((text) => run.secrets.mask(text) !== text);
  const sensitive = run.settings.sensitiveFields(refOf(object));
  return { name, value, isSecret: secret || isCopy || touchesSecret(object, paths, sensitive) };
}

/** Undefined if the value is not of the type. Text counts, since a ConfigMap holds nothing else. */
function convert(value: unknown, type: NonNullable<OutputField["type"]>): unknown {
  const text = typeof value === "string" ? value : stringifyJson(value);
  switch (type) {
    case "json":
      return value;
    case "string":
      return text;
    case "boolean":
      return text === "true" || text === "false" ? text === "true" : undefined;
    case "number":
      // Comparing the texts refuses a number that would be rounded.
      return Number.isFinite(Number(text)) && String(Number(text)) === text
        ? Number(text)
        : undefined;
    case "base64": {
      const decoded = Buffer.from(text, "base64").toString();
      return Buffer.from(decoded).toString("base64") === text ? decoded : undefined;
    }
  }
}

/** Whether one of the fields is, holds or lies in a secret one. */
function touchesSecret(
  object: KubeObject,
  paths: readonly FieldPath[],
  sensitive: readonly FieldPattern[],
): boolean {
  if (isSecret(object)) return true;
  const hidden = [
    ...secretFields(object),
    ...sensitive.flatMap((each) => matchFields(object, each)),
  ];
  // Client-side apply keeps a copy of the whole object.
  if (hidden.length > 0) hidden.push(["metadata", "annotations", LAST_APPLIED]);
  return paths.some((path) =>
    hidden.some((other) => path.slice(0, other.length).every((step, at) => step === other[at])),
  );
}
