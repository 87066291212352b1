import { isDeepStrictEqual } from "node:util";
import {
  type AnyTable,
  anyValues,
  asGiven,
  isRecord,
  type Json,
  KIND_REF,
  type KubeObject,
  KubewrightError,
  listOf,
  messageOf,
  type ObjectRef,
  optionError,
  type Parser,
  printable,
  required,
  shape,
} from "../../core/internal.js";
import {
  fieldAt,
  formatRef,
  groupKind,
  isSecret,
  secretFields,
  matchFields,
  parseFieldPattern,
  refOf,
  stringifyJson,
} from "../../manifest/internal.js";
import {
  conditionOf,
  describeCondition,
  excerpt,
  failed,
  isOutdated,
  pending,
  type Readiness,
  READY,
  UNOBSERVED,
} from "./status.js";
import { refOrSelection, type Selection } from "./selection.js";

/** Something to wait for, as plain data. */
export type PlainWaitCondition =
  | {
      /** A type in `status.conditions`, such as `Ready`. Case does not matter. */
      readonly condition: string;
      /** The default is `"True"`. */
      readonly status?: string;
    }
  | {
      /**
       * A field path, such as `status.phase`. Alone, it waits for a value that is not empty. If it
       * matches several fields, all of them must pass.
       */
      readonly field: string;
      /** The value to wait for. Scalars are compared as text, so `3` equals `"3"`. */
      readonly equals?: Json;
      /** A regular expression to find in the value. */
      readonly matches?: string;
    }
  | {
      /** Waits until the object is gone. */
      readonly deleted: true;
    };

/** Something to wait for. */
export type WaitCondition =
  | PlainWaitCondition
  | {
      /** Called with each state of the object, until it returns true. */
      readonly predicate: (object: KubeObject) => boolean;
    };

export type StateCondition = Exclude<WaitCondition, { deleted: true }>;
type FieldCondition = Extract<WaitCondition, { field: string }>;
type Check = (object: KubeObject) => Readiness;

/** The keys that go with each form. */
const FORMS: Record<string, readonly string[]> = {
  condition: ["status"],
  field: ["equals", "matches"],
  predicate: [],
  deleted: [],
};

/** Accepts any of the keys. `checkWaitCondition` checks the combination. */
export const CONDITION_KEYS: AnyTable = anyValues(Object.entries(FORMS).flat(2));

export const waitCondition: Parser<WaitCondition> = (value, name) => {
  const condition = shape<Record<string, unknown>>(CONDITION_KEYS)(value, name) as WaitCondition;
  checkWaitCondition(condition);
  return condition;
};

export const objectWait: Parser<PlainWaitCondition & { ref: ObjectRef | Selection }> = (
  value,
  name,
) => {
  const keys = shape<Record<string, unknown>>({ ...CONDITION_KEYS, ref: asGiven() });
  const { ref, ...rest } = keys(value, name);
  const condition = waitCondition(rest, name) as PlainWaitCondition;
  return { ...condition, ref: refOrSelection(ref, `${name}.ref`) };
};

/** Throws `INVALID_OPTION` unless this is exactly one well-formed condition. */
export function checkWaitCondition(condition: WaitCondition): void {
  const given: Record<string, unknown> = isRecord(condition) ? condition : {};
  const isGiven = (key: string): boolean => given[key] !== undefined;
  const [form, other] = Object.keys(FORMS).filter(isGiven);
  if (!form || other) refuse("needs exactly one of condition, field, predicate and deleted");
  for (const [owner, keys] of Object.entries(FORMS)) {
    const stray = owner === form ? undefined : keys.find(isGiven);
    if (stray) refuse(`has ${stray}, which goes with ${owner} and not with ${form}`);
  }
  for (const key of ["condition", "status", "field", "matches"].filter(isGiven)) {
    if (typeof given[key] !== "string" || given[key] === "") refuse(`needs text as its ${key}`);
  }
  if (form === "predicate" && typeof given[form] !== "function") {
    refuse("needs a function as its predicate");
  }
  if (form === "deleted" && given[form] !== true) refuse("can only have deleted: true");
  if (isGiven("equals") && isGiven("matches")) refuse("takes equals or matches, not both");
  if (!hasForm(condition, "deleted")) compileCondition(condition);
}

function refuse(problem: string): never {
  throw optionError(`A wait condition ${problem}.`);
}

/** Unlike `in`, does not count a key that was spread in with the value `undefined`. */
export function hasForm<Key extends string>(
  condition: WaitCondition,
  key: Key,
): condition is Extract<WaitCondition, Record<Key, unknown>> {
  return (condition as Record<string, unknown>)[key] !== undefined;
}

export function compileCondition(condition: StateCondition, isSensitive = false): Check {
  if (hasForm(condition, "predicate")) return predicateCheck(condition.predicate);
  if (hasForm(condition, "field")) return fieldCheck(condition, isSensitive);
  return conditionCheck(condition.condition, condition.status ?? "True");
}

