// What a YAML scalar means to kubectl and Helm. It is neither YAML 1.1 nor 1.2: `yes` and `0644`
// are read as in 1.1, `1e3` and `0o644` as in 1.2, and dates and `22:22` stay text.
import { fromInteger } from "./json.js";

export type Scalar = null | boolean | number | bigint | string;

const WORDS = new Map<string, Scalar>([
  ...spellings(null, ["", "~", "null"]),
  ...spellings(true, ["y", "yes", "on", "true"]),
  ...spellings(false, ["n", "no", "off", "false"]),
  ...spellings(Infinity, [".inf", "+.inf"]),
  ...spellings(-Infinity, ["-.inf"]),
  [".nan", NaN],
  [".NaN", NaN],
  [".NAN", NaN],
]);
const LONGEST_WORD = 5;

const NINE = 0x39;
const NUMBER_START = /^[\d+.-]/;
const SMALL_INTEGER = /^(?:0|[1-9]\d{0,14})$/;
const INTEGER = /^([+-]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i;
const FLOAT = /^[+-]?(?:\.\d+|\d+(?:\.\d*)?)(?:e[+-]?\d+)?$/i;
/** After a leading dot, an underscore counts as a separator only between two digits. */
const STRAY_UNDERSCORE = /(?<!\d)_|_(?!\d)/;

function spellings(value: Scalar, words: readonly string[]): [string, Scalar][] {
  return words
    .flatMap((word) => [word, word.replace(/[a-z]/, (c) => c.toUpperCase()), word.toUpperCase()])
    .map((word) => [word, value]);
}

/** The value of an unquoted, untagged scalar. Text that is not retyped comes back as it is. */
export function resolvePlainScalar(text: string): Scalar {
  const word = text.length <= LONGEST_WORD ? WORDS.get(text) : undefined;
  if (word !== undefined) return word;
  // Most text starts with a letter, and most numbers are small. Both are told cheaply.
  if (text.charCodeAt(0) > NINE || !NUMBER_START.test(text)) return text;
  if (SMALL_INTEGER.test(text)) return Number(text);
  const integer = readInteger(text);
  if (integer !== undefined) return fromInteger(integer);
  const float = readFloat(text);
  if (float === undefined) return text;
  // A whole float travels as JSON digits, which the next reader takes for an integer.
  return Number.isInteger(float) && Math.abs(float) < 1e21
    ? fromInteger(BigInt(String(float)))
    : float;
}

const OLD_BOOLEAN = /^(?:y|yes|on|n|no|off)$/i;
const TIMESTAMP =
  /^(\d{4})-(\d\d?)-(\d\d?)(?:([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,](\d+))?(Z|[+-]\d\d:\d\d)?)?$/;

/** As `resolvePlainScalar`, in Kustomize's resources: `yes` is text, and a date is written in full. */
export function resolveKustomizeScalar(text: string): Scalar {
  const value = resolvePlainScalar(text);
  if (typeof value === "boolean") return OLD_BOOLEAN.test(text) ? text : value;
  return typeof value === "string" && text[4] === "-" ? (readTimestamp(text) ?? text) : value;
}

/** Text that go-yaml does not print as a block: a space that ends a line, or a rare character. */
const NOT_FOR_BLOCK = / $| \n|[^\t\n -~\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]/;

/**
 * What a folded block becomes when kustomize prints it and reads it again. Its printer decides from
 * the first line alone whether to double the line breaks, which is wrong next to an indented line.
 */
export function refolded(text: string): string {
  if (NOT_FOR_BLOCK.test(text)) return text;
  if (/^\n*[ \t]/.test(text)) {
    return text.replace(
      /(?<=^|\n)([^ \t\n][^\n]*)\n(\n*)(?=[^ \t\n])/g,
      (_, line, rest) => `${line}${rest || " "}`,
    );
  }
  return text.replace(/(?<=^|\n)[^ \t\n][^\n]*\n(?=\n*[ \t]|\n+$)/g, "$&\n");
}

function readTimestamp(text: string): string | undefined {
  const match = TIMESTAMP.exec(text);
  if (!match) return undefined;
  const [, year, month, day, separator = " ", hour, minute, second, fraction = "", zone] = match;
  if (separator.startsWith(" ") !== (zone === undefined)) return undefined;
  const pad = (part = "0"): string => part.padStart(2, "0");
  const time = `${year}-${pad(month)}-${pad(day)}T${pad(hour)}:${pad(minute)}:${pad(second)}`;
  const date = new Date(`${time}Z`);
  if (Number.isNaN(date.getTime()) || !date.toISOString().startsWith(time)) return undefined;
  const nanoseconds = `.${fraction.slice(0, 9)}`.replace(/\.?0*$/, "");
  return time + nanoseconds + (zone === undefined || zone.endsWith("00:00") ? "Z" : zone);
}

/** The value of a scalar with a tag such as `!!int`, or undefined if the text does not fit it. */
export function resolveTaggedScalar(tag: string, text: string): Scalar | undefined {
  const value = resolvePlainScalar(text);
  switch (tag.replace(/^!<tag:yaml\.org,2002:(.*)>$/, "!!$1")) {
    case "!!null":
      return value === null ? value : undefined;
    case "!!bool":
      return typeof value === "boolean" ? value : undefined;
    case "!!int":
      return readInteger(text) === undefined ? undefined : value;
    case "!!float":
      return typeof value === "number" || typeof value === "bigint" ? value : undefined;
    case "!!binary": {
      const digits = text.replaceAll("\n", "");
      const isPadded = digits.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(digits);
      return isPadded ? Buffer.from(digits, "base64").toString() : undefined;
    }
    default:
      return text;
  }
}

/** The JSON key for a scalar that was written as `text`: `on` gives "true", and `1.0` gives "1". */
export function scalarKey(value: NonNullable<Scalar>, text: string): string {
  if (typeof value === "string" || typeof value === "boolean") return String(value);
  return String(readInteger(text) ?? formatFloatKey(readFloat(text) ?? Number(value)));
}

function readInteger(text: string): bigint | undefined {
  const plain = text.replaceAll("_", "").replace(/^0b(?<sign>[+-])/, "$<sign>0b");
  const [, sign, digits] = INTEGER.exec(plain) ?? [];
  if (digits === undefined || !NUMBER_START.test(text)) return undefined;
  const size = BigInt(digits.replace(/^0(?=\d)/, "0o"));
  const largest = sign === "-" ? 2n ** 63n : sign === "+" ? 2n ** 63n - 1n : 2n ** 64n - 1n;
  if (size > largest) return undefined;
  return sign === "-" ? -size : size;
}

function readFloat(text: string): number | undefined {
  if (text.startsWith(".") && STRAY_UNDERSCORE.test(text)) return undefined;
  const plain = text.replaceAll("_", "");
  return FLOAT.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : undefined;
}

/** A float key keeps only the digits of a 32-bit float, and has an exponent from a million up. */
function formatFloatKey(float: number): string {
  const single = Math.fround(float);
  if (Number.isNaN(single)) return ".nan";
  if (!Number.isFinite(single)) return single > 0 ? ".inf" : "-.inf";
  if (Object.is(single, -0)) return "-0";
  let digits = 1;
  while (Math.fround(Number(single.toPrecision(digits))) !== single) digits++;
  const shortest = Number(single.toPrecision(digits));
  const size = Math.abs(shortest);
  if (size === 0 || (size >= 1e-4 && size < 1e6)) return String(shortest);
  return shortest.toExponential().replace(/(?<=e[+-])\d$/, "0$&");
}
