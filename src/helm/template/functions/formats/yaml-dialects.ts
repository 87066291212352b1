import { isUtf8 } from "node:buffer";
import { decodeText, isAscii, toBuffer } from "../../bytes.js";
import { formatValue } from "../../format.js";
import type { Budget } from "../../limits.js";
import {
  Bytes,
  Complex,
  goTypeOf,
  Integer,
  itemsOf,
  Struct,
  typeOf,
  type List,
  type Value,
} from "../../value.js";
import { jsonShape, replaceStrayBytes, writeJson } from "./json-writer.js";
import { EncodingError } from "./output.js";

/** A scalar that is not a string, as it is written. */
export class Bare {
  constructor(readonly text: string) {}
}

/** A string that is not UTF-8. */
export class Binary {
  constructor(readonly base64: string) {}
}

/** One level of a YAML document. A string is ordinary text. A struct's fields keep their order. */
type YamlShape = string | Bare | Binary | List | ReadonlyMap<string, Value> | Struct;

/** `toYaml` and `toYamlPretty` use different libraries in Helm, which differ in more than indents. */
export interface YamlDialect {
  readonly pretty: boolean;
  shapeOf(value: Value, budget: Budget): YamlShape;
  keyOf(key: string, budget: Budget): string;
}

/** `toYaml` writes JSON and reads that as YAML first, which refuses or alters a few characters. */
function throughJson(bytes: string, budget: Budget): string {
  if (!/[\x7f-\xff]/.test(bytes)) return bytes;
  const text = decodeText(replaceStrayBytes(bytes, "\xef\xbf\xbd", budget));
  if (/[\x7f-\x84\x86-\x9f\ufffe\uffff]|\x85(?:---|\.\.\.)[ \x85]/.test(text)) {
    throw new EncodingError("yaml: control characters are not allowed");
  }
  // U+0085 is a line break in YAML, so it is folded.
  return text.replace(/[ \x85]+/g, (run) => {
    const breaks = run.replaceAll(" ", "").length;
    return breaks === 0 ? run : "\n".repeat(breaks - 1) || " ";
  });
}

const LONGEST_JSON_KEY = 1024;

export const STANDARD: YamlDialect = {
  pretty: false,
  shapeOf(value, budget) {
    const shape = jsonShape(value);
    if (typeof shape === "string") return throughJson(shape, budget);
    if (shape instanceof Struct) return shape.fields;
    if (typeof shape === "object" && shape !== null) return shape;
    const isFloat =
      typeof shape === "number" &&
      !(Number.isInteger(shape) && shape > -(2 ** 63) && shape < 2 ** 64);
    return new Bare(isFloat ? formatValue(shape) : String(shape));
  },
  keyOf(key, budget) {
    const mayBeLong = key.length > LONGEST_JSON_KEY / 8;
    const json = mayBeLong ? writeJson(key, { escapeHtml: true, indented: false }, budget) : "";
    if (key.includes("\xc2\x85") || decodeText(json).length > LONGEST_JSON_KEY) {
      throw new EncodingError("yaml: a key is too long, or spans lines");
    }
    return throughJson(key, budget);
  },
};

export const PRETTY: YamlDialect = {
  pretty: true,
  shapeOf(value) {
    if (typeof value === "string") {
      if (isAscii(value) || isUtf8(toBuffer(value))) return decodeText(value);
      return new Binary(toBuffer(value).toString("base64"));
    }
    if (typeof value === "number") {
      return new Bare(
        formatValue(value).replace(/\+?Inf|NaN/, (word) => `.${word.slice(-3).toLowerCase()}`),
      );
    }
    if (typeof value !== "object" || value === null) return new Bare(String(value ?? null));
    if (value instanceof Complex) throw new EncodingError("cannot marshal type: complex128");
    if (value instanceof Bytes) return [...(itemsOf(value) ?? [])];
    if (value instanceof Integer) {
      return typeOf(value) === "time.Duration"
        ? decodeText(formatValue(value))
        : new Bare(String(value.value));
    }
    const text = value instanceof Struct ? goTypeOf(value)?.json?.() : undefined;
    if (typeof text !== "string") return value;
    return typeOf(value) === "time.Time" ? new Bare(text) : decodeText(text);
  },
  keyOf: decodeText,
};
