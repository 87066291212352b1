import { runtime } from "@pulumi/pulumi";
import { KubewrightError } from "../core/error.js";
import { isRecord } from "../core/object.js";
import { nearSpellings, printable } from "../core/text.js";
import { parseJson, stringifyJson } from "../manifest/json.js";
import type { ClusterOptions, ResourceOptions, ResourceWriteOptions } from "./options.js";

/** Inputs or outputs, as Pulumi carries and stores them. */
export type Properties = Record<string, unknown>;

/** How one option travels through Pulumi. What is stored must stay readable for good. */
export interface Form {
  /** Decided from the option as the program gave it, before any Output has resolved. */
  readonly isSecret?: (given: unknown) => boolean;
  readonly encode?: (value: unknown) => unknown;
  readonly decode?: (wire: unknown) => unknown;
  /** What is sent for an option that is given, but is undefined. By default, nothing. */
  readonly whenUndefined?: false;
  /** An array travels item by item, so that one unknown item does not hide the others. */
  readonly itemwise?: boolean;
  /** Says what to install, and may be large. Deleting does not need it. */
  readonly isContent?: boolean;
}

/** The compiler sees to it that no option of the SDK is left without a form. */
export type Forms<Options> = { readonly [K in keyof Options]-?: Form };

const always = (): boolean => true;

export const PLAIN: Form = {};

/** Pulumi's own format rounds integers past 2^53, and does not tell null from absent. */
export const JSON_TEXT: Form = { encode: stringifyJson, decode: (text) => parseJson(String(text)) };

export const SECRET_CONTENT: Form = { ...JSON_TEXT, isSecret: always, isContent: true };

/** Pulumi drops what is undefined, and a source that was dropped would mean the ambient cluster. */
const SOURCE: Form = {
  whenUndefined: false,
  decode: (wire) => (wire === false ? undefined : wire),
};

export const CLUSTER_FORMS: Forms<ClusterOptions> = {
  kubeconfig: { ...SOURCE, isSecret: always },
  kubeconfigPath: SOURCE,
  context: SOURCE,
  impersonate: PLAIN,
  identifyBy: PLAIN,
  concurrency: PLAIN,
  requestTimeoutMs: PLAIN,
  watchTimeoutMs: PLAIN,
  outageTimeoutMs: PLAIN,
};

export const RESOURCE_FORMS: Forms<ResourceOptions> = {
  ...CLUSTER_FORMS,
  waitForClusterMs: PLAIN,
  forgetLostCluster: PLAIN,
  timeoutMs: PLAIN,
  adopt: PLAIN,
  force: PLAIN,
  waitForRollout: PLAIN,
};

export const WRITE_FORMS: Forms<ResourceWriteOptions> = {
  ...RESOURCE_FORMS,
  allowDelete: PLAIN,
  replace: PLAIN,
  ignoreFields: PLAIN,
  sensitiveFields: PLAIN,
  takeOverFrom: PLAIN,
  waitFor: JSON_TEXT,
  readinessRules: JSON_TEXT,
  kindGraceMs: PLAIN,
  minReadyMs: PLAIN,
};

/** What is left for an SDK call, which may refuse a key that is not its own. */
export function callOptions<Options extends ResourceOptions>(
  options: Options,
): Omit<Options, keyof ClusterOptions | (typeof LIFECYCLE_KEYS)[number]> {
  const ours: readonly string[] = [...Object.keys(CLUSTER_FORMS), ...LIFECYCLE_KEYS];
  const entries = Object.entries(options).filter(([key]) => !ours.includes(key));
  return Object.fromEntries(entries) as Options;
}

const LIFECYCLE_KEYS = ["waitForClusterMs", "forgetLostCluster"] as const;

/** A misspelt `kubeconfig` that was let through would mean the ambient cluster. */
export function formOf(forms: Readonly<Record<string, Form>>, key: string, taker: string): Form {
  const form = Object.hasOwn(forms, key) ? forms[key] : undefined;
  if (form) return form;
  const [near] = nearSpellings(key, Object.keys(forms));
  const advice = near ? `Did you mean ${near}?` : "Leave it out.";
  throw new KubewrightError(
    "INVALID_OPTION",
    `${taker} has no option ${printable(key)}. ${advice}`,
  );
}

/** Undefined if the option is not to be sent. */
export function encodeOption(form: Form, value: unknown): unknown {
  if (value === undefined || value === null) return form.whenUndefined;
  return form.encode ? form.encode(value) : value;
}

/** The options that are known. One that was not given has no key. */
export function decodeOptions<Options>(forms: Forms<Options>, properties: Properties): Options {
  const entries = Object.entries<Form>(forms).flatMap(([key, form]) => {
    const wire = properties[key] ?? undefined;
    if (wire === undefined || (isUnknown(wire) && !form.itemwise)) return [];
    return [[key, form.decode ? form.decode(wire) : wire]];
  });
  return Object.fromEntries(entries) as Options;
}

/** Whether any part stands for a value that a preview does not know yet. */
export function isUnknown(wire: unknown): boolean {
  if (typeof wire === "string") return wire.includes(runtime.unknownValue);
  return (Array.isArray(wire) || isRecord(wire)) && Object.values(wire).some(isUnknown);
}
