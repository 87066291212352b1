import { resolvePlainScalar } from "../../../../manifest/internal.js";
import { replaceEach } from "../../bytes.js";
import { hex } from "../../go-quote.js";
import { checkBytes } from "../../limits.js";
import { parseTime } from "../time/parse.js";
import { UTC } from "../time/zone.js";

/** Where a string is to be written. */
interface Place {
  /** The column of its first character. */
  readonly column: number;
  /** The indentation of any further lines. */
  readonly indent: number;
  /** A space past this column becomes a line break. */
  readonly width: number;
  readonly tabsInBlocks: boolean;
}

export const LINE_BREAK = /[\n\r\x85\u2028\u2029]/;
const SIMPLE_WORD = /^[A-Za-z/_][\w./-]*$/;
/** Characters that only double quotes can hold. Oddly, all past U+FFFF are among them. */
const UNPRINTABLE = /[^\n\t -~\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]| [\n\u2028\u2029]/;
const NOT_PLAIN = /^(?:---|\.\.\.|[ #,[\]{}&*!|>'"%@`]|[?-](?: |$))|:(?: |$)| #| $|[\u2028\u2029]/;
const SEXAGESIMAL = /^[+-]?\d[\d_]*(?::[0-5]?\d)+(?:\.[\d_]*)?$/;
const TIMESTAMP_LAYOUTS = [
  "2006-1-2",
  "2006-1-2T15:4:5Z07:00",
  "2006-1-2t15:4:5Z07:00",
  "2006-1-2 15:4:5",
];

/** Whether a reader would take the bare text for something other than a string. */
function wouldBeRetyped(text: string): boolean {
  return (
    resolvePlainScalar(text) !== text ||
    SEXAGESIMAL.test(text) ||
    (/^\d{4}-/.test(text) && TIMESTAMP_LAYOUTS.some((layout) => parseTime(layout, text, UTC)))
  );
}

/** Ordinary text as a YAML scalar, in the style that Helm picks for it. */
export function formatYamlString(text: string, place: Place): string {
  if (text.includes("\n")) {
    const fitsBlock =
      !UNPRINTABLE.test(text) &&
      !text.endsWith(" ") &&
      (place.tabsInBlocks || !text.includes("\t"));
    return fitsBlock ? block(text, place) : doubleQuoted(text, place);
  }
  if (wouldBeRetyped(text)) return doubleQuoted(text, place);
  if (SIMPLE_WORD.test(text)) return text;
  if (UNPRINTABLE.test(text) || /\t|[\u2028\u2029] /.test(text)) return doubleQuoted(text, place);
  return NOT_PLAIN.test(text) ? singleQuoted(text, place) : fold(text, place, LONE_SPACE);
}

const LINE_START = /(?<=[\n\u2028\u2029])(?=[^\n\u2028\u2029])/;

function indentLines(text: string, indent: number): string {
  const lines = text.split(LINE_START);
  checkBytes(text.length + (lines.length - 1) * indent);
  return lines.join(" ".repeat(indent));
}

function block(text: string, { indent }: Place): string {
  const indentHint = /^[ \n\u2028\u2029]/.test(text) ? "2" : "";
  const endsLine = (at: number): boolean => LINE_BREAK.test(text.at(at) ?? "\n");
  const chomping = endsLine(-1) ? (endsLine(-2) ? "+" : "") : "-";
  const lines = indentLines(`\n${text}`, indent);
  return `|${indentHint}${chomping}${lines}`;
}

function singleQuoted(text: string, place: Place): string {
  const doubled = replaceEach(text, /'/g, () => "''");
  const lines = indentLines(doubled, place.indent);
  return fold(`'${lines}'`, place, INNER_LONE_SPACE);
}

const ESCAPES = new Map(
  Array.from('\0\x07\b\t\n\v\f\r\x1b"\\\x85\xa0\u2028\u2029', (character, at) => [
    character,
    '0abtnvfre"\\N_LP'.charAt(at),
  ]),
);
const NEEDS_ESCAPE = /[^ !#-[\]-~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]/gu;

function escape(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  const [letter, width] = code > 0xffff ? ["U", 8] : code > 0xff ? ["u", 4] : ["x", 2];
  return `\\${ESCAPES.get(character) ?? letter + hex(code, width).toUpperCase()}`;
}

function doubleQuoted(text: string, place: Place): string {
  // Helm escapes every character of a string that starts with a byte order mark.
  const escaped = replaceEach(text, text.startsWith("\ufeff") ? /[^]/gu : NEEDS_ESCAPE, escape);
  return fold(`"${escaped}"`, place, INNER_FIRST_SPACE);
}

// The spaces at which each style may fold.
const LONE_SPACE = /(?<! ) (?! )/g;
const INNER_LONE_SPACE = /[\u2028\u2029]|(?<! |^'|[\u2028\u2029]) (?! |'$)/g;
const INNER_FIRST_SPACE = /(?<! |^") (?!"$)/g;

function fold(text: string, { column, indent, width }: Place, spaces: RegExp): string {
  if (column + text.length <= width) return text;
  let result = "";
  let copied = 0;
  /** The index that is, or would be, in the first column of the current line. */
  let origin = -column;
  for (const { 0: found, index } of text.matchAll(spaces)) {
    if (found !== " ") origin = index + 1;
    else if (index - origin > width) {
      // A reader drops spaces at the start of a line, unless the first is escaped.
      const lead = " ".repeat(indent) + (text[index + 1] === " " ? "\\" : "");
      result += `${text.slice(copied, index)}\n${lead}`;
      checkBytes(result.length);
      copied = index + 1;
      origin = copied - lead.length;
    }
  }
  return result + text.slice(copied);
}
