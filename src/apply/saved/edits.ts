// A change's fields in a form that others' edits of the same object do not disturb.
import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../core/internal.js";
import {
  fieldAt,
  formatFieldPath,
  matchFields,
  parseFieldPattern,
  textAt,
} from "../../manifest/internal.js";
import type { PlannedChange } from "../plan.js";

/** One value that a change sets or removes. */
export interface Edit {
  /** It picks a list's item by name where it can: `containers[name="web"].image`. */
  readonly path: string;
  readonly before: unknown;
}

/** The server raises it with every change of the pod template, whoever makes that. */
const COUNTER = 'metadata.annotations["deprecated.daemonset.template.generation"]';

export function editsOf(change: PlannedChange): Edit[] {
  if (change.action !== "update" && change.action !== "replace") return [];
  return change.fields
    .filter(({ path }) => path !== COUNTER)
    .flatMap(({ path, before, after }): Edit[] => {
      const named = withNames(path, change.before);
      const edits = editsBetween(before, after, named);
      return edits.length > 0 ? edits : [{ path: named, before }];
    });
}

/** Where two values differ, as far as their masks show. */
export function visibleDifferences(one: unknown, other: unknown): string[] {
  return editsBetween(one, other, "")
    .filter(({ before, after }) => !mayBeEqual(before, after))
    .map(({ path }) => path);
}

export function valueAt(object: unknown, path: string): unknown {
  const [found] = matchFields(object, parseFieldPattern(path));
  return found && fieldAt(object, found);
}

export function holdsMask(value: unknown): boolean {
  if (typeof value === "string") return value.includes("***");
  return typeof value === "object" && value !== null && Object.values(value).some(holdsMask);
}

/** Equal, but for masked text, which may stand for any value. */
export function mayBeEqual(one: unknown, other: unknown): boolean {
  if (one === undefined || other === undefined) return one === other;
  if ([one, other].some((value) => typeof value === "string" && holdsMask(value))) return true;
  if (typeof one !== "object" || typeof other !== "object" || !one || !other) return one === other;
  return Object.keys({ ...one, ...other }).every((key) =>
    mayBeEqual(fieldAt(one, [key]), fieldAt(other, [key])),
  );
}

function editsBetween(
  before: unknown,
  after: unknown,
  path: string,
): (Edit & { after: unknown })[] {
  if (isDeepStrictEqual(before, after)) return [];
  const [old, next] = [childrenOf(before), childrenOf(after)];
  const steps = old && next ? new Set([...old.keys(), ...next.keys()]) : [];
  const edits = [...steps].flatMap((step) =>
    editsBetween(old?.get(step), next?.get(step), join(path, step)),
  );
  return edits.length > 0 ? edits : [{ path, before, after }];
}

/** By the step that leads to each. Undefined for a value that is only ever set whole. */
function childrenOf(value: unknown = {}): Map<string, unknown> | undefined {
  if (isRecord(value)) {
    return new Map(Object.entries(value).map(([key, child]) => [formatFieldPath([key]), child]));
  }
  if (!Array.isArray(value)) return undefined;
  const names = value.map((item) => textAt(item, "name"));
  if (names.some((name) => name === undefined || holdsMask(name))) return undefined;
  const items = new Map(names.map((name, i) => [`[name=${JSON.stringify(name)}]`, value[i]]));
  return items.size === value.length ? items : undefined;
}

function withNames(path: string, object: unknown): string {
  let [named, parent] = ["", object];
  for (const step of parseFieldPattern(path)) {
    if (typeof step === "object") return path;
    const item =
      typeof step === "number" ? [...(childrenOf(parent)?.keys() ?? [])][step] : undefined;
    named = join(named, item ?? formatFieldPath([step]));
    parent = fieldAt(parent, [step]);
  }
  return named;
}

function join(path: string, step: string): string {
  return path === "" || step.startsWith("[") ? path + step : `${path}.${step}`;
}
