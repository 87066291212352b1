import { clip, count, printable } from "../../core/internal.js";
import { formatRef, identityOf } from "../../manifest/internal.js";
import type { Contents, FieldConflict, Plan, PlannedChange, Unchecked } from "../plan.js";
import { type DiffLine, diffYaml, marked, yamlLines } from "./yaml-diff.js";

export type ShownAction = Exclude<PlannedChange["action"], "unchanged"> | "run";

/** In a stack's plan, each change and hook names its part. */
type InPart<T> = T & { readonly part?: string };

interface Need {
  readonly part: string;
  readonly reason: string;
}

interface StackPart {
  readonly name: string;
  readonly needs: readonly Need[];
  readonly brokenNeeds?: readonly Need[];
  readonly removed?: boolean;
  readonly hasChanges?: boolean;
  readonly revision?: number;
}

/** A release's or a stack's plan has more, and one that an earlier version saved has no warnings. */
interface AnyPlan extends Omit<Plan, "warnings" | "changes"> {
  readonly changes: readonly InPart<PlannedChange>[];
  readonly warnings?: readonly string[];
  readonly hookChanges?: readonly InPart<PlannedChange & { readonly event: string }>[];
  /** An uninstall has only these, since its hooks are the stored ones. */
  readonly hooks?: readonly InPart<{
    readonly event: string;
    readonly ref: PlannedChange["ref"];
  }>[];
  readonly parts?: readonly StackPart[];
  readonly revision?: number | undefined;
}

export interface Entry {
  readonly action: ShownAction;
  readonly part: string | undefined;
  readonly name: string;
  readonly note: string | undefined;
  readonly lines: readonly DiffLine[];
  /** The lines were cut to fit a limit. */
  readonly isShortened?: boolean;
}

export interface PartOutline {
  readonly name: string;
  /** Such as `2 to create`. */
  readonly summary: string;
  /** Such as `after certs: it brings the CRD of Issuer`. */
  readonly edges: readonly string[];
}

export interface UncheckedGroup {
  readonly reason: string;
  readonly names: readonly string[];
}

/** What a printed plan says, whatever its format. All text in it is free of control characters. */
export interface Outline {
  readonly summary: string;
  /** In their order. Only a stack has any. */
  readonly parts: readonly PartOutline[];
  readonly warnings: readonly string[];
  readonly unknownKinds: readonly UncheckedGroup[];
  readonly entries: readonly Entry[];
  readonly unchecked: readonly UncheckedGroup[];
  /** What was cut to fit a limit, as a sentence. */
  readonly omissions?: string;
}

/** The entries of each part that has any, in the parts' order. */
export function byPart({ parts, entries }: Outline): [string | undefined, Entry[]][] {
  const names = new Set([...parts.map(({ name }) => name), ...entries.map(({ part }) => part)]);
  const groups = new Map([...names].map((name) => [name, [] as Entry[]]));
  for (const entry of entries) groups.get(entry.part)?.push(entry);
  return [...groups].filter(([, own]) => own.length > 0);
}

/** The most dangerous actions come first. */
const ORDER = ["delete", "replace", "update", "run", "create", "skip"] as const;
const LINES_PER_CREATE = 40;
const LINES_FOR_ALL_CREATES = 400;
const LONGEST_CONTEXT_LINE = 200;
const MAX_NAMES_PER_REASON = 10;
const MAX_CONTENTS = 100;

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
  const hooks = hooksOf(plan);
  let room = LINES_FOR_ALL_CREATES;

  function linesOf(change: PlannedChange): DiffLine[] {
    if (change.contents) return contentLines(change.contents, isWhole);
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
    parts: (plan.parts ?? []).map((part) => outlineOfPart(part, plan)),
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
        part: change.part && printable(change.part),
        name: formatRef(change.ref),
        note: noteOf(change),
        lines: linesOf(change),
      }));
  }

  function hookEntries(): Entry[] {
    return hooks.map((change) => ({
      action: "run",
      part: change.part && printable(change.part),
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
      const hidden = isWhole ? [] : names.splice(MAX_NAMES_PER_REASON);
      if (hidden.length > 0) names.push(`and ${hidden.length} more`);
      return { reason: printable(reason), names };
    });
  }
}

