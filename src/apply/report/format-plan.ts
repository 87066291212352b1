import {
  boolean,
  didYouMean,
  KubewrightError,
  numberWhere,
  oneOf,
  parseOptions,
  type Table,
} from "../../core/internal.js";
import { fieldAt } from "../../manifest/internal.js";
import type { Plan } from "../plan.js";
import { checkPlan, checkPlanDepth } from "../plan-shape.js";
import { fit } from "./fit-plan.js";
import { type Paint, painter, type Style } from "./paint.js";
import {
  byPart,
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
  /**
   * The most characters to print. Creations are cut first, and deletions never, even if they alone
   * pass the limit. The default is 60,000 for Markdown, unless `context` is `Infinity`, and none
   * for text.
   */
  readonly maxLength?: number;
}

const FORMAT_PLAN_OPTIONS: Table<FormatPlanOptions> = {
  format: oneOf(["text", "markdown"]),
  color: boolean,
  context: numberWhere(
    (lines) => lines === Infinity || (Number.isInteger(lines) && lines >= 0),
    "a whole number, 0 or more",
  ),
  maxLength: numberWhere((length) => length > 0, "above 0"),
};

/** GitHub refuses a comment of more than 65,536 characters. This leaves room for a preface. */
const LONGEST_COMMENT = 60_000;

const HINTS = {
  limit: didYouMean("maxLength"),
  maxSize: didYouMean("maxLength"),
  maxBytes: didYouMean("maxLength"),
  markdown: 'Pass format: "markdown".',
  sensitiveFields: "Pass sensitiveFields to the call that makes the plan.",
};

/**
 * A plan for people to review: a summary, then a YAML diff of each object, deletions first. A
 * stack's plan shows the order of its parts, and then each part in turn.
 */
export function formatPlan(plan: Plan, options?: FormatPlanOptions): string {
  const parsed = parseOptions("formatPlan", options, FORMAT_PLAN_OPTIONS, { hints: HINTS });
  const { format = "text", color = false, context = 3 } = parsed;
  if (!["changes", "unchecked"].every((key) => Array.isArray(fieldAt(plan, [key])))) {
    throw new KubewrightError(
      "INVALID_OPTION",
      "formatPlan takes the plan that `await plan()` gives.",
    );
  }
  checkPlanDepth(plan, "plan");
  checkPlan(plan, "plan");
  const isComment = format === "markdown" && context !== Infinity;
  const { maxLength = isComment ? LONGEST_COMMENT : Infinity } = parsed;
  const print = (outline: Outline): string =>
    format === "text" ? asText(outline, painter(color)) : asMarkdown(outline);
  return fit(outlineOf(plan, context), maxLength, print);
}

const PARTS = "Parts, in order";
const SHORTENED = "The diff is too long to show here.";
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
  const { summary, parts, warnings, unknownKinds, unchecked, omissions } = outline;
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
  const order = parts.flatMap(({ name, summary, edges }, index) => [
    `${index + 1}. ${paint("bold", name)}: ${summary}`,
    ...edges.map((edge) => `     ${paint("dim", edge)}`),
  ]);
  return [
    paint("bold", summary),
    order.length > 0 && [`${PARTS}:`, ...order].join("\n  "),
    warnings.length > 0 && [paint("yellow", `! ${WARNINGS}:`), ...warnings].join("\n  "),
    section(paint("red", `! ${UNKNOWN_KINDS}:`), unknownKinds),
    ...byPart(outline).flatMap(([part, entries]) => [
      part !== undefined && paint("bold", `── Part ${part} ──`),
      entriesAsText(entries, paint),
    ]),
    section(paint("yellow", `${UNCHECKED}:`), unchecked),
    omissions,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function entriesAsText(entries: readonly Entry[], paint: Paint): string {
  const blocks = entries.map(({ action, name, note, lines, isShortened }, index) => {
    const [sign, style] = ACTIONS[action];
    const heading = `${paint(style, `${sign} ${action}`)} ${paint("bold", name)}`;
    const body = lines.map((line) => {
      const lineStyle = LINE_STYLES[line.type];
      return `\n    ${lineStyle ? paint(lineStyle, signed(line)) : signed(line)}`;
    });
    if (isShortened && action !== "create") body.push(`\n      ${paint("dim", SHORTENED)}`);
    // Bare headings of one action stay together, as a list.
    const previous = entries[index - 1];
    const isListed = previous?.action === action && previous.lines.length + lines.length === 0;
    const gap = previous && !isListed ? "\n" : "";
    return `${gap}${heading}${note ? ` (${note})` : ""}${body.join("")}`;
  });
  return blocks.join("\n");
}

/** All text from a plan goes in code spans and fences, where nothing is markup or a mention. */
function asMarkdown(outline: Outline): string {
  const list = (groups: readonly UncheckedGroup[]): string[] =>
    groups.map(({ reason, names }) => `- ${code(reason)}: ${names.map(code).join(", ")}`);
  const { summary, parts, warnings, unknownKinds, unchecked, omissions } = outline;
  const order = parts.flatMap(({ name, summary, edges }, index) => {
    const marker = `${index + 1}. `;
    const indent = " ".repeat(marker.length);
    return [`${marker}${code(name)}: ${summary}`, ...edges.map((e) => `${indent}- ${code(e)}`)];
  });
  return [
    `**${summary}**`,
    order.length > 0 && [`**${PARTS}**\n`, ...order].join("\n"),
    alertOf(
      WARNINGS,
      warnings.map((text) => `- ${code(text)}`),
    ),
    alertOf(UNKNOWN_KINDS, list(unknownKinds)),
    ...byPart(outline).flatMap(([part, entries]) => [
      part !== undefined && `### Part ${code(part)}`,
      ...entries.flatMap((entry) => [headingOf(entry), diffOf(entry)]),
    ]),
    unchecked.length > 0 && [`**${UNCHECKED}**\n`, ...list(unchecked)].join("\n"),
    omissions && `_${omissions}_`,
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

function diffOf({ action, lines, isShortened }: Entry): string {
  if (lines.length === 0) return isShortened && action !== "create" ? `_${SHORTENED}_` : "";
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
