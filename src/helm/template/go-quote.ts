import { isUtf8 } from "node:buffer";
import { codePointOf, decodeText, encodeRune, replaceEach, splitRunes, toBuffer } from "./bytes.js";

const PRINTABLE = /^[\p{L}\p{M}\p{N}\p{P}\p{S} ]$/u;
const NEEDS_NO_ESCAPE = /^[ !#-[\]-~]*$/;

/** The control characters that Go writes as a backslash and a letter. */
export const LETTER_ESCAPES: ReadonlyMap<string, string> = new Map(
  Object.entries({ a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" }),
);
const ESCAPE_LETTERS = new Map(Array.from(LETTER_ESCAPES, ([letter, byte]) => [byte, letter]));

/** Whether Go shows this piece from `splitRunes` as itself. */
export function isPrintable(rune: string): boolean {
  return PRINTABLE.test(decodeText(rune));
}

/** A Go string literal, as `%q` writes it, or with `asciiOnly` as `%+q` does. */
export function goQuote(bytes: string, asciiOnly = false): string {
  if (NEEDS_NO_ESCAPE.test(bytes)) return `"${bytes}"`;
  const escaped = replaceEach(bytes, /[^ !#-[\]-~]+/g, (run) =>
    splitRunes(run)
      .map((rune) => escapeRune(rune, '"', asciiOnly))
      .join(""),
  );
  return `"${escaped}"`;
}

/** A Go character literal. */
export function goQuoteRune(codePoint: number, asciiOnly: boolean): string {
  return `'${escapeRune(encodeRune(codePoint), "'", asciiOnly)}'`;
}

export function canBackquote(bytes: string): boolean {
  return !/[^\t -~\x80-\xff]|`|\xef\xbb\xbf/.test(bytes) && isUtf8(toBuffer(bytes));
}

function escapeRune(rune: string, quote: string, asciiOnly: boolean): string {
  if (rune === quote || rune === "\\") return `\\${rune}`;
  if (rune.length === 1) {
    if (rune >= " " && rune <= "~") return rune;
    return `\\${ESCAPE_LETTERS.get(rune) ?? `x${hex(rune.charCodeAt(0), 2)}`}`;
  }
  if (!asciiOnly && isPrintable(rune)) return rune;
  const codePoint = codePointOf(rune);
  return codePoint > 0xffff ? `\\U${hex(codePoint, 8)}` : `\\u${hex(codePoint, 4)}`;
}

export function hex(value: number, digits: number): string {
  return value.toString(16).padStart(digits, "0");
}

export function percentEncode(byte: string): string {
  return `%${hex(byte.charCodeAt(0), 2).toUpperCase()}`;
}
