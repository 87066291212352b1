// A plan may come back from a file, so its shape is checked before anything reads it.
import {
  type AnyTable,
  asRecord,
  isRecord,
  listOf,
  oneOf,
  optionError,
  type Parser,
  required,
  shape,
  string,
} from "../core/internal.js";
import { MAX_DEPTH } from "../manifest/internal.js";

/** A live object may be deeper than a manifest. */
const MAX_PLAN_DEPTH = 2 * MAX_DEPTH;

/** Like `shape`, but passes over other keys, which a program or a later version may have added. */
function having(table: AnyTable): Parser<unknown> {
  const parse = shape<Record<string, unknown>>(table);
  const known = (value: Record<string, unknown>): object =>
    Object.fromEntries(Object.keys(table).map((key) => [key, value[key]]));
  return (value, name) => parse(isRecord(value) ? known(value) : value, name);
}

const text = required(string);
const ref = having({ apiVersion: text, kind: text, name: text, namespace: string });

const CHANGE: AnyTable = {
  action: required(oneOf(["create", "update", "replace", "delete", "unchanged", "skip"])),
  ref: required(ref),
  part: string,
  conflicts: listOf(having({ path: text, manager: text })),
  contents: having({ objects: required(listOf(ref)), unlisted: required(listOf(string)) }),
};

const anyChange = having(CHANGE);
const skip = having({ ...CHANGE, reason: text });
const edit = having({
  ...CHANGE,
  fields: required(listOf(having({ path: text }))),
  ownership: oneOf(["borrowed", "adopted"]),
});

const change: Parser<unknown> = (value, name) => {
  const { action } = asRecord(value);
  if (action === "update" || action === "replace") return edit(value, name);
  return (action === "skip" ? skip : anyChange)(value, name);
};

const hook = having({ event: text, ref: required(ref), part: string });
const needs = listOf(having({ part: text, reason: text }));

/** Throws `INVALID_OPTION` unless all that is printed or compared of a plan has its type. */
export const checkPlan: Parser<unknown> = having({
  changes: required(listOf(change)),
  unchecked: required(listOf(having({ ref: required(ref), cause: text, reason: text }))),
  warnings: listOf(string),
  hooks: listOf(hook),
  hookChanges: listOf((value, name) => [hook(value, name), change(value, name)]),
  parts: listOf(having({ name: text, needs: required(needs), brokenNeeds: needs })),
});

/** Comes before any walk of the whole plan, which would overflow the stack. */
export function checkPlanDepth(plan: unknown, name: string): void {
  if (!isDeeperThan(MAX_PLAN_DEPTH, plan)) return;
  throw optionError(
    `The ${name} is nested more than ${MAX_PLAN_DEPTH} levels deep, which is the limit. Plan again.`,
  );
}

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((child) => isDeeperThan(levels - 1, child));
}
