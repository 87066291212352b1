import { decodeText, encodeText, isAscii } from "../bytes.js";
import { func, type FunctionTable, type TemplateFunction } from "../function.js";

/** Go maps each character to exactly one, whatever surrounds it: `ß` has no upper case. */
function eachCharacter(text: string, convert: (text: string) => string): string {
  if (isAscii(text)) return convert(text);
  return text.replace(/[^]/gu, (character) => {
    const converted = convert(character);
    return converted.length === character.length ? converted : character;
  });
}

function upper(text: string): string {
  return eachCharacter(text, (part) => part.toUpperCase());
}

function lower(text: string): string {
  return eachCharacter(text.replaceAll("İ", "i"), (part) => part.toLowerCase());
}

function onText(convert: (text: string) => string): TemplateFunction {
  return func(["string"], (bytes, budget) => {
    budget.spendOnPieces(bytes.length);
    return encodeText(convert(decodeText(bytes)));
  });
}

const CONNECTOR = String.raw`[\-_\p{White_Space}]`;
/** A letter that is not a capital, nor a Chinese character. */
const SMALL = String.raw`(?:(?![\p{Lu}\u3400-\u4d85\u4e00-\u9fcc\u{20000}-\u{2b81d}])\p{L})`;
const WORD = new RegExp(
  [
    `(?<connectors>${CONNECTOR}+)`,
    String.raw`(?<punctuation>\p{P}+)`,
    String.raw`\p{Lu}${SMALL}+|\p{Lu}+?(?=\p{Lu}${SMALL})|\p{Lu}+|${SMALL}+`,
    String.raw`\p{N}+${SMALL}(?:${SMALL}|\p{N})*`,
    String.raw`(?<number>\p{N}+)`,
    String.raw`(?:(?!${CONNECTOR}|${SMALL}|[\p{Lu}\p{N}\p{P}])[^])+`,
  ].join("|"),
  "gu",
);

/** `HTTPServer2xx` is http, server and 2xx, while a bare number stays with its word: `ipv4`. */
function joinWords(text: string, connector: string): string {
  let result = "";
  let afterWord = false;
  for (const { 0: word, groups = {} } of text.matchAll(WORD)) {
    const isWord = groups.connectors === undefined && groups.punctuation === undefined;
    if (afterWord && isWord && groups.number === undefined) result += connector;
    result += groups.connectors ? connector.repeat(word.length) : word.replace(/\p{Lu}+/u, lower);
    afterWord = isWord;
  }
  return result;
}

function pascalCase(text: string): string {
  const start = text.search(/[^-_\p{White_Space}]/u);
  // Helm doubles the last character of a text that has no word.
  if (start === -1) return text + text.slice(-1);
  const words = text.slice(start).split(/[-_\p{White_Space}](?=[^-_\p{White_Space}])/u);
  const capitalised = words.map((word) => word.replace(/^\p{Lu}+/u, lower).replace(/^[^]/u, upper));
  return text.slice(0, start) + capitalised.join("");
}

/** A word starts after a space, or after ASCII that is not a letter, a digit or `_`. */
const TITLE_START = /(?<=^|\p{White_Space}|(?=\p{ASCII})\W)\p{L}/gu;

export const letterCaseFunctions: FunctionTable = {
  upper: onText(upper),
  lower: onText(lower),
  title: onText((text) => text.replace(TITLE_START, upper)),
  untitle: onText((text) => text.replace(/(?<!\P{White_Space})\p{L}/gu, lower)),
  swapcase: onText((text) =>
    text.replace(/(\p{Ll}+)|[\p{Lu}\p{Lt}]+/gu, (run, small) => (small ? upper(run) : lower(run))),
  ),
  snakecase: onText((text) => joinWords(text, "_")),
  kebabcase: onText((text) => joinWords(text, "-")),
  camelcase: onText(pascalCase),
};
