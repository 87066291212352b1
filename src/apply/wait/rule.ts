import {
  KIND_REF,
  KubewrightError,
  listOf,
  type Parser,
  required,
  shape,
} from "../../core/internal.js";
import { groupKind } from "../../manifest/internal.js";
import {
  type Check,
  compileCondition,
  isDeletion,
  type StateCondition,
  waitCondition,
  type WaitCondition,
} from "./condition.js";
import { failed, isOutdated, UNOBSERVED } from "./status.js";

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
  if (isDeletion(condition)) refuse("A readiness rule cannot wait for deletion. Use waitFor.");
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
  if (repeated) refuse(`There are two readiness rules for ${repeated}. Keep one.`);
  return rules;
};

/** With `isSensitive`, its reasons quote no value. */
export type RuleCheck = (isSensitive: boolean) => Check;

/** The check of each kind that has a rule, by group and kind. */
export function compileRules(rules: readonly ReadinessRule[]): Map<string, RuleCheck> {
  const checks = new Map<string, RuleCheck>();
  for (const rule of rules) {
    const [open, discreet] = [checkOf(rule, false), checkOf(rule, true)];
    checks.set(groupKind(rule), (isSensitive) => (isSensitive ? discreet : open));
  }
  return checks;
}

function checkOf(rule: ReadinessRule, isSensitive: boolean): Check {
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

function refuse(message: string): never {
  throw new KubewrightError("INVALID_OPTION", message);
}
