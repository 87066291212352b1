import type { ObjectRef } from "../core/internal.js";
import { type FieldPattern, isSecret, parseFieldPattern } from "../manifest/internal.js";
import type { FieldRule, ObjectWait, PlanOptions, ProtectedKind } from "./options.js";
import type { Peers } from "./peers.js";
import type { ReadinessRule } from "./wait/condition.js";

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
  /** Present in a part of a stack. No option sets it, and a step inherits it from its parent. */
  readonly peers?: Peers | undefined;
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