function hooksOf({ hooks = [], hookChanges = [] }: AnyPlan): NonNullable<AnyPlan["hookChanges"]> {
  const described = new Set(hookChanges.map(({ event, part }) => `${part} ${event}`));
  const others = hooks.filter(({ event, part }) => !described.has(`${part} ${event}`));
  return [...hookChanges, ...others.map((hook) => ({ ...hook, action: "unchanged" as const }))];
}

function outlineOfPart(part: StackPart, plan: AnyPlan): PartOutline {
  const { name, needs, brokenNeeds = [], removed, hasChanges = false, revision } = part;
  const own = <T extends InPart<object>>(items: readonly T[] = []): T[] =>
    items.filter((item) => item.part === name);
  const { changes, hooks, hookChanges } = plan;
  const share = { changes: own(changes), hooks: own(hooks), hookChanges: own(hookChanges) };
  const work = workOf({ ...share, hasChanges, revision, unchecked: [] }).join(", ") || "no changes";
  const edges = [
    ...needs.map((need) => `after ${need.part}: ${need.reason}`),
    ...brokenNeeds.map((need) => `not after ${need.part}, which would be a cycle: ${need.reason}`),
  ];
  const summary = removed ? `to be removed (${work})` : work;
  return { name: printable(name), summary, edges: edges.map(printable) };
}

function tally({ changes }: AnyPlan, action: PlannedChange["action"], label: string): string[] {
  const amount = changes.filter((change) => change.action === action).length;
  return amount > 0 ? [`${amount} ${label}`] : [];
}

function workOf(plan: AnyPlan): string[] {
  const work = (["create", "update", "replace", "delete"] as const).flatMap((action) =>
    tally(plan, action, `to ${action}`),
  );
  // A custom object may be listed both under its Namespace and under its CRD.
  const contents = new Set(plan.changes.flatMap((c) => c.contents?.objects.map(identityOf) ?? []));
  if (contents.size > 0) work.push(`${contents.size} more to go with a Namespace or CRD`);
  const hooks = hooksOf(plan).length;
  if (hooks > 0) work.push(`${count(hooks, "hook")} to run`);
  if (!plan.hasChanges || work.length > 0) return work;
  if (plan.parts) return ["records to change, with no change to objects"];
  const what = plan.revision === undefined ? "its records to delete" : "a new revision";
  return [`${what}, with no change to its objects`];
}

function summaryOf(plan: AnyPlan): string {
  const { changes, unchecked } = plan;
  const work = workOf(plan);
  const rest = [...tally(plan, "unchanged", "unchanged"), ...tally(plan, "skip", "skipped")];
  const conflicting = changes.filter((change) => change.conflicts).length;
  if (conflicting > 0) rest.unshift(`${conflicting} in conflict`);
  if (unchecked.length > 0) rest.push(`${unchecked.length} not checked by the server`);
  const main = work.length > 0 ? `Plan: ${work.join(", ")}` : "No changes";
  return rest.length > 0 ? `${main} (${rest.join(", ")}).` : `${main}.`;
}

function noteOf(change: PlannedChange): string | undefined {
  if (change.contents) return contentsNote(change.contents);
  if (change.action === "skip") return printable(change.reason);
  if (change.action !== "update" && change.action !== "replace") return undefined;
  const notes = [
    change.action === "replace" && "it will be deleted and created again",
    change.conflicts && conflictNote(change.conflicts),
    change.ownership && OWNERSHIP_NOTES[change.ownership],
  ];
  return notes.filter(Boolean).join("; ") || undefined;
}

function contentsNote({ objects, unlisted }: Contents): string | undefined {
  const notes = [
    objects.length > 0 && `this also deletes ${count(objects.length, "object")}`,
    unlisted.length > 0 && "it may hold objects that cannot be listed",
  ];
  return notes.filter(Boolean).join("; ") || undefined;
}

function contentLines({ objects, unlisted }: Contents, isWhole: boolean): DiffLine[] {
  const shown = isWhole ? objects : objects.slice(0, MAX_CONTENTS);
  const hidden = objects.length - shown.length;
  const notes = [
    ...(hidden > 0 ? [`… ${count(hidden, "more object")}`] : []),
    ...(unlisted.length > 0 ? [printable(`cannot be listed: ${unlisted.join(", ")}`)] : []),
  ];
  return [...marked("removed", shown.map(formatRef)), ...marked("note", notes)];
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
