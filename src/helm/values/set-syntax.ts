import { KubewrightError } from "../../core/internal.js";
import { type FieldPath, formatFieldPath, isInt64 } from "../../manifest/internal.js";
import { decodeText, encodeText } from "../template/bytes.js";
import { type Dict, int64, isDict, isList, type List, type Value } from "../template/value.js";
import { type Layer, layerFromJson, MAX_VALUES_DEPTH } from "./layer.js";

/** How a value is read: as by `--set`, `--set-string`, `--set-json` or `--set-literal`. */
export type SetSyntax = "typed" | "string" | "json" | "literal";

interface Assignment {
  /** Its keys are byte strings. */
  readonly path: FieldPath;
  /** Undefined if the text ends in the path, after a `.` or a `]`. */
  readonly value: Value;
  /** Whether the text ends in the path or just after `key=`. Helm then adds no item to a list. */
  readonly cutShort: boolean;
}

const MAX_DOTS = 30;
const MAX_INDEX = 65_536;
const JSON_TOKEN = /\s*(?:"[^"\\]*(?:\\[^][^"\\]*)*"|[[\]{},:]|-?\d[\d.eE+-]*|true|false|null)/y;

/** Errors name a key, but never quote a value or what may be the rest of one. */
export function parseAssignments(text: string, syntax: SetSyntax, origin: string): Assignment[] {
  return new Reader(encodeText(text), syntax, origin).assignments();
}

/** The form of `--set-json` that is one whole object. */
export function parseJsonObject(text: string, origin: string): Layer {
  const data = tryParseJson(text);
  if (data !== undefined) return layerFromJson(data, origin);
  throw new KubewrightError("INVALID_VALUES", `${origin} is not valid JSON. Correct it.`);
}

export function describePath(path: FieldPath): string {
  return formatFieldPath(path.map((step) => (typeof step === "string" ? decodeText(step) : step)));
}

class Reader {
  private position = 0;
  private readonly done: Assignment[] = [];

  constructor(
    private readonly text: string,
    private readonly syntax: SetSyntax,
    private readonly origin: string,
  ) {}

  assignments(): Assignment[] {
    while (!this.atEnd()) this.done.push(this.assignment());
    return this.done;
  }

  private assignment(): Assignment {
    const path: (string | number)[] = [];
    for (let dots = 0; dots <= MAX_DOTS; dots++) {
      const [key, afterKey] = this.until(this.syntax === "literal" ? "=[." : "=[.,");
      if (afterKey === "" && key === "") return { path, value: undefined, cutShort: true };
      path.push(key);
      if (afterKey === "" || afterKey === ",") throw this.malformed(path, 'has no "=" and value');
      const stop = afterKey === "[" ? this.indexes(path) : afterKey;
      if (stop === "") return { path, value: undefined, cutShort: true };
      if (stop === "=") {
        const isPlain = this.syntax === "typed" || this.syntax === "string";
        const cutShort = isPlain && afterKey === "=" && this.atEnd();
        return { path, value: this.value(path), cutShort };
      }
    }
    throw this.malformed(path.slice(0, 1), `has over ${MAX_DOTS} dots, which is the limit`);
  }

  /** Reads from just after a `[`, and returns the character after the last `]`. */
  private indexes(path: (string | number)[]): string {
    while (path.length < MAX_VALUES_DEPTH) {
      const [digits, closing] = this.until("]");
      const index = closing && /^[+-]?\d+$/.test(digits) ? Number(digits) : -1;
      if (index < 0 || index > MAX_INDEX) {
        throw this.malformed(path, `needs an index from 0 to ${MAX_INDEX} between "[" and "]"`);
      }
      path.push(Math.abs(index));
      const [stray, stop] = this.until("[.=");
      if (stray !== "") throw this.malformed(path, 'needs "=", "." or "[" after "]"');
      if (stop !== "[") return stop;
    }
    throw this.malformed(path.slice(0, 1), `is over ${MAX_VALUES_DEPTH} deep, which is the limit`);
  }

  private value(path: FieldPath): Value {
    if (this.syntax === "literal") return this.until("")[0];
    if (this.syntax === "json") return this.jsonValue(path);
    if (!this.skip(/\{/y)) return this.scalar(this.until(",")[0]);
    const items: Value[] = [];
    while (true) {
      const [item, stop] = this.until(",}");
      if (stop === "") throw this.invalid(path, 'starts a list with "{" and has no "}"');
      items.push(this.scalar(item));
      if (stop === "}") break;
    }
    this.skip(/,/y);
    return items;
  }

  private scalar(text: string): Value {
    if (this.syntax === "string") return text;
    if (/^(true|false)$/i.test(text)) return text.length === "true".length;
    if (/^null$/i.test(text)) return null;
    if (!/^(0|[+-]\d+|[1-9]\d*)$/.test(text)) return text;
    const number = BigInt(text);
    return isInt64(number) ? int64(number) : text;
  }

  private jsonValue(path: FieldPath): Value {
    if (this.skip(/[\t-\r ]*(,|$)/y)) return null;
    const start = this.position;
    let depth = 0;
    do {
      const token = this.skip(JSON_TOKEN)?.[0].trimStart();
      if (token === undefined) break;
      if (token === "{" || token === "[") depth++;
      if (token === "}" || token === "]") depth--;
    } while (depth > 0);
    const data = tryParseJson(decodeText(this.text.slice(start, this.position)));
    if (data === undefined) throw this.invalid(path, "is not valid JSON");
    this.skip(/[\t-\r ]*,?/y);
    return layerFromJson({ value: data }, this.origin).get("value");
  }

  /** The text up to one of `stops`, and that character, which is "" at the end. */
  private until(stops: string): [text: string, stop: string] {
    let read = "";
    while (!this.atEnd()) {
      const character = this.text.charAt(this.position++);
      if (stops.includes(character)) return [read, character];
      const escapes = character === "\\" && this.syntax !== "literal";
      read += escapes ? this.text.charAt(this.position++) : character;
    }
    return [read, ""];
  }

  private skip(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.position;
    const match = pattern.exec(this.text);
    if (match) this.position = pattern.lastIndex;
    return match;
  }

  private atEnd(): boolean {
    return this.position >= this.text.length;
  }

  /** After a comma, what looks like a broken key is more likely the rest of a password. */
  private malformed(path: FieldPath, problem: string): KubewrightError {
    const previous = this.done.at(-1);
    const message = previous
      ? `what follows the value of ${describePath(previous.path)} ${problem}. ` +
        'Write a comma in a value as "\\,", or use the values option'
      : `the key ${describePath(path)} ${problem}. Write it as key=value`;
    return new KubewrightError("INVALID_VALUES", `${this.origin}: ${message}.`);
  }

  private invalid(path: FieldPath, problem: string): KubewrightError {
    return new KubewrightError(
      "INVALID_VALUES",
      `${this.origin}: the value of ${describePath(path)} ${problem}. ` +
        "Correct it, or use the values option.",
    );
  }
}

function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Carries out one assignment of the `--set` family, in place, making maps and lists on the way. */
export function assign(layer: Layer, assignment: Assignment, origin: string): void {
  const { path, value, cutShort } = assignment;
  const invalid = (depth: number, problem: string): KubewrightError =>
    new KubewrightError(
      "INVALID_VALUES",
      `${origin}: ${describePath(path.slice(0, depth))} ${problem}.`,
    );
  const clash = (depth: number, wanted: string): KubewrightError =>
    invalid(depth, `is already set, and not to ${wanted}. Remove one of the two settings`);

  /** What is to stand at the first `depth` steps of the path, in place of `present`. */
  const build = (present: Value, depth: number): Value => {
    const step = path[depth];
    if (step === undefined) return value;
    if (typeof step === "number") {
      if (present !== undefined && !isList(present)) throw clash(depth, "a list");
      return intoList(present ?? [], step, depth);
    }
    if (present !== undefined && !isDict(present)) throw clash(depth, "a map");
    return intoDict(present ?? new Map<string, Value>(), step, depth);
  };

  const intoDict = (dict: Dict, key: string, depth: number): Dict => {
    const present = dict.get(key);
    const endsInDot = value === undefined && depth === path.length - 1;
    if (endsInDot && present !== undefined && !isDict(present)) throw clash(depth + 1, "a map");
    const built = build(present, depth + 1);
    if (typeof path[depth + 1] === "string" && isDict(built) && built.size === 0) {
      if (!cutShort) throw invalid(depth + 1, "is followed by an empty key. Remove the extra dot");
    } else if (key !== "" && built !== undefined) {
      dict.set(key, built);
    }
    return dict;
  };

  const intoList = (list: List, index: number, depth: number): List => {
    const next = path[depth + 1];
    // A key under an item replaces whatever is there with a map. An index needs a list or a gap.
    if (typeof next === "string" && index < list.length && !isDict(list[index])) {
      list[index] = new Map();
    }
    const built = build(list[index] ?? undefined, depth + 1);
    if (built === undefined || (cutShort && next !== undefined)) return list;
    while (list.length < index) list.push(null);
    list[index] = built;
    return list;
  };

  build(layer, 0);
}
