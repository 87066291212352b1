import { KubewrightError } from "../core/error.js";
import type { ObjectRef } from "../core/object.js";
import { invalidOption } from "../core/options.js";
import { nearSpellings, printable } from "../core/text.js";
import { fieldAt, type FieldPattern, parseFieldPattern } from "../manifest/field-path.js";
import { isSecret } from "../manifest/secrets.js";
import type { FieldRule, ObjectWait, PlanOptions, ProtectedKind } from "./options.js";
import type { ReadinessRule } from "./wait/rule.js";

/** A call's parsed options, with their defaults filled in. */
export interface Settings {
  readonly namespace: string | undefined;
  readonly fieldManager: string;
  readonly adopt: boolean;
  readonly force: boolean;
  readonly replace: boolean;
  readonly allowDelete: readonly ProtectedKind[];
  /** As they were given, by the name of their option. */
  readonly fieldRules: Readonly<Record<"ignoreFields" | "sensitiveFields", readonly FieldRule[]>>;
  readonly ignoredFields: (ref: ObjectRef) => FieldPattern[];
  readonly sensitiveFields: (ref: ObjectRef) => FieldPattern[];
  readonly takeOverFrom: readonly string[];
  readonly waitForRollout: boolean;
  readonly waitFor: readonly ObjectWait[];
  readonly readinessRules: readonly ReadinessRule[];
  readonly kindGraceMs: number;
  readonly minReadyMs: number;
  readonly compare: "server" | "local";
  readonly allowUnreachable: boolean;
}

/** By the spelling of `groupKind`. */
export const PROTECTED_KINDS: ReadonlyMap<string, ProtectedKind> = new Map([
  ["Namespace", "Namespace"],
  ["CustomResourceDefinition.apiextensions.k8s.io", "CustomResourceDefinition"],
  ["PersistentVolumeClaim", "PersistentVolumeClaim"],
]);

const SWITCHES = [
  "adopt",
  "force",
  "replace",
  "prune",
  "waitForRollout",
  "allowUnreachable",
] as const;
const LISTS = [
  "allowDelete",
  "ignoreFields",
  "sensitiveFields",
  "takeOverFrom",
  "waitFor",
  "readinessRules",
] as const;
const OTHERS = [
  "namespace",
  "fieldManager",
  "set",
  "setNamespace",
  "compare",
  "kindGraceMs",
  "minReadyMs",
  "signal",
  "timeoutMs",
] as const;

/** The options that a higher layer adds to these. */
export interface MoreOptions<Name extends string = string> {
  readonly switches: readonly Name[];
  readonly others: readonly Name[];
}

/** A misspelt `prune: false` or `namespace` must not pass for an absent one, nor `"false"` for true. */
export function refuseMisspeltOptions(options: object, more?: MoreOptions): void {
  const { switches = [], others = [] } = more ?? {};
  checkSwitches(options, switches);
  const known = [...SWITCHES, ...LISTS, ...OTHERS, ...switches, ...others];
  for (const key of Object.keys(options).filter((each) => !known.includes(each))) {
    const [meant] = nearSpellings(key, known);
    if (!meant) continue;
    const message = `There is no option ${printable(key)}. Did you mean ${meant}?`;
    throw new KubewrightError("INVALID_OPTION", message);
  }
}

/** To ignore it, however it is spelt, would make a write of what was meant as a rehearsal. */
export function refuseDryRun(options: object, remedy: string): void {
  for (const [key, value] of Object.entries(options)) {
    if (!value || !/^dry[-_ ]?run$/i.test(key)) continue;
    throw new KubewrightError("INVALID_OPTION", `There is no option ${key}. ${remedy}`);
  }
}

function checkSwitches(options: object, names: readonly string[]): void {
  for (const name of names) {
    const value = fieldAt(options, [name]) ?? false;
    if (typeof value !== "boolean") throw invalidOption(name, value, "true or false");
  }
}

export function settingsFrom(options: PlanOptions): Settings {
  const { namespace, fieldManager = "kubewright", allowDelete = [], waitFor = [] } = options;
  const { kindGraceMs = 15_000, minReadyMs = 5000, compare = "server" } = options;
  const { ignoreFields = [], sensitiveFields = [] } = options;
  return {
    namespace,
    fieldManager,
    adopt: options.adopt ?? false,
    force: options.force ?? false,
    replace: options.replace ?? false,
    allowDelete,
    fieldRules: { ignoreFields, sensitiveFields },
    ignoredFields: compileRules(ignoreFields),
    sensitiveFields: compileRules(sensitiveFields),
    takeOverFrom: options.takeOverFrom ?? [],
    waitForRollout: options.waitForRollout ?? true,
    waitFor,
    readinessRules: options.readinessRules ?? [],
    kindGraceMs,
    minReadyMs,
    compare,
    allowUnreachable: options.allowUnreachable ?? false,
  };
}

export function checkNamespace(option: string, namespace: string): void {
  if (!/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/.test(namespace)) {
    throw invalidOption(option, namespace, "at most 63 lower-case letters, digits and dashes");
  }
}

export function checkChoice(option: string, value: string, choices: readonly string[]): void {
  if (!choices.includes(value)) throw invalidOption(option, value, `one of ${choices.join(", ")}`);
}

function compileRules(rules: readonly FieldRule[]): (ref: ObjectRef) => FieldPattern[] {
  const compiled = rules
    .map((rule): Exclude<FieldRule, string> =>
      typeof rule === "string" ? { paths: [rule] } : rule,
    )
    .map((rule) => ({ ...rule, patterns: rule.paths.map((path) => parseFieldPattern(path)) }));
  return (ref) =>
    compiled
      .filter(
        ({ kind = ref.kind, name = ref.name, namespace = ref.namespace }) =>
          kind === ref.kind && name === ref.name && namespace === ref.namespace,
      )
      .flatMap((rule) => rule.patterns)
      .map((pattern) => (isSecret(ref) ? asStored(pattern) : pattern));
}

/** A Secret's `stringData` is folded into `data` before any rule sees it. */
function asStored(pattern: FieldPattern): FieldPattern {
  return pattern[0] === "stringData" ? pattern.with(0, "data") : pattern;
}
