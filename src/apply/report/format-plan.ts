import { type DiffLine, diffYaml, marked, yamlLines } from "./yaml-diff.js";
import {
  boolean,
  clip,
  count,
  KubewrightError,
  numberWhere,
  oneOf,
  parseOptions,
  printable,
  type Table,
} from "../../core/internal.js";
import { fieldAt, formatRef, identityOf } from "../../manifest/internal.js";
import type { Contents, FieldConflict, Plan, PlannedChange, Unchecked } from "../plan.js";
import { type Paint, painter, type Style } from "./paint.js";

/** Options for {@link formatPlan}. */
export interface FormatPlanOptions {
  /** The default is `"text"`. `"markdown"` is for a comment on a pull request. */
  readonly format?: "text" | "markdown";
  /** Colours the text format for a terminal. The default is false. */
  readonly color?: boolean;
  /**
   * How many unchanged lines surround each change. The default is 3. `Infinity` shows all of every
   * object, also of those to be created, which are otherwise cut short.
   */
  readonly context?: number;
}

const FORMAT_PLAN_OPTIONS: Table<FormatPlanOptions> = {
  format: oneOf(["text", "markdown"]),
  color: boolean,
  context: numberWhere(
    (lines) => lines === Infinity || (Number.isInteger(lines) && lines >= 0),
    "a whole number, 0 or more",
  ),
};

const HINTS = {
  markdown: 'Pass format: "markdown".',
  sensitiveFields: "Pass sensitiveFields to the call that makes the plan.",
};

/** A plan for people to review: a summary, then a YAML diff of each object, deletions first. */
export function formatPlan(plan: Plan, options?: FormatPlanOptions): string {
  const parsed = parseOptions("formatPlan", options, FORMAT_PLAN_OPTIONS, { hints: HINTS });
  const { format = "text", color = false, context = 3 } = parsed;
  if (!["changes", "unchecked"].every((key) => Array.isArray(fieldAt(plan, [key])))) {
    throw new KubewrightError(
      "INVALID_OPTION",
      "formatPlan takes the plan that `await plan()` gives.",
    );
  }
  const outline = outlineOf(plan, context);
  if (format === "text") return asText(outline, painter(color));
  return asMarkdown(outline, context === Infinity ? Infinity : LONGEST_COMMENT);
}

const WARNINGS = "Warnings";
const UNKNOWN_KINDS = "Unknown kinds, which may be typos";
const UNCHECKED = "Not checked by the server";

const ACTIONS: Record<ShownAction, readonly [sign: string, style: Style]> = {
  delete: ["-", "red"],
  replace: ["±", "magenta"],
  update: ["~", "yellow"],
  run: [">", "yellow"],
  create: ["+", "green"],
  skip: ["=", "cyan"],
};
const SIGNS = { added: "+", removed: "-", same: " ", note: " " };
const LINE_STYLES = { added: "green", removed: "red", same: undefined, note: "dim" } as const;

function signed({ type, text }: DiffLine): string {
  return `${SIGNS[type]} ${text}`;
}

