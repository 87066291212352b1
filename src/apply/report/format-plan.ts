import {
  boolean,
  count,
  KubewrightError,
  numberWhere,
  oneOf,
  parseOptions,
  type Table,
} from "../../core/internal.js";
import { fieldAt } from "../../manifest/internal.js";
import type { Plan } from "../plan.js";
import { type Paint, painter, type Style } from "./paint.js";
import {
  type Entry,
  type Outline,
  outlineOf,
  type ShownAction,
  type UncheckedGroup,
} from "./plan-outline.js";
import type { DiffLine } from "./yaml-diff.js";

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

  // Room goes first to what is changing, and then to how.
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
