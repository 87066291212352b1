import { isDeepStrictEqual } from "node:util";
import {
  CALL_HINTS,
  CALL_OPTIONS,
  type CallOptions,
  KubewrightError,
  namespaceName,
  parseOptions,
  without,
} from "../core/internal.js";
import {
  APPLY_OPTIONS,
  type ApplyOptions,
  DELETE_OPTIONS,
  type DeleteOptions,
  PLAN_OPTIONS,
  type PlanOptions,
  PREVIEW_OPTIONS,
  ROLLOUT_OPTIONS,
  type RolloutOptions,
  SET_REF,
  type SetRef,
  WRITE_HINTS,
} from "./options.js";
import { CONDITION_KEYS, waitCondition, type WaitCondition } from "./wait/condition.js";

const DELETE_HINTS = { ...WRITE_HINTS, dryRun: "A deletion has no dry run." };

export function parseApply(given: unknown): ApplyOptions {
  const otherKeys = { siblings: PREVIEW_OPTIONS, hints: WRITE_HINTS };
  return requireSet(parseOptions<ApplyOptions>("Applier.apply", given, APPLY_OPTIONS, otherKeys));
}

export function parsePlan(given: unknown): PlanOptions {
  const otherKeys = { hints: { ...WRITE_HINTS, dryRun: "A plan never writes." } };
  return requireSet(parseOptions<PlanOptions>("Applier.plan", given, PLAN_OPTIONS, otherKeys));
}

function requireSet<T extends ApplyOptions>(options: T): T {
  const { set, setNamespace, prune } = options;
  if (set !== undefined || (!prune && setNamespace === undefined)) return options;
  throw new KubewrightError(
    "INVALID_OPTION",
    `${prune ? "prune" : "setNamespace"} needs a set, whose inventory says what may be deleted. Pass set as well.`,
  );
}

export function parseDelete(given: unknown): DeleteOptions {
  const wholeSet = "To delete a set, pass { set } in place of the manifests.";
  return parseOptions<DeleteOptions>("Applier.delete", given, DELETE_OPTIONS, {
    siblings: without(PLAN_OPTIONS, "set", "setNamespace"),
    hints: { ...DELETE_HINTS, set: wholeSet, setNamespace: wholeSet },
  });
}

/** The options may stand beside the set's name, or follow it. */
export function parseDeleteSet(set: SetRef, more: unknown): SetRef & DeleteOptions {
  const call = "Applier.delete";
  const otherKeys = { siblings: PLAN_OPTIONS, hints: DELETE_HINTS };
  const table = { ...DELETE_OPTIONS, ...SET_REF };
  return join(
    call,
    parseOptions<Partial<SetRef> & DeleteOptions>(
      call,
      more,
      { ...table, set: PLAN_OPTIONS.set },
      otherKeys,
    ),
    parseOptions<SetRef & DeleteOptions>(call, set, table, otherKeys),
  );
}

/** The options of two arguments as one, unless one would overrule the other. */
function join<A extends object, B extends object>(call: string, one: A, other: B): A & B {
  const others = new Map<string, unknown>(Object.entries(other));
  for (const [key, value] of Object.entries(one)) {
    if (!others.has(key) || isDeepStrictEqual(others.get(key), value)) continue;
    throw new KubewrightError("INVALID_OPTION", `${call} got two values for ${key}. Pass one.`);
  }
  return { ...one, ...other };
}

export function parseGetSet(given: unknown): SetRef & CallOptions {
  const table = { ...SET_REF, ...CALL_OPTIONS };
  const otherKeys = { siblings: PLAN_OPTIONS, hints: CALL_HINTS };
  return parseOptions<SetRef & CallOptions>("Applier.getSet", given, table, otherKeys);
}

export function parseListSets(given: unknown): { namespace?: string } & CallOptions {
  const table = { ...CALL_OPTIONS, namespace: namespaceName };
  const hints = { ...CALL_HINTS, set: "Call getSet to read one set." };
  return parseOptions<{ namespace?: string } & CallOptions>("Applier.listSets", given, table, {
    hints,
  });
}

const WAIT_HINTS = { ...CALL_HINTS, namespace: "Put namespace in the reference." };

export function parseRollout(given: unknown): RolloutOptions {
  const otherKeys = { hints: WAIT_HINTS };
  return parseOptions<RolloutOptions>("Applier.waitForRollout", given, ROLLOUT_OPTIONS, otherKeys);
}

/** The deadline may stand beside the condition, or follow it. */
export function parseWait(
  until: unknown,
  more: unknown,
): { condition: WaitCondition; call: CallOptions } {
  const [call, otherKeys] = ["Applier.waitFor", { hints: WAIT_HINTS }];
  const { signal, timeoutMs, ...condition } = join(
    call,
    parseOptions<CallOptions>(call, more, CALL_OPTIONS, otherKeys),
    parseOptions<CallOptions>(call, until, { ...CONDITION_KEYS, ...CALL_OPTIONS }, otherKeys),
  );
  return { condition: waitCondition(condition, "until"), call: { signal, timeoutMs } };
}
