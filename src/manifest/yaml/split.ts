import { endOfBrackets } from "./syntax.js";

/** The line break before a `---` line, or before the directives that belong to it. */
const BEFORE_MARKER = /\n(?=(?:%.*\n){0,8}---(?:[ \t\n]|$))/g;
const JSON_OBJECT_START = /\s*\{(?=\s*")/y;

/**
 * Cuts a stream into pieces that parse alone, so that a fault in one hides none in the next.
 * YAML allows a marker at the start of a line nowhere else, not even in a block or in quotes.
 */
export function splitStream(text: string): string[] {
  const pieces: string[] = [];
  let start = 0;
  for (const { index } of text.matchAll(BEFORE_MARKER)) {
    const followsDirective = text[text.lastIndexOf("\n", index - 1) + 1] === "%";
    if (followsDirective) continue;
    pieces.push(text.slice(start, index + 1));
    start = index + 1;
  }
  pieces.push(text.slice(start));
  return pieces.flatMap(splitJsonObjects);
}

/** kubectl reads JSON objects that follow each other with no marker, as `jq` prints them. */
function splitJsonObjects(text: string): string[] {
  const pieces: string[] = [];
  let start = 0;
  for (let inside = insideObject(text, 0); inside !== undefined;) {
    const end = endOfBrackets(text, inside);
    if (end === undefined) break;
    inside = insideObject(text, end);
    if (inside === undefined) break;
    pieces.push(text.slice(start, end));
    start = end;
  }
  return [...pieces, text.slice(start)];
}

/** The offset after the brace, if a JSON object starts at `offset`. */
function insideObject(text: string, offset: number): number | undefined {
  JSON_OBJECT_START.lastIndex = offset;
  return JSON_OBJECT_START.test(text) ? JSON_OBJECT_START.lastIndex : undefined;
}
