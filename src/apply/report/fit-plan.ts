import { count } from "../../core/internal.js";
import type { Entry, Outline, ShownAction } from "./plan-outline.js";

/** One thing that a printed plan can do without. */
interface Cut {
  /** Such as `creation`, as it is counted in the note at the end. */
  readonly noun: string;
  /** An entry, a warning, a group of unchecked objects, or the list of an entry's or part's lines. */
  readonly item: unknown;
}

/** Prints the outline, with as few cuts as bring it within the limit. */
export function fit(outline: Outline, limit: number, print: (outline: Outline) => string): string {
  const whole = print(outline);
  if (whole.length <= limit) return whole;
  const cuts = cutsOf(outline, limit);
  const printWith = (amount: number): string => print(cutDown(outline, cuts.slice(0, amount)));
  let [tooFew, enough] = [0, cuts.length];
  while (enough - tooFew > 1) {
    const middle = Math.floor((tooFew + enough) / 2);
    if (printWith(middle).length <= limit) enough = middle;
    else tooFew = middle;
  }
  return printWith(enough);
}

/** The least dangerous first. What is deleted or replaced is always named, with its contents. */
function cutsOf(outline: Outline, limit: number): Cut[] {
  const { entries, unchecked, warnings, unknownKinds, parts } = outline;
  const having = (...actions: ShownAction[]): Entry[] =>
    entries.filter(({ action }) => actions.includes(action));
  const cutting = (noun: string, items: readonly unknown[]): Cut[] =>
    items.map((item) => ({ noun, item })).reverse();
  const diffs = (of: readonly Entry[]): Cut[] =>
    of
      .map((entry) => ({ entry, size: sizeOf(entry) }))
      .filter(({ size }) => size > 0)
      .sort((a, b) => b.size - a.size)
      .map(({ entry }) => ({
        noun: entry.action === "create" ? "new manifest" : "diff",
        item: entry.lines,
      }));
  const edges = parts.map((part) => part.edges).filter(({ length }) => length > 0);
  // A diff that could never be shown must not crowd out all else on its way.
  const oversized = having("replace", "update", "run").filter((entry) => sizeOf(entry) > limit);
  const rest = (...actions: ShownAction[]): Entry[] =>
    having(...actions).filter((entry) => !oversized.includes(entry));
  return [
    ...diffs(oversized),
    ...diffs(having("create")),
    ...cutting("creation", having("create")),
    ...cutting("unchecked group", unchecked),
    ...cutting("skipped object", having("skip")),
    ...diffs(rest("run", "update")),
    ...diffs(rest("replace")),
    ...cutting("need list", edges),
    ...cutting("hook", having("run")),
    ...cutting("update", having("update")),
    ...cutting("warning", [...unknownKinds, ...warnings]),
  ];
}

/** About as many characters as its lines take, each with a sign, a space and its end. */
function sizeOf({ lines }: Entry): number {
  return lines.reduce((sum, { text }) => sum + text.length + 3, 0);
}

function cutDown(outline: Outline, cuts: readonly Cut[]): Outline {
  if (cuts.length === 0) return outline;
  const gone = new Set(cuts.map(({ item }) => item));
  const kept = <T>(items: readonly T[]): T[] => items.filter((item) => !gone.has(item));
  // The lines of an entry that is itself cut are not counted again.
  const subsumed = new Set<unknown>(outline.entries.filter((e) => gone.has(e)).map((e) => e.lines));
  const amounts = new Map<string, number>();
  for (const { noun, item } of cuts) {
    if (!subsumed.has(item)) amounts.set(noun, (amounts.get(noun) ?? 0) + 1);
  }
  const counted = [...amounts].map(([noun, amount]) => count(amount, noun));
  return {
    summary: outline.summary,
    parts: outline.parts.map((part) => (gone.has(part.edges) ? { ...part, edges: [] } : part)),
    warnings: kept(outline.warnings),
    unknownKinds: kept(outline.unknownKinds),
    entries: kept(outline.entries).map((entry) =>
      gone.has(entry.lines) ? { ...entry, lines: [], isShortened: true } : entry,
    ),
    unchecked: kept(outline.unchecked),
    omissions: `The plan is too long to show here. Left out: ${counted.join(", ")}.`,
  };
}
