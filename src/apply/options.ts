import {
  boolean,
  CALL_HINTS,
  CALL_OPTIONS,
  type CallOptions,
  didYouMean,
  duration,
  invalidOption,
  listOf,
  matching,
  namespaceName,
  nonEmptyString,
  type ObjectRef,
  oneOf,
  type Parser,
  required,
  shape,
  type Table,
} from "../core/internal.js";
import { parseFieldPattern } from "../manifest/internal.js";
import {
  objectWait,
  type PlainWaitCondition,
  type ReadinessRule,
  readinessRules,
} from "./wait/condition.js";
import type { Selection } from "./wait/selection.js";

/** Kinds whose deletion destroys more than the object itself. */
export type ProtectedKind = "Namespace" | "CustomResourceDefinition" | "PersistentVolumeClaim";

/** A field path for every object, or paths for the objects that match all that is given. */
export type FieldRule =
  | string
  | {
      readonly kind?: string;
      readonly name?: string;
      readonly namespace?: string;
      readonly paths: readonly string[];
    };

/** Something that must hold of an object, in the input or not, before an apply is done. */
export type ObjectWait = PlainWaitCondition & { readonly ref: ObjectRef | Selection };

/** Options of every call that may delete. */
export interface RemovalOptions extends CallOptions {
  /** The protected kinds that this call may delete or replace. By default, none. */
  readonly allowDelete?: readonly ProtectedKind[];
}

/** Options of every call that writes objects, whether they come from manifests or a chart. */
export interface WriteOptions extends RemovalOptions, RolloutOptions {
  /** Takes objects from the set or Helm release that owns them, and owns those that nobody does. */
  readonly adopt?: boolean;
  /** Takes fields from the managers that own them, where that would be a conflict. */
  readonly force?: boolean;
  /** Deletes and recreates an object when an immutable field changes. */
  readonly replace?: boolean;
  /** Fields that are set when an object is created, and left to others after that. */
  readonly ignoreFields?: readonly FieldRule[];
  /** Fields to mask in plans, changes and errors, as the values of Secrets are. */
  readonly sensitiveFields?: readonly FieldRule[];
  /** Field managers whose fields become ours, beside client-side kubectl and Helm. */
  readonly takeOverFrom?: readonly string[];
  /** Waits until every object is ready. On by default. */
  readonly waitForRollout?: boolean;
  /** Further waits, which follow the rollout. */
  readonly waitFor?: readonly ObjectWait[];
  /**
   * How long an object waits for an operator to register its kind, once the call's workloads have
   * rolled out. The default is 15,000.
   */
  readonly kindGraceMs?: number;
}

/** Options of every plan. */
export interface PreviewOptions {
  /** `"local"` compares without the server's dry run, so that a read-only token can plan. */
  readonly compare?: "server" | "local";
  /** Plans everything as a create when there is no cluster yet, instead of failing. */
  readonly allowUnreachable?: boolean;
}

/** Names a set. */
export interface SetRef {
  readonly set: string;
  /** Where the inventory lives. The default is `namespace`, else the context's. */
  readonly setNamespace?: string;
  readonly namespace?: string;
}

/** Options of `Applier.apply`. */
export interface ApplyOptions extends WriteOptions {
  /** For namespaced objects that name none. The default is the context's, else `default`. */
  readonly namespace?: string;
  /** The name under which the server records our fields. The default is `kubewright`. */
  readonly fieldManager?: string;
  /** Owns the objects as a set of this name, so that they can be pruned and deleted together. */
  readonly set?: string;
  /** Where the set's inventory lives. The default is `namespace`, else the context's. */
  readonly setNamespace?: string;
  /** Deletes the set's members that the input no longer holds. On by default with a set. */
  readonly prune?: boolean;
}

/** Options of `Applier.plan`. */
export interface PlanOptions extends ApplyOptions, PreviewOptions {}

/** Options of `Applier.delete`. */
export interface DeleteOptions extends RemovalOptions {
  /** For namespaced objects that name none. The default is the context's, else `default`. */
  readonly namespace?: string;
  /** The manager that applied the objects. The default is `kubewright`. */
  readonly fieldManager?: string;
  /** Deletes manifests' objects even if a set or a Helm release owns them. */
  readonly adopt?: boolean;
}

/** Options of every call that waits for a rollout. */
export interface RolloutOptions extends CallOptions {
  /** Readiness of your own for some kinds. */
  readonly readinessRules?: readonly ReadinessRule[];
  /**
   * How long a new pod with no readiness probe must stay Ready, with no restart, before it counts.
   * The default is 5,000. A workload's own `minReadySeconds` takes its place.
   */
  readonly minReadyMs?: number;
}

const fieldPath: Parser<string> = (value, name) => {
  const path = nonEmptyString(value, name);
  parseFieldPattern(path);
  return path;
};

const scopedRule = shape<Exclude<FieldRule, string>>({
  kind: nonEmptyString,
  name: nonEmptyString,
  namespace: namespaceName,
  paths: required(listOf(fieldPath)),
});

const fieldRule: Parser<FieldRule> = (value, name) => {
  if (typeof value === "string") return fieldPath(value, name);
  const rule = scopedRule(value, name);
  if (rule.paths.length === 0) throw invalidOption(`${name}.paths`, 0, "one path or more");
  return rule;
};

export const REMOVAL_OPTIONS: Table<RemovalOptions> = {
  ...CALL_OPTIONS,
  allowDelete: listOf(oneOf(["Namespace", "CustomResourceDefinition", "PersistentVolumeClaim"])),
};

export const ROLLOUT_OPTIONS: Table<RolloutOptions> = {
  ...CALL_OPTIONS,
  readinessRules,
  minReadyMs: duration,
};

export const WRITE_OPTIONS: Table<WriteOptions> = {
  ...REMOVAL_OPTIONS,
  ...ROLLOUT_OPTIONS,
  adopt: boolean,
  force: boolean,
  replace: boolean,
  ignoreFields: listOf(fieldRule),
  sensitiveFields: listOf(fieldRule),
  takeOverFrom: listOf(nonEmptyString),
  waitForRollout: boolean,
  waitFor: listOf(objectWait),
  kindGraceMs: duration,
};

export const PREVIEW_OPTIONS: Table<PreviewOptions> = {
  compare: oneOf(["server", "local"]),
  allowUnreachable: boolean,
};

const setName = matching(
  /^(?=.{1,200}$)[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*$/,
  "at most 200 lower-case letters, digits, dashes and dots",
);

export const SET_REF: Table<SetRef> = {
  set: required(setName),
  setNamespace: namespaceName,
  namespace: namespaceName,
};

export const DELETE_OPTIONS: Table<DeleteOptions> = {
  ...REMOVAL_OPTIONS,
  namespace: namespaceName,
  fieldManager: matching(/^\P{C}{1,128}$/u, "1 to 128 printable characters"),
  adopt: boolean,
};

export const APPLY_OPTIONS: Table<ApplyOptions> = {
  ...WRITE_OPTIONS,
  ...DELETE_OPTIONS,
  ...SET_REF,
  set: setName,
  prune: boolean,
};

export const PLAN_OPTIONS: Table<PlanOptions> = { ...APPLY_OPTIONS, ...PREVIEW_OPTIONS };

/** For every call that writes or deletes: what kubectl and helm call our options. */
export const WRITE_HINTS: Readonly<Record<string, string>> = {
  ...CALL_HINTS,
  dryRun: "Call plan to see what would change.",
  wait: didYouMean("waitForRollout"),
  forceConflicts: didYouMean("force"),
  takeOwnership: didYouMean("adopt"),
};
