import { isAscii, replaceEach, splitRunes, toBuffer } from "../../bytes.js";
import { TemplateError } from "../../function.js";
import { hex } from "../../go-quote.js";
import { type Budget, checkBytes, checkDepth } from "../../limits.js";
import {
  Bytes,
  Complex,
  type Dict,
  goTypeOf,
  Integer,
  isList,
  type List,
  sortedKeys,
  Struct,
  type Value,
} from "../../value.js";

type JsonShape = null | boolean | string | number | bigint | List | Dict | Struct;

/** What a value is in JSON, one level deep. */
export function jsonShape(value: Value): JsonShape {
  if (typeof value === "number" && !Number.isFinite(value)) {
    throw new EncodingError("json: unsupported value: NaN or infinity");
  }
  if (typeof value !== "object" || value === null) return value ?? null;
  const type = goTypeOf(value);
  if (type?.json) return jsonShape(type.json());
  if (type?.nil) return null;
  if (value instanceof Complex) throw new EncodingError("json: unsupported type: complex128");
  if (value instanceof Integer) return value.value;
  return value instanceof Bytes ? toBuffer(value.data).toString("base64") : value;
}

/** Puts `replacement` for each byte that is not part of a character. */
export function replaceStrayBytes(bytes: string, replacement: string, budget: Budget): string {
  if (isAscii(bytes)) return bytes;
  budget.spend(bytes.length);
  return replaceEach(bytes, /[\x80-\xff]+/g, (run) =>
    splitRunes(run)
      .map((rune) => (rune.length === 1 ? replacement : rune))
      .join(""),
  );
}

function quote(bytes: string, escapeHtml: boolean, budget: Budget): string {
  const quoted = replaceStrayBytes(JSON.stringify(bytes), "\\ufffd", budget)
    .replaceAll("\xe2\x80\xa8", "\\u2028")
    .replaceAll("\xe2\x80\xa9", "\\u2029");
  return escapeHtml
    ? replaceEach(quoted, /[<>&]/g, (sign) => `\\u${hex(sign.charCodeAt(0), 4)}`)
    : quoted;
}

interface JsonStyle {
  readonly escapeHtml: boolean;
  readonly indented: boolean;
}

export function writeJson(
  root: Value,
  { escapeHtml, indented }: JsonStyle,
  budget: Budget,
): string {
  const output = new Output(budget);
  const lineAt = (depth: number): string => (indented ? `\n${"  ".repeat(depth)}` : "");

  const write = (value: Value, depth: number): void => {
    output.visit(depth);
    const shape = jsonShape(value);
    if (typeof shape === "string") output.write(quote(shape, escapeHtml, budget));
    else if (typeof shape !== "object" || shape === null) {
      output.write(Object.is(shape, -0) ? "-0" : String(shape));
    } else if (isList(shape)) writeEach("[]", shape, depth, (item) => write(item, depth + 1));
    else {
      const entries = shape instanceof Struct ? shape.fields : shape;
      const keys = shape instanceof Struct ? [...entries.keys()] : sortedKeys(shape);
      writeEach("{}", keys, depth, (key) => {
        output.write(quote(key, escapeHtml, budget) + (indented ? ": " : ":"));
        write(entries.get(key), depth + 1);
      });
    }
  };

  const writeEach = <T>(
    brackets: string,
    items: readonly T[],
    depth: number,
    each: (item: T) => void,
  ): void => {
    if (items.length === 0) {
      output.write(brackets);
      return;
    }
    for (const [at, item] of items.entries()) {
      output.write((at === 0 ? brackets.charAt(0) : ",") + lineAt(depth + 1));
      each(item);
    }
    output.write(lineAt(depth) + brackets.charAt(1));
  };

  write(root, 0);
  return output.text;
}

/** The format has no way to write a value. Some functions fail on this, and some hide it. */
export class EncodingError extends TemplateError {}

/** Text that grows within the render's limits. */
export class Output {
  text = "";

  constructor(readonly budget: Budget) {}

  write(piece: string): void {
    this.text += piece;
    checkBytes(this.text.length);
  }

  /** Call for each value, as the walk reaches it. */
  visit(depth: number): void {
    checkDepth(depth);
    this.budget.spend(3);
  }
}
