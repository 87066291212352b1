// Measures for limits on memory. A value can be three bytes of text and twenty times that parsed.
const [QUOTE, BACKSLASH, COMMA, BRACE, BRACKET] = Buffer.from('"\\,{[');

const WIDE_CHARACTER = /[\u0100-\uffff]/;

/** The bytes that V8 needs for a string. One character outside Latin-1 doubles them. */
export function sizeOfText(text: string): number {
  return text.length * (WIDE_CHARACTER.test(text) ? 2 : 1);
}

/** The maps, lists and scalars in parsed data. */
export function countValues(data: unknown): number {
  if (typeof data !== "object" || data === null) return 1;
  let count = 1;
  for (const child of Object.values(data)) count += countValues(child);
  return count;
}

/** The characters in the strings of parsed data. */
export function countCharacters(data: unknown): number {
  if (typeof data === "string") return data.length;
  if (typeof data !== "object" || data === null) return 0;
  return Object.values(data).reduce<number>((sum, child) => sum + countCharacters(child), 0);
}

/** The values in JSON that is yet to be parsed. An empty list or map counts twice. */
export function countJsonValues(json: Buffer): number {
  let count = 1;
  let isInString = false;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) isInString = !isInString;
    else if (byte === BACKSLASH) at++;
    else if (!isInString && (byte === COMMA || byte === BRACE || byte === BRACKET)) count++;
  }
  return count;
}