function conditionCheck(type: string, status: string): Check {
  return (object) => {
    const found = conditionOf(object, type);
    if (isOutdated(object, found)) return UNOBSERVED;
    if (!found) return pending(`it has no ${type} condition`);
    const isMet = found.status.toLowerCase() === status.toLowerCase();
    return isMet ? READY : pending(describeCondition(found));
  };
}

function predicateCheck(predicate: (object: KubeObject) => unknown): Check {
  return (object) => {
    let result: unknown;
    try {
      // Other waits share the object.
      result = predicate(structuredClone(object));
    } catch (error) {
      // An error such as JSON.parse's quotes the value that it was given.
      const cause = isSecret(object) ? undefined : error;
      const detail = cause === undefined ? "" : ` (${printable(messageOf(cause))})`;
      throw new KubewrightError(
        "WAIT_FAILED",
        `The predicate threw on ${formatRef(refOf(object))}${detail}. It must cope with fields that are not set yet.`,
        { cause },
      );
    }
    if (result instanceof Promise) {
      result.catch(() => undefined);
      refuse("needs a predicate that returns a boolean, not a promise");
    }
    return result ? READY : pending("the predicate does not hold");
  };
}

function fieldCheck({ field, equals, matches }: FieldCondition, isSensitive: boolean): Check {
  const pattern = parseFieldPattern(field);
  const expression = matches === undefined ? undefined : compileExpression(matches);
  const passes = (value: unknown): boolean => {
    if (expression) return value !== null && expression.test(asText(value));
    if (equals === undefined) return !["", "null", "[]", "{}"].includes(asText(value));
    return typeof equals === "object"
      ? isDeepStrictEqual(value, equals)
      : asText(value) === String(equals);
  };
  return (object) => {
    const paths = matchFields(object, pattern);
    if (paths.length === 0) return pending(`${field} is not set`);
    if (paths[0]?.[0] === "status" && isOutdated(object)) return UNOBSERVED;
    const wrong = paths.map((path) => fieldAt(object, path)).find((value) => !passes(value));
    if (wrong === undefined) return READY;
    if (!expression && equals === undefined) return pending(`${field} is empty`);
    const isHidden = isSensitive || isSecret(object) || secretFields(object).length > 0;
    if (isHidden) return pending(`${field} does not have the wanted value`);
    const wanted = expression ? `matching ${String(expression)}` : stringifyJson(equals);
    return pending(`${field} is ${excerpt(stringifyJson(wrong))}, not ${excerpt(wanted)}`);
  };
}

function compileExpression(source: string): RegExp {
  try {
    return new RegExp(source);
  } catch {
    // The engine's message quotes the expression, which may spell out a secret.
    refuse("needs a valid regular expression as its matches");
  }
}

function asText(value: unknown): string {
  return typeof value === "string" ? value : stringifyJson(value);
}

/** Says when objects of one kind have rolled out, in place of the built-in rule. */
export interface ReadinessRule {
  /** Only the group counts: the rule covers every version of the kind. */
  readonly apiVersion: string;
  /** Such as `Certificate`. */
  readonly kind: string;
  /** Holds once the object is ready. */
  readonly ready: Exclude<WaitCondition, { deleted: true }>;
  /** Holds when the object will never be ready, which ends the wait with `WAIT_FAILED`. */
  readonly failed?: Exclude<WaitCondition, { deleted: true }>;
}

const stateCondition: Parser<StateCondition> = (value, name) => {
  const condition = waitCondition(value, name);
  if (hasForm(condition, "deleted")) {
    throw optionError("A readiness rule cannot wait for deletion. Use waitFor.");
  }
  return condition;
};

const readinessRule = shape<ReadinessRule>({
  ...KIND_REF,
  ready: required(stateCondition),
  failed: stateCondition,
});

export const readinessRules: Parser<readonly ReadinessRule[]> = (value, name) => {
  const rules = listOf(readinessRule)(value, name);
  const repeated = rules.map(groupKind).find((kind, index, kinds) => kinds.indexOf(kind) < index);
  if (repeated) {
    throw optionError(`There are two readiness rules for ${repeated}. Keep one.`);
  }
  return rules;
};

/** With `isSensitive`, the reasons quote no value. */
export function compileRule(rule: ReadinessRule, isSensitive = false): Check {
  const isReady = compileCondition(rule.ready, isSensitive);
  const hasFailed = rule.failed && compileCondition(rule.failed, isSensitive);
  return (object) => {
    if (isOutdated(object)) return UNOBSERVED;
    const readiness = isReady(object);
    if (hasFailed?.(object).state !== "ready") return readiness;
    const detail = readiness.state === "ready" ? "" : `, and ${readiness.reason}`;
    return failed(`its readiness rule counts it as failed${detail}`);
  };
}
