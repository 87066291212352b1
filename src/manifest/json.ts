/** 2^53 has 16 digits. The first test is the faster; the second rules out digests and IDs. */
const LONG_DIGITS = /\d{16}/;
const LONG_NUMBER = /(?:^|[\s:,[])-?\d{16}/;
/** Lazy, since a greedy loop over a few million escapes overflows the stack. */
const STRING_OR_NUMBER = /"[^]*?(?:(?<!\\)(?:\\\\)*"|$)|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /^-?[1-9]\d{15,}$/;
/** The server reads an apply body as YAML, which refuses these or takes them for line breaks. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** `JSON.parse`, except that an int64 past 2^53 is a `bigint` and errors never quote the text. */
export function parseJson(text: string): unknown {
  try {
    return LONG_DIGITS.test(text) && LONG_NUMBER.test(text) ? parseExactly(text) : JSON.parse(text);
  } catch {
    throw new SyntaxError("The text is not valid JSON.");
  }
}

/** Node 20 shows a reviver no source text, so long integers cross the parser as marked strings. */
function parseExactly(text: string): unknown {
  const mark = crypto.randomUUID();
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    LONG_INTEGER.test(token) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(marked, (key, value: unknown) => {
    if (key.startsWith(mark)) throw new SyntaxError("A key is a number.");
    return typeof value === "string" && value.startsWith(mark)
      ? fromInteger(BigInt(value.slice(mark.length)))
      : value;
  });
}

/** JSON that means the same when read as YAML, with each `bigint` as a number. */
export function stringifyJson(value: unknown): string {
  return (stringifyNatively(value) ?? stringifyExactly(value)).replace(
    UNSAFE_IN_YAML,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** Undefined if the value may hold a `bigint`. */
function stringifyNatively(value: unknown): string | undefined {
  // Applications often add this method, which would turn our integers into strings.
  if ("toJSON" in BigInt.prototype) return undefined;
  try {
    return JSON.stringify(value);
  } catch {
    return undefined;
  }
}

function stringifyExactly(value: unknown): string {
  const mark = crypto.randomUUID();
  function markIntegers(this: Record<string, unknown>, key: string, field: unknown): unknown {
    const original = this[key];
    return typeof original === "bigint" ? mark + String(original) : field;
  }
  return JSON.stringify(value ?? null, markIntegers).replace(
    new RegExp(`"${mark}(-?\\d+)"`, "g"),
    "$1",
  );
}

/** Kubernetes holds an integer exactly if it fits an int64, and as a float if it does not. */
export function fromInteger(value: bigint): number | bigint {
  const rounded = Number(value);
  return Number.isSafeInteger(rounded) || !isInt64(value) ? rounded : value;
}

export function isInt64(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}
