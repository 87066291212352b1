import { types } from "node:util";
import * as pulumi from "@pulumi/pulumi";
import {
  boolean,
  isRecord,
  type Json,
  KubewrightError,
  mapOf,
  nonEmptyString,
  type ObjectRef,
  objectRef,
  oneOf,
  optionError,
  type Parser,
  required,
  shape,
} from "../../core/internal.js";
import { parseFieldPattern, parseJson, stringifyJson } from "../../manifest/internal.js";
import type { DeepInput } from "./options.js";
import type { Properties } from "./wire.js";

/** A field of a live object, to be read once it has a value. */
export interface OutputField {
  /** Any object. With no `namespace`, it is looked for in the resource's. */
  readonly ref: ObjectRef;
  /** A field path, such as `status.loadBalancer.ingress[0].ip`. With `[*]` it gives a list. */
  readonly field: string;
  /** The default, `"string"`, gives any value as text. `"base64"` decodes, as for a Secret's data. */
  readonly type?: "string" | "number" | "boolean" | "json" | "base64";
  /**
   * Makes the value a secret. A Secret's field, or a sensitive or decrypted one, always is. The
   * default is true outside `status` if the manifests, values or patches hold a Pulumi secret.
   */
  readonly secret?: boolean;
}

/** The option `outputs`. Its names must be known at once, but any part of a field may be an Output. */
export type OutputFields = Readonly<Record<string, DeepInput<OutputField>>>;

/** One Output for each of the fields, typed by its `type`. */
export type OutputValues<Fields> = {
  readonly [Name in keyof Fields]: pulumi.Output<
    pulumi.Unwrap<Fields[Name]> extends { readonly type: infer Type }
      ? Type extends "number"
        ? number
        : Type extends "boolean"
          ? boolean
          : Type extends "json"
            ? Json
            : string
      : string
  >;
};

export interface OutputsOption {
  readonly outputs?: Readonly<Record<string, OutputField>>;
}

const fieldPath: Parser<string> = (value, name) => {
  const text = nonEmptyString(value, name);
  parseFieldPattern(text);
  return text;
};

/** @internal */
export const OUTPUTS_OPTION = {
  outputs: mapOf(
    shape<OutputField>({
      ref: required(objectRef),
      field: required(fieldPath),
      type: oneOf(["string", "number", "boolean", "json", "base64"]),
      secret: boolean,
    }),
  ),
};

/**
 * A provider cannot mark part of a property as secret, so the state has two.
 * @internal
 */
export const VALUE_KEYS = { plain: "outputValues", secret: "secretOutputValues" } as const;

const FORMAT_VERSION = 1;

/** @internal */
export function encodeValues(values: readonly (readonly [string, unknown])[]): string {
  return stringifyJson({ formatVersion: FORMAT_VERSION, values: Object.fromEntries(values) });
}

/** @internal */
export function decodeValues(text: unknown): Map<string, unknown> {
  if (typeof text !== "string") return new Map();
  const { formatVersion, values } = parseJson(text) as { formatVersion: unknown; values: object };
  if (formatVersion === FORMAT_VERSION) return new Map(Object.entries(values));
  throw new KubewrightError(
    "UNREADABLE_RECORD",
    `The resource's outputs have format ${String(formatVersion)}, and this kubewright reads ` +
      `${FORMAT_VERSION}. Upgrade kubewright.`,
  );
}

/**
 * The provider is not told which inputs are secrets. So if any of the `content` is one, this marks
 * the fields that it may reach.
 * @internal
 */
export function withSecrecy(
  fields: unknown,
  content: readonly pulumi.Output<unknown>[],
): pulumi.Output<unknown> {
  if (!isRecord(fields) || pulumi.Output.isInstance(fields) || types.isPromise(fields)) {
    throw optionError(
      "The option outputs must be a plain object, as in { address: { ref, field } }, since its " +
        "names become properties. Its fields may be Outputs.",
    );
  }
  const holdsSecret = Promise.all(content.map(pulumi.isSecret)).then((all) => all.includes(true));
  const mark = async (field: unknown): Promise<unknown> =>
    isRecord(field) && !/^\.?status\b/.test(String(field.field)) && (await holdsSecret)
      ? { ...field, secret: field.secret ?? true }
      : field;
  const entries = Object.entries(fields).map(([name, field]) => {
    const resolved: pulumi.Output<unknown> = pulumi.output(field);
    return [name, resolved.apply(mark)];
  });
  return pulumi.output(Object.fromEntries(entries) as Properties);
}

/**
 * The Outputs of a resource that has just been registered. Each is secret only if its value is.
 * @internal
 */
export function outputValues<Fields>(resource: object, fields?: Fields): OutputValues<Fields> {
  const stored = resource as Record<"outputValues" | "secretOutputValues", pulumi.Output<unknown>>;
  const valueOf = (name: string): pulumi.Output<unknown> =>
    stored[VALUE_KEYS.plain].apply((text) => {
      const plain = decodeValues(text);
      if (plain.has(name)) return plain.get(name);
      return stored[VALUE_KEYS.secret].apply((secret) => decodeValues(secret).get(name));
    });
  const entries = Object.keys(fields ?? {}).map((name) => [name, valueOf(name)]);
  return Object.fromEntries(entries) as OutputValues<Fields>;
}
