import { isDeepStrictEqual } from "node:util";
import { isRecord } from "../../../core/internal.js";

/** One value as it is rendered with each set of stand-ins. Where the two differ, it is generated. */
export type Pattern<T = unknown> = readonly [T, T];

/** A word takes in all of base64, whose length and padding vary with what is generated. */
const WORDS_AND_GAPS = /[\w+/=]+|[^\w+/=]/g;
const WORD = /^[\w+/=]/;
const SHORTEST_STEM = 6;

export function isGenerated([first, second]: Pattern): boolean {
  return !isDeepStrictEqual(first, second);
}

/** Whether the chart could have rendered this value. */
export function fits(value: unknown, pattern: Pattern): boolean {
  const [first, second] = pattern;
  if (!isGenerated(pattern)) return isDeepStrictEqual(value, first);
  if (isRecord(first) && isRecord(second)) {
    if (!isRecord(value)) return false;
    const fixed = fixedKeys(first, second);
    const mostKeys = Math.max(Object.keys(first).length, Object.keys(second).length);
    return (
      Object.keys(value).length <= mostKeys &&
      fixed.every((key) => Object.hasOwn(value, key) && fits(value[key], [first[key], second[key]]))
    );
  }
  if (Array.isArray(first) && Array.isArray(second) && first.length === second.length) {
    if (!Array.isArray(value) || value.length !== first.length) return false;
    return value.every((item, index) => fits(item, [first[index], second[index]]));
  }
  // Unquoted, generated text may be read as a number or a boolean.
  const areTexts =
    typeof value === "string" && typeof first === "string" && typeof second === "string";
  return !areTexts || fitsText(value, [first, second]);
}

/** The keys that are not themselves generated. */
export function fixedKeys(first: object, second: object): string[] {
  return Object.keys(first).filter((key) => Object.hasOwn(second, key));
}

/** One text may hold a generated password beside a host that was looked up, and in base64. */
function fitsText(text: string, pattern: Pattern<string>): boolean {
  const [first, second] = pattern.map(decodedText);
  if (first && second && isBase64(text)) {
    return fitsText(Buffer.from(text, "base64").toString(), [first, second]);
  }
  const [start = "", ...middle] = fixedParts(pattern);
  const end = middle.pop() ?? "";
  if (!text.startsWith(start) || !text.endsWith(end)) return false;
  let at = start.length;
  for (const part of middle) {
    const found = text.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return at <= text.length - end.length;
}

/** The text before, between and after the generated words. */
function fixedParts([first, second]: Pattern<string>): string[] {
  const a: string[] = first.match(WORDS_AND_GAPS) ?? [];
  const b: string[] = second.match(WORDS_AND_GAPS) ?? [];
  if (a.length !== b.length) {
    const start = sharedStart(a, b);
    const [restA, restB] = [a.slice(start.length).reverse(), b.slice(start.length).reverse()];
    return [start.join(""), sharedStart(restA, restB).reverse().join("")];
  }
  const parts: string[][] = [[]];
  a.forEach((token, index) => {
    const other = b[index] ?? "";
    parts.at(-1)?.push(token === other ? token : stemOf(token, other));
    if (token !== other) parts.push([]);
  });
  // Punctuation between generated words, as in a time, may be generated itself.
  const isFixed = (tokens: readonly string[], index: number): boolean =>
    index === 0 || index === parts.length - 1 || tokens.some((token) => WORD.test(token));
  return parts.filter(isFixed).map((tokens) => tokens.join(""));
}

/** The fixed start of a generated word, such as a path before a token. */
function stemOf(first: string, second: string): string {
  const shared = sharedStart(first.split(""), second.split("")).join("");
  // A few characters, or digits, may agree by chance. In base64 the last one is partly generated.
  return shared.length >= SHORTEST_STEM && /\D/.test(shared) ? shared.slice(0, -1) : "";
}

function sharedStart(a: readonly string[], b: readonly string[]): string[] {
  const end = a.findIndex((token, index) => token !== b[index]);
  return a.slice(0, end < 0 ? a.length : end);
}

function isBase64(text: string): boolean {
  return Buffer.from(text, "base64").toString("base64") === text;
}

/** Undefined unless it is the base64 of readable text. */
export function decodedText(base64: string): string | undefined {
  const text = isBase64(base64) ? Buffer.from(base64, "base64").toString() : "";
  return /^[^\p{Cc}\ufffd]+$/u.test(text.replace(/[\t\n\r]/g, " ")) ? text : undefined;
}
