import { endOfBrackets } from "./syntax.js";

/** The line break before a `---` line, or before the directives that belong to it. */
const BEFORE_MARKER = /\n(?=(?:%.*\n){0,8}---(?:[ \t\n]|$))/g;
const JSON_OBJECT_START = /\s*\{(?=\s*")/y;

/** Cuts a stream into pieces that parse alone, so that a fault in one hides none in the next. */
export function splitStream(text: string): string[] {
  return splitAtMarkers(text, 0).flatMap(splitJsonObjects);
}

/** YAML allows a marker at the start of a line nowhere else, not even in a block or in quotes. */
export function splitAtMarkers(text: string, leastLength: number): string[] {
  const pieces: string[] = [];
  let start = 0;
  BEFORE_MARKER.lastIndex = leastLength;
  while (BEFORE_MARKER.test(text)) {
    const end = BEFORE_MARKER.lastIndex;
    const followsDirective = text[text.lastIndexOf("\n", end - 2) + 1] === "%";
    if (followsDirective) continue;
    pieces.push(text.slice(start, end));
    start = end;
    BEFORE_MARKER.lastIndex += leastLength;
  }
  return [...pieces, text.slice(start)];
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
