import { decodeText, encodeText, isAscii, replaceEach, splitRunes } from "../bytes.js";
import { formatValue } from "../format.js";
import { func, TemplateError, type FunctionTable } from "../function.js";
import { goQuote } from "../go-quote.js";
import { checkBytes, checkItems, type Budget } from "../limits.js";
import { Bytes, stringList, withType, type Dict, type List } from "../value.js";
import { textsOf, toText, toTexts } from "./conversions.js";

/** The UTF-8 of one Unicode space. */
const SPACE = String.raw`[\t-\r ]|\xc2[\x85\xa0]|\xe1\x9a\x80|\xe2\x80[\x80-\x8a\xa8\xa9\xaf]|\xe2\x81\x9f|\xe3\x80\x80`;
const SPACE_AHEAD = new RegExp(SPACE, "y");
const SPACE_BEHIND = new RegExp(`(?<=(${SPACE}))`, "y");

function trimSpace(text: string, budget: Budget): string {
  let start = 0;
  let end = text.length;
  for (SPACE_AHEAD.lastIndex = 0; SPACE_AHEAD.test(text);) start = SPACE_AHEAD.lastIndex;
  while (end > start) {
    SPACE_BEHIND.lastIndex = end;
    const space = SPACE_BEHIND.exec(text)?.[1];
    if (space === undefined) break;
    end -= space.length;
  }
  budget.spend(text.length - (end - start));
  return text.slice(start, end);
}

const trimAll = func(["string", "string"], (characters, text, budget) => {
  budget.spendOnPieces(characters.length + text.length);
  const unwanted = new Set(decodeText(characters));
  const isKept = (rune: string): boolean => !unwanted.has(decodeText(rune));
  const runes = splitRunes(text);
  return runes.slice(runes.findIndex(isKept), runes.findLastIndex(isKept) + 1).join("");
});

/** V8's search for a longer part can take time in proportion to the product of the two lengths. */
const LONGEST_QUICK_SEARCH = 250;

function indexOf(part: string, text: string, from: number, budget: Budget): number {
  if (part.length <= LONGEST_QUICK_SEARCH) return text.indexOf(part, from);
  const head = part.slice(0, LONGEST_QUICK_SEARCH);
  let at = text.indexOf(head, from);
  for (; at !== -1 && !text.startsWith(part, at); at = text.indexOf(head, at + 1)) {
    budget.spendBytes(part.length);
  }
  return at;
}

/** What lies around each `separator`, which must not be empty. */
function* piecesOf(separator: string, text: string, budget: Budget): Generator<string> {
  let start = 0;
  for (let end; (end = indexOf(separator, text, start, budget)) !== -1;) {
    budget.spend(1);
    yield text.slice(start, end);
    start = end + separator.length;
  }
  yield text.slice(start);
}

/** An empty separator splits into characters. */
function split(separator: string, text: string, budget: Budget): string[] {
  if (separator === "") {
    checkItems(text.length);
    budget.spend(text.length);
    return splitRunes(text);
  }
  const pieces: string[] = [];
  for (const piece of piecesOf(separator, text, budget)) checkItems(pieces.push(piece));
  return pieces;
}

function join(separator: string, pieces: readonly string[]): string {
  checkBytes(
    pieces.reduce((sum, piece) => sum + piece.length + separator.length, -separator.length),
  );
  return pieces.join(separator);
}

function numbered(pieces: readonly string[]): Dict {
  const dict = new Map(pieces.map((piece, index) => [`_${index}`, piece]));
  return withType<Dict>(dict, { name: "map[string]string", element: "string" });
}

function replace(old: string, replacement: string, text: string, budget: Budget): string {
  const pieces =
    old === "" ? ["", ...split("", text, budget), ""] : [...piecesOf(old, text, budget)];
  return join(replacement, pieces);
}

function repeat(times: number, text: string): string {
  if (times < 0) throw new TemplateError("the count is negative");
  checkBytes(times * text.length);
  return text && text.repeat(times);
}

function indent(width: number, text: string, budget: Budget): string {
  const padding = repeat(width, " ");
  return padding + replace("\n", `\n${padding}`, text, budget);
}

function substring(start: number, end: number, text: string): string {
  const from = Math.max(start, 0);
  const to = start >= 0 && (end < 0 || end > text.length) ? text.length : end;
  if (from > to || to > text.length) throw new TemplateError("slice bounds out of range");
  return text.slice(from, to);
}

function abbreviate(width: number, text: string): string {
  return width < 4 || text.length <= width ? text : `${text.slice(0, width - 3)}...`;
}

function abbreviateBoth(offset: number, width: number, text: string): string {
  if (width < (offset > 0 ? 7 : 4) || text.length <= width) return text;
  const start = Math.min(offset, text.length - (width - 3));
  return start <= 4 ? abbreviate(width, text) : `...${abbreviate(width - 3, text.slice(start))}`;
}

