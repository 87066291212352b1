import { clip, count, printable } from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import type { FieldConflict, Plan, PlannedChange, Unchecked } from "../plan.js";
import { type DiffLine, diffYaml, marked, yamlLines } from "./yaml-diff.js";

export type ShownAction = Exclude<PlannedChange["action"], "unchanged"> | "run";

/** A release's plan has more, and one that an earlier version saved has no warnings. */
export interface AnyPlan extends Omit<Plan, "warnings"> {
  readonly warnings?: readonly string[];
  readonly hookChanges?: readonly (PlannedChange & { readonly event: string })[];
}

export interface Entry {
  readonly action: ShownAction;
  readonly name: string;
  readonly note: string | undefined;
  readonly lines: readonly DiffLine[];
}

export interface UncheckedGroup {
  readonly reason: string;
  readonly names: readonly string[];
}

/** What a printed plan says, whatever its format. All text in it is free of control characters. */
export interface Outline {
  readonly summary: string;
  readonly warnings: readonly string[];
  readonly unknownKinds: readonly UncheckedGroup[];
  readonly entries: readonly Entry[];
  readonly unchecked: readonly UncheckedGroup[];
}

/** What can do the most harm comes first. */
const ORDER = ["delete", "replace", "update", "run", "create", "skip"] as const;
const LINES_PER_CREATE = 40;
const LINES_FOR_ALL_CREATES = 400;
const LONGEST_CONTEXT_LINE = 200;
const MOST_NAMES_PER_REASON = 10;

const OWNERSHIP_NOTES = {
  borrowed: "borrowed: it exists with no owner, and will later be released, not deleted",
  adopted: "adopted: it is taken over, and can later be deleted as if it had been created",
};

const HOOK_STATES: Partial<Record<PlannedChange["action"], string>> = {
  create: "new",
  update: "changed",
};

export function outlineOf(plan: AnyPlan, context: number): Outline {
  const isWhole = context === Infinity;
  let room = LINES_FOR_ALL_CREATES;

  function linesOf(change: PlannedChange): DiffLine[] {
    if (change.action !== "create") return changedLines(change, context);
    if (change.after === undefined) return [];
    if (isWhole) return marked("added", yamlLines(change.after));
    // A CRD's name says what it is, and its schema runs to thousands of lines.
    if (room <= 0 || change.ref.kind === "CustomResourceDefinition") return [];
    const lines = opening(yamlLines(change.after));
    room -= lines.length;
    return lines;
  }

  const isUnknown = ({ cause }: Unchecked): boolean => cause === "unknown-kind";
  const others = plan.unchecked.filter((entry) => !isUnknown(entry));
  return {
    summary: summaryOf(plan),
    warnings: (plan.warnings ?? []).map(printable),
    unknownKinds: byReason(plan.unchecked.filter(isUnknown)),
    entries: ORDER.flatMap((action) => (action === "run" ? hookEntries() : entriesFor(action))),
    unchecked: byReason(others),
  };

  function entriesFor(action: ShownAction): Entry[] {
    return plan.changes
      .filter((change) => change.action === action)
      .map((change) => ({
        action,
        name: formatRef(change.ref),
        note: noteOf(change),
        lines: linesOf(change),
      }));
  }

  function hookEntries(): Entry[] {
    return (plan.hookChanges ?? []).map((change) => ({
      action: "run",
      name: formatRef(change.ref),
      note: `${printable(change.event)} hook, ${HOOK_STATES[change.action] ?? "unchanged"}`,
      lines: linesOf(change),
    }));
  }

  function byReason(unchecked: readonly Unchecked[]): UncheckedGroup[] {
    const groups = new Map<string, string[]>();
    for (const { reason, ref } of unchecked) {
      const names = groups.get(reason) ?? [];
      names.push(formatRef(ref));
      groups.set(reason, names);
    }
    return Array.from(groups, ([reason, names]) => {
      const hidden = isWhole ? [] : names.splice(MOST_NAMES_PER_REASON);
      if (hidden.length > 0) names.push(`and ${hidden.length} more`);
      return { reason: printable(reason), names };
    });
  }
}

function summaryOf(plan: AnyPlan): string {
  const { changes, hasChanges, unchecked, hookChanges = [] } = plan;
  const tally = (action: PlannedChange["action"], label: string): string[] => {
    const amount = changes.filter((change) => change.action === action).length;
    return amount > 0 ? [`${amount} ${label}`] : [];
  };
  const work = (["create", "update", "replace", "delete"] as const).flatMap((action) =>
    tally(action, `to ${action}`),
  );
  if (hookChanges.length > 0) work.push(`${count(hookChanges.length, "hook")} to run`);
  if ("revision" in plan && hasChanges && work.length === 0) {
    work.push("a new revision, with no change to its objects");
  }
  const rest = [...tally("unchanged", "unchanged"), ...tally("skip", "skipped")];
  const conflicting = changes.filter((change) => change.conflicts).length;
  if (conflicting > 0) rest.unshift(`${conflicting} in conflict`);
  if (unchecked.length > 0) rest.push(`${unchecked.length} not checked by the server`);
  const main = work.length > 0 ? `Plan: ${work.join(", ")}` : "No changes";
  return rest.length > 0 ? `${main} (${rest.join(", ")}).` : `${main}.`;
}

function noteOf(change: PlannedChange): string | undefined {
  if (change.action === "skip") return printable(change.reason);
  if (change.action !== "update" && change.action !== "replace") return undefined;
  const notes = [
    change.action === "replace" && "it will be deleted and created again",
    change.conflicts && conflictNote(change.conflicts),
    change.ownership && OWNERSHIP_NOTES[change.ownership],
  ];
  return notes.filter(Boolean).join("; ") || undefined;
}

function conflictNote(conflicts: readonly FieldConflict[]): string {
  const held = conflicts.map(({ path, manager }) => `"${manager}" holds ${path}`);
  return printable(`the apply will fail without force: ${held.join(", ")}`);
}

function opening(lines: readonly string[]): DiffLine[] {
  const shown = lines.slice(0, LINES_PER_CREATE).map((line) => clip(line, LONGEST_CONTEXT_LINE));
  const hidden = lines.length - shown.length;
  const note = hidden > 0 ? [`… ${count(hidden, "more line")}`] : [];
  return [...marked("added", shown), ...marked("note", note)];
}

function changedLines(change: PlannedChange, context: number): DiffLine[] {
  if (change.action !== "update" && change.action !== "replace") return [];
  const { before, after, fields } = change;
  const lines = before === undefined || after === undefined ? [] : diffYaml(before, after, context);
  if (lines.length > 0) {
    const longest = context === Infinity ? Infinity : LONGEST_CONTEXT_LINE;
    return lines.map((line) =>
      line.type === "same" ? { ...line, text: clip(line.text, longest) } : line,
    );
  }
  // The changes of an apply have their fields, but not the whole object.
  return fields.flatMap(({ path, before, after }) => [
    ...marked("removed", before === undefined ? [] : yamlLines({ [path]: before })),
    ...marked("added", after === undefined ? [] : yamlLines({ [path]: after })),
  ]);
}
