// This entry loads in a fifth of the time that the whole package takes.
import { diffArrays } from "diff/lib/diff/array.js";
import { dump } from "js-yaml/browser";
import { type Json, printable } from "../../core/internal.js";

/** One line of a diff. A `note` is ours, and stands for lines that are left out. */
export interface DiffLine {
  readonly type: "same" | "added" | "removed" | "note";
  readonly text: string;
}

/** The search takes time in proportion to the square of this. */
const MAX_EDITS = 3000;
/** With `name` first, the line that opens a list item says which item it is. */
const FIRST_KEYS = ["apiVersion", "kind", "name", "namespace", "metadata"];

export function yamlLines(value: Json): string[] {
  const text = dump(forReading(value), { lineWidth: -1, noRefs: true });
  return text.replace(/\n$/, "").split("\n").map(printable);
}

function forReading(value: Json): Json {
  if (typeof value === "string") {
    return value.includes("\n") ? value.split("\n").map(spellOut).join("\n") : value;
  }
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(forReading);
  const rank = (key: string): number => FIRST_KEYS.indexOf(key) + 1 || Infinity;
  return Object.fromEntries(
    Object.entries(value)
      .sort(([a], [b]) => rank(a) - rank(b) || (a < b ? -1 : 1))
      .map(([key, child]) => [key, forReading(child)]),
  );
}

/** YAML would quote a whole file on one line for the sake of a tab, CR or other unseen character. */
function spellOut(line: string): string {
  return printable(line.replaceAll("\t", "⇥ ")).replace(
    /[\u00a0\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** The changed lines, with `context` lines around them and the keys that they are nested in. */
export function diffYaml(before: Json, after: Json, context: number): DiffLine[] {
  const lines = diffLines(yamlLines(before), yamlLines(after));
  const near = nearChanges(lines, context);
  const parents = parentsOfChanges(lines);
  const shown: DiffLine[] = [];
  let previous = -1;
  for (const [index, line] of lines.entries()) {
    if (!near[index] && !parents.has(index)) continue;
    // Skipped lines before a parent key need no marker.
    if (previous >= 0 && index > previous + 1 && !parents.has(index)) {
      shown.push({ type: "note", text: `${" ".repeat(indentOf(line.text))}…` });
    }
    shown.push(line);
    previous = index;
  }
  return shown;
}

function diffLines(before: string[], after: string[]): DiffLine[] {
  const parts = diffArrays(before, after, { maxEditLength: MAX_EDITS });
  if (!parts) return replaceMiddle(before, after);
  return parts.flatMap(({ value, added, removed }) =>
    marked(added ? "added" : removed ? "removed" : "same", value),
  );
}

/** A correct diff, though not the shortest, for inputs that differ too much to search. */
function replaceMiddle(before: string[], after: string[]): DiffLine[] {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return [
    ...marked("same", before.slice(0, head)),
    ...marked("removed", before.slice(head, before.length - tail)),
    ...marked("added", after.slice(head, after.length - tail)),
    ...marked("same", after.slice(after.length - tail)),
  ];
}

export function marked(type: DiffLine["type"], texts: readonly string[]): DiffLine[] {
  return texts.map((text) => ({ type, text }));
}

function nearChanges(lines: readonly DiffLine[], context: number): boolean[] {
  const near = new Array<boolean>(lines.length).fill(false);
  let filledTo = 0;
  for (const [index, { type }] of lines.entries()) {
    if (type === "same") continue;
    const end = index + context + 1;
    near.fill(true, Math.max(filledTo, index - context), end);
    filledTo = end;
  }
  return near;
}

function parentsOfChanges(lines: readonly DiffLine[]): Set<number> {
  const parents = new Set<number>();
  const open: { index: number; indent: number }[] = [];
  for (const [index, { type, text }] of lines.entries()) {
    if (text.trim() !== "") {
      const indent = indentOf(text);
      while ((open.at(-1)?.indent ?? -1) >= indent) open.pop();
      open.push({ index, indent });
    }
    if (type !== "same") for (const parent of open) parents.add(parent.index);
  }
  return parents;
}

function indentOf(line: string): number {
  return line.search(/[^ ]|$/);
}
