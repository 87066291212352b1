import { runtime } from "@pulumi/pulumi";
import { type AnyTable, anyValues, isRecord, parseOptions } from "../../core/internal.js";
import { parseJson, stringifyJson } from "../../manifest/internal.js";
import { type ClusterOptions, RESOURCE_HINTS, type ResourceWriteOptions } from "./options.js";
import type { OutputsOption } from "./outputs.js";

/** Inputs or outputs, as Pulumi carries and stores them. */
export type Properties = Record<string, unknown>;

/** How one option travels through Pulumi. Every later version must be able to read what it stores. */
export interface Form {
  /** Decided from the option as the program gave it, before any Output has resolved. */
  readonly isSecret?: (given: unknown) => boolean;
  readonly encode?: (value: unknown) => unknown;
  readonly decode?: (wire: unknown) => unknown;
  /** It travels as text, whose parts the engine cannot see. */
  readonly isText?: boolean;
  /** What is sent for an option that is given, but is undefined. By default, nothing. */
  readonly whenUndefined?: false;
  /** An array travels item by item, so that one unknown item does not hide the others. */
  readonly itemwise?: boolean;
  /** Says what to install, and may be large. Deleting does not need it. */
  readonly isContent?: boolean;
}

/** An option with no form travels as it is. */
export type Forms<Options> = { readonly [K in keyof Options]?: Form };

export type AnyForms = Readonly<Record<string, Form | undefined>>;

/** What one kind of resource takes and gives. */
export interface Signature {
  /** Part of the resource's type, and of the stub in every state. */
  readonly kind: string;
  readonly table: AnyTable;
  /** The advice of the SDK's call for keys that it does not take. */
  readonly hints: Readonly<Record<string, string>>;
  readonly forms: AnyForms;
  /** The names of the outputs that an apply adds. */
  readonly outputs: readonly string[];
  readonly secretOutputs?: readonly string[];
}

const always = (): boolean => true;

export const PLAIN: Form = {};

/** Pulumi's own format rounds integers past 2^53, and does not tell null from absent. */
export const JSON_TEXT: Form = {
  isText: true,
  encode: stringifyJson,
  decode: (text) => parseJson(String(text)),
};

export const SECRET_CONTENT: Form = { ...JSON_TEXT, isSecret: always, isContent: true };

/** Sends `undefined` as `false`. Pulumi would drop the key, and any cluster might be used. */
const SOURCE: Form = {
  whenUndefined: false,
  decode: (wire) => (wire === false ? undefined : wire),
};

export const CLUSTER_FORMS: Forms<ClusterOptions> = {
  kubeconfig: { ...SOURCE, isSecret: always },
  kubeconfigPath: SOURCE,
  context: SOURCE,
  expectUid: SOURCE,
};

export const WRITE_FORMS: Forms<ResourceWriteOptions & OutputsOption> = {
  ...CLUSTER_FORMS,
  outputs: JSON_TEXT,
  waitFor: JSON_TEXT,
  readinessRules: JSON_TEXT,
};

export function formOf(forms: AnyForms, key: string): Form {
  return (Object.hasOwn(forms, key) ? forms[key] : undefined) ?? PLAIN;
}

/** Undefined if the option is not to be sent. */
export function encodeOption(form: Form, value: unknown): unknown {
  if (value === undefined || value === null) return form.whenUndefined;
  return form.encode ? form.encode(value) : value;
}

/** The options among `keys` that are known. One that was not given has no key. */
export function decodeOptions(
  forms: AnyForms,
  keys: readonly string[],
  properties: Properties,
): Properties {
  const entries = keys.flatMap((key): [string, unknown][] => {
    const [form, wire] = [formOf(forms, key), properties[key] ?? undefined];
    if (wire === undefined || (isUnknown(wire) && !form.itemwise)) return [];
    return [[key, form.decode ? form.decode(wire) : wire]];
  });
  return Object.fromEntries(entries);
}

/** Whether any part stands for a value that a preview does not know yet. */
export function isUnknown(wire: unknown): boolean {
  if (typeof wire === "string") return wire.includes(runtime.unknownValue);
  return (Array.isArray(wire) || isRecord(wire)) && Object.values(wire).some(isUnknown);
}

/** Throws for a key that the resource does not take. Reads no value, since any may be an Output. */
export function refuseOtherKeys({ kind, table, hints }: Signature, given: unknown): void {
  // Leaves out advice against keys that a resource takes and a call does not, such as `kubeconfig`.
  const apt = Object.entries({ ...hints, ...RESOURCE_HINTS }).filter(([key]) => !(key in table));
  parseOptions(kind, given, anyValues(Object.keys(table)), { hints: Object.fromEntries(apt) });
}