function asText(outline: Outline, paint: Paint): string {
  const { summary, warnings, unknownKinds, entries, unchecked } = outline;
  const section = (title: string, groups: readonly UncheckedGroup[]): string =>
    groups.length === 0
      ? ""
      : [
          title,
          ...groups.flatMap(({ reason, names }) => [
            `  ${reason}`,
            ...names.map((name) => `    ${name}`),
          ]),
        ].join("\n");

  const changes = entries.map(({ action, name, note, lines }, index) => {
    const [sign, style] = ACTIONS[action];
    const heading = `${paint(style, `${sign} ${action}`)} ${paint("bold", name)}`;
    const body = lines.map((line) => {
      const lineStyle = LINE_STYLES[line.type];
      return `\n    ${lineStyle ? paint(lineStyle, signed(line)) : signed(line)}`;
    });
    // Bare headings of one action stay together, as a list.
    const previous = entries[index - 1];
    const isListed = previous?.action === action && previous.lines.length + lines.length === 0;
    const gap = previous && !isListed ? "\n" : "";
    return `${gap}${heading}${note ? ` (${note})` : ""}${body.join("")}`;
  });

  return [
    paint("bold", summary),
    warnings.length > 0 && [paint("yellow", `! ${WARNINGS}:`), ...warnings].join("\n  "),
    section(paint("red", `! ${UNKNOWN_KINDS}:`), unknownKinds),
    changes.join("\n"),
    section(paint("yellow", `${UNCHECKED}:`), unchecked),
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** GitHub refuses a comment of more than 65,536 characters. This leaves room for a preface. */
const LONGEST_COMMENT = 60_000;
const LEFT_OUT = "_The diff is too long to show here._";

/** All text from a plan goes in code spans and fences, where nothing is markup or a mention. */
function asMarkdown(outline: Outline, limit: number): string {
  const list = (groups: readonly UncheckedGroup[]): string[] =>
    groups.map(({ reason, names }) => `- ${code(reason)}: ${names.map(code).join(", ")}`);
  const { summary, unknownKinds, entries, unchecked } = outline;
  let room = limit;
  let leftOut = 0;
  const fits = (text: string): boolean => {
    if (text.length + 2 > room) return false;
    room -= text.length + 2;
    return true;
  };
  const keep = (text: string): boolean => {
    const isKept = fits(text);
    if (!isKept) leftOut++;
    return isKept;
  };

  // Headings get space first, and diffs get what is left.
  const typos = list(unknownKinds).filter(keep);
  const headed = entries.filter((entry) => keep(headingOf(entry) + reserveFor(entry)));
  const warnings = outline.warnings.map((text) => `- ${code(text)}`).filter(keep);
  const notes = list(unchecked).filter(keep);
  const blocks = headed.flatMap((entry) => {
    if (entry.lines.length === 0) return [headingOf(entry)];
    const diff = diffOf(entry);
    return [headingOf(entry), fits(diff) ? diff : LEFT_OUT];
  });

  return [
    `**${summary}**`,
    alertOf(WARNINGS, warnings),
    alertOf(UNKNOWN_KINDS, typos),
    ...blocks,
    notes.length > 0 && [`**${UNCHECKED}**\n`, ...notes].join("\n"),
    leftOut > 0 && `_The plan is too long to show here: it has ${count(leftOut, "more item")}._`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function alertOf(title: string, items: readonly string[]): string {
  if (items.length === 0) return "";
  return ["[!WARNING]", `**${title}**`, ...items].map((line) => `> ${line}`).join("\n");
}

function headingOf({ action, name, note }: Entry): string {
  return `**${action}** ${code(name)}${note ? `: ${code(note)}` : ""}`;
}

function reserveFor({ lines }: Entry): string {
  return lines.length > 0 ? `\n\n${LEFT_OUT}` : "";
}

function diffOf({ action, lines }: Entry): string {
  const text = lines.map(signed).join("\n");
  const fence = backticksAround(text, 3);
  const block = `${fence}diff\n${text}\n${fence}`;
  return action === "create"
    ? `<details><summary>Manifest</summary>\n\n${block}\n\n</details>`
    : block;
}

function code(text: string): string {
  const ticks = backticksAround(text, 1);
  return ticks.length > 1 || text === "" ? `${ticks} ${text} ${ticks}` : `${ticks}${text}${ticks}`;
}

/** A run of backticks that is longer than any in the text, so that the text cannot close it. */
function backticksAround(text: string, least: number): string {
  const runs: readonly string[] = text.match(/`+/g) ?? [];
  return "`".repeat(runs.reduce((longest, run) => Math.max(longest, run.length + 1), least));
}

type ShownAction = Exclude<PlannedChange["action"], "unchanged"> | "run";

/** A release's plan has more, and one that an earlier version saved has no warnings. */
interface AnyPlan extends Omit<Plan, "warnings"> {
  readonly warnings?: readonly string[];
  readonly hookChanges?: readonly (PlannedChange & { readonly event: string })[];
  /** An uninstall's plan has only these, since its hooks are the stored ones. */
  readonly hooks?: readonly { readonly event: string; readonly ref: PlannedChange["ref"] }[];
}

interface Entry {
  readonly action: ShownAction;
  readonly name: string;
  readonly note: string | undefined;
  readonly lines: readonly DiffLine[];
}

interface UncheckedGroup {
  readonly reason: string;
  readonly names: readonly string[];
}

/** What a printed plan says, whatever its format. All text in it is free of control characters. */
interface Outline {
  readonly summary: string;
  readonly warnings: readonly string[];
  readonly unknownKinds: readonly UncheckedGroup[];
  readonly entries: readonly Entry[];
  readonly unchecked: readonly UncheckedGroup[];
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

function outlineOf(plan: AnyPlan, context: number): Outline {
  const isWhole = context === Infinity;
  const hooks =
    plan.hookChanges ??
    plan.hooks?.map((hook) => ({ ...hook, action: "unchanged" as const })) ??
    [];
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
    summary: summaryOf(plan, hooks.length),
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
    return hooks.map((change) => ({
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
      const hidden = isWhole ? [] : names.splice(MAX_NAMES_PER_REASON);
      if (hidden.length > 0) names.push(`and ${hidden.length} more`);
      return { reason: printable(reason), names };
    });
  }
}

function summaryOf(plan: AnyPlan, hookCount: number): string {
  const { changes, hasChanges, unchecked } = plan;
  const tally = (action: PlannedChange["action"], label: string): string[] => {
    const amount = changes.filter((change) => change.action === action).length;
    return amount > 0 ? [`${amount} ${label}`] : [];
  };
  const work = (["create", "update", "replace", "delete"] as const).flatMap((action) =>
    tally(action, `to ${action}`),
  );
  // A custom object may be listed both under its Namespace and under its CRD.
  const contents = new Set(changes.flatMap((c) => c.contents?.objects.map(identityOf) ?? []));
  if (contents.size > 0) work.push(`${contents.size} more to go with a Namespace or CRD`);
  if (hookCount > 0) work.push(`${count(hookCount, "hook")} to run`);
  if (hasChanges && work.length === 0) {
    const what = "revision" in plan ? "a new revision" : "its records to delete";
    work.push(`${what}, with no change to its objects`);
  }
  const rest = [...tally("unchanged", "unchanged"), ...tally("skip", "skipped")];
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
