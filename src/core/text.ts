import { distance } from "fastest-levenshtein";

/** Shows control characters as escapes, so that users' text cannot drive a terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** The candidates that `word` may be a misspelling of, nearest first. */
export function nearSpellings(word: string, candidates: Iterable<string>): string[] {
  const tolerance = Math.max(1, Math.min(3, Math.floor(word.length / 3)));
  return [...new Set(candidates)]
    .map((text) => ({ text, edits: distance(word.toLowerCase(), text.toLowerCase()) }))
    .filter(({ text, edits }) => text !== word && edits <= tolerance)
    .sort((a, b) => a.edits - b.edits)
    .map(({ text }) => text);
}

/** "1 object", "2 objects". */
export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? "" : "s"}`;
}

const MOST_LISTED = 20;

/** Lines for an error message, cut short so that a thousand failures stay readable. */
export function bulletList(items: readonly string[]): string {
  const lines = items.slice(0, MOST_LISTED).map((item) => item.replaceAll("\n", "\n    "));
  if (items.length > MOST_LISTED) lines.push(`and ${items.length - MOST_LISTED} more`);
  return lines.map((line) => `  - ${line}`).join("\n");
}

/** Cuts text that is longer than `length`, and says so. */
export function clip(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, Math.max(0, length - 1)).replace(/[\ud800-\udbff]$/, "")}…`;
}
