import { KubewrightError } from "../../core/error.js";
import { groupKind } from "../../manifest/ref.js";
import {
  checkWaitCondition,
  compileCondition,
  isDeletion,
  type Check,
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

/** With `isSensitive`, its reasons quote no value. */
export type RuleCheck = (isSensitive: boolean) => Check;

/** The check of each kind that has a rule, by group and kind. Throws `INVALID_OPTION`. */
export function compileRules(rules: readonly ReadinessRule[]): Map<string, RuleCheck> {
  const checks = new Map<string, RuleCheck>();
  for (const rule of rules) {
    if (!rule.apiVersion || !rule.kind) refuse("Each readiness rule needs apiVersion and kind.");
    const kind = groupKind(rule);
    if (checks.has(kind)) refuse(`There are two readiness rules for ${kind}. Keep one.`);
    const [open, discreet] = [checkOf(rule, false), checkOf(rule, true)];
    checks.set(kind, (isSensitive) => (isSensitive ? discreet : open));
  }
  return checks;
}

function checkOf(rule: ReadinessRule, isSensitive: boolean): Check {
  const isReady = compile(rule.ready, isSensitive);
  const hasFailed = rule.failed && compile(rule.failed, isSensitive);
  return (object) => {
    if (isOutdated(object)) return UNOBSERVED;
    const readiness = isReady(object);
    if (hasFailed?.(object).state !== "ready") return readiness;
    const detail = readiness.state === "ready" ? "" : `, and ${readiness.reason}`;
    return failed(`its readiness rule counts it as failed${detail}`);
  };
}

function compile(condition: WaitCondition, isSensitive: boolean): Check {
  checkWaitCondition(condition);
  if (isDeletion(condition)) refuse("A readiness rule cannot wait for deletion. Use waitFor.");
  return compileCondition(condition, isSensitive);
}

function refuse(message: string): never {
  throw new KubewrightError("INVALID_OPTION", message);
}
