/**
 * A Go string is a run of bytes that need not be UTF-8. Inside the engine, every string (map keys
 * and template source too) is a *byte string*: one character from U+0000 to U+00FF for each byte.
 * So `length`, `slice` and `<` mean what they do in Go, binary data survives, and ASCII is itself.
 * For Node's APIs the encoding is `latin1`. Error messages are ordinary text.
 *
 * Beware of `trim`, `toUpperCase` and `\s`, which take some bytes above 0x7f for characters.
 */

import { checkBytes } from "./limits.js";

const NOT_ASCII = /[^\0-\x7f]/;

export function isAscii(text: string): boolean {
  return !NOT_ASCII.test(text);
}

export function isDigit(character: string | undefined): boolean {
  return character !== undefined && character >= "0" && character <= "9";
}

/** Ordinary text to a byte string. */
export function encodeText(text: string): string {
  return isAscii(text) ? text : Buffer.from(text).toString("latin1");
}

/** A byte string to ordinary text. What is not UTF-8 becomes U+FFFD. */
export function decodeText(bytes: string): string {
  return isAscii(bytes) ? bytes : toBuffer(bytes).toString();
}

export function toBuffer(bytes: string): Buffer {
  return Buffer.from(bytes, "latin1");
}

const RUNE =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2}|[^]/g;

/** Splits as Go's `range` does: a byte string for each character, and one for each stray byte. */
export function splitRunes(bytes: string): string[] {
  return bytes.match(RUNE) ?? [];
}

/** The code point of one piece from `splitRunes`: U+FFFD for a stray byte. */
export function codePointOf(rune: string): number {
  return decodeText(rune).codePointAt(0) ?? 0xfffd;
}

/** The UTF-8 of a code point, or of U+FFFD if there is no such character. */
export function encodeRune(codePoint: number): string {
  return encodeText(
    String.fromCodePoint(codePoint >= 0 && codePoint <= 0x10ffff ? codePoint : 0xfffd),
  );
}

const PORTION_LENGTH = 2 ** 16;
/** Never ends inside a character, whether of a byte string or of ordinary text. */
const PORTION = new RegExp(`[^]{1,${PORTION_LENGTH}}[\\x80-\\xbf\\udc00-\\udfff]{0,3}`, "g");

/**
 * `replace`, for a pattern that judges each character by itself. A long text goes a portion at a
 * time, because V8 holds all the matches of one call at once, which can take gigabytes.
 */
export function replaceEach(
  text: string,
  pattern: RegExp,
  replacement: (match: string) => string,
): string {
  if (text.length <= PORTION_LENGTH) return text.replace(pattern, replacement);
  let length = 0;
  return text.replace(PORTION, (portion) => {
    const replaced = portion.replace(pattern, replacement);
    checkBytes((length += replaced.length));
    return replaced;
  });
}