/** Breaks at the last space that fits. A longer word is cut if `cutWords`, and else kept whole. */
function wrapLines(text: string, wantedWidth: number, cutWords: boolean): string[] {
  const width = Math.max(1, wantedWidth);
  const lines: string[] = [];
  let rest = text;
  while (rest.length > width) {
    if (rest.startsWith(" ")) {
      rest = rest.slice(1);
      continue;
    }
    const fitting = rest.slice(0, width + 1).lastIndexOf(" ");
    const space = fitting === -1 && !cutWords ? rest.indexOf(" ") : fitting;
    if (space === -1 && !cutWords) break;
    checkItems(lines.push(rest.slice(0, space === -1 ? width : space)));
    rest = rest.slice(space === -1 ? width : space + 1);
  }
  return [...lines, rest];
}

/** `nospace` and `initials` take each byte for a Latin-1 character, and so garble other text. */
const LATIN1_SPACES = /[\t-\r \x85\xa0]+/g;
const LATIN1_WORD = /[^\t-\r \x85\xa0]+/g;

function quote(text: string, budget: Budget): string {
  if (!isAscii(text)) budget.spend(text.length);
  return goQuote(text);
}

export const stringFunctions: FunctionTable = {
  hello: func([], () => "Hello!"),
  trim: func(["string"], trimSpace),
  trimAll,
  trimall: trimAll,
  trimPrefix: func(["string", "string"], (prefix, text) =>
    text.startsWith(prefix) ? text.slice(prefix.length) : text,
  ),
  trimSuffix: func(["string", "string"], (suffix, text) =>
    text.endsWith(suffix) ? text.slice(0, text.length - suffix.length) : text,
  ),
  contains: func(
    ["string", "string"],
    (part, text, budget) => indexOf(part, text, 0, budget) !== -1,
  ),
  hasPrefix: func(["string", "string"], (prefix, text) => text.startsWith(prefix)),
  hasSuffix: func(["string", "string"], (suffix, text) => text.endsWith(suffix)),
  trunc: func(["int", "string"], (length, text) =>
    length < 0 ? text.slice(length) : text.slice(0, length),
  ),
  substr: func(["int", "int", "string"], substring),
  abbrev: func(["int", "string"], abbreviate),
  abbrevboth: func(["int", "int", "string"], abbreviateBoth),
  repeat: func(["int", "string"], repeat),
  replace: func(["string", "string", "string"], replace),
  indent: func(["int", "string"], indent),
  nindent: func(["int", "string"], (width, text, budget) => `\n${indent(width, text, budget)}`),
  wrap: func(["int", "string"], (width, text, budget) => {
    budget.spend(text.length);
    return join("\n", wrapLines(text, width, false));
  }),
  wrapWith: func(["int", "string", "string"], (width, separator, text, budget) => {
    budget.spend(text.length);
    return join(separator || "\n", wrapLines(text, width, true));
  }),
  nospace: func(["string"], (text, budget) => {
    budget.spendBytes(8 * text.length);
    const kept = replaceEach(text, LATIN1_SPACES, () => "");
    return kept === text ? text : encodeText(kept);
  }),
  initials: func(["string"], (text, budget) => {
    budget.spendOnPieces(Math.floor(text.length / 4));
    return encodeText((text.match(LATIN1_WORD) ?? []).map((word) => word.charAt(0)).join(""));
  }),
  plural: func(["string", "string", "int"], (one, many, amount) => (amount === 1 ? one : many)),
  quote: func(["...any"], (values, budget) =>
    textsOf(values, (value) => quote(toText(value, budget), budget)).join(" "),
  ),
  squote: func(["...any"], (values, budget) =>
    printed(values, budget)
      .map((text) => `'${text}'`)
      .join(" "),
  ),
  cat: func(["...any"], (values, budget) => printed(values, budget).join(" ")),
  join: func(["string", "any"], (separator, list, budget) =>
    join(separator, toTexts(list, budget)),
  ),
  splitList: func(["string", "string"], (separator, text, budget) =>
    stringList(split(separator, text, budget)),
  ),
  split: func(["string", "string"], (separator, text, budget) =>
    numbered(split(separator, text, budget)),
  ),
  splitn: func(["string", "int", "string"], (separator, most, text, budget) => {
    const pieces = most === 0 ? [] : split(separator, text, budget);
    if (most > 0 && pieces.length > most) pieces.push(pieces.splice(most - 1).join(separator));
    return numbered(pieces);
  }),
};

/** Unlike `toText`, this shows a `[]byte` as numbers. */
function printed(values: List, budget: Budget): string[] {
  return textsOf(values, (value) =>
    toText(value instanceof Bytes ? formatValue(value) : value, budget),
  );
}
