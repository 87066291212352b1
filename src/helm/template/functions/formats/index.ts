import type { TomlDate } from "smol-toml";
import {
  AliasBudget,
  MAX_ALIAS_MIB,
  parseDocuments,
  YamlError,
} from "../../../../manifest/internal.js";
import { decodeText, encodeText } from "../../bytes.js";
import { func, type FunctionTable, Library, type TemplateFunction } from "../../function.js";
import { type Budget, checkDepth, checkItems, LimitError } from "../../limits.js";
import {
  int64,
  isDict,
  isList,
  type List,
  nilDict,
  nilList,
  typeOf,
  type Value,
  withType,
} from "../../value.js";
import { fixedZone, LOCAL } from "../time/calendar.js";
import { TimeValue, ZERO_TIME } from "../time/index.js";
import { parseTime } from "../time/layout.js";
import { EncodingError, writeJson } from "./json-writer.js";
import { writeToml } from "./toml-writer.js";
import { PRETTY, STANDARD, writeYaml } from "./yaml-writer.js";

const tomlLibrary = new Library(() => import("smol-toml"));

/** Turns parsed data into a value. `convert` handles lists, and scalars other than strings. */
function toValue(root: unknown, budget: Budget, convert: (data: unknown) => Value): Value {
  let visited = 0;
  const walk = (data: unknown, depth: number): Value => {
    checkDepth(depth);
    checkItems(++visited);
    budget.spend(2);
    if (typeof data === "string") return encodeText(data);
    if (typeof data !== "object" || data === null || data instanceof Date) return convert(data);
    if (Array.isArray(data)) return convert(data.map((item) => walk(item, depth + 1)));
    return new Map(
      Object.entries(data).map(([key, item]) => [encodeText(key), walk(item, depth + 1)]),
    );
  };
  return walk(root, 0);
}

/** In JSON, and in YAML that is read by way of it, every number is a finite float. */
function asInJson(data: unknown): Value {
  if (typeof data === "number" && !Number.isFinite(data)) {
    throw new EncodingError("json: unsupported value: NaN or infinity");
  }
  return typeof data === "bigint" ? Number(data) : (data as Value);
}

function readJson(bytes: string, budget: Budget): Value {
  budget.spendOnPieces(Math.floor(bytes.length / 4));
  let data: unknown;
  try {
    data = JSON.parse(decodeText(bytes));
  } catch {
    // The parser's own message quotes the text.
    const isBlank = /^[ \t\r\n]*$/.test(bytes);
    throw new EncodingError(
      isBlank ? "unexpected end of JSON input" : "invalid character in JSON input",
    );
  }
  return toValue(data, budget, asInJson);
}

/**
 * The text above a line, if the root may have ended there: it is in brackets, or is indented
 * further. Helm reads no more, so a helper that writes `{}` and then keys gives an empty map.
 */
function rootBefore(text: string, line: number): string | undefined {
  const lines = text.split("\n", line);
  const indentOf = (each: string): number => each.search(/[^ ]|$/);
  const strayIndent = indentOf(lines.pop() ?? "");
  const start = lines.find((each) => !/^\s*(#|$)|^---\s*$/.test(each));
  const hasEnded = start !== undefined && (/^ *[[{]/.test(start) || indentOf(start) > strayIndent);
  return hasEnded ? lines.join("\n").concat("\n") : undefined;
}

/** Only the first document is read. */
function readYaml(bytes: string, budget: Budget): Value {
  const firstOf = (text: string): ReturnType<typeof parseDocuments>[number] | undefined => {
    budget.spend(100 + 2 * text.length);
    const aliases = new AliasBudget();
    try {
      return parseDocuments(text, { aliases })[0];
    } catch (error) {
      if (!aliases.isOverdrawn) throw error;
      throw new LimitError(`YAML aliases expand to over ${MAX_ALIAS_MIB} MiB`);
    } finally {
      // Copies cost time even if they are dropped, as those of a broken text are.
      budget.spend(Math.floor(aliases.spent / 8));
    }
  };
  const text = decodeText(bytes);
  let first = firstOf(text);
  const whole = first instanceof YamlError ? rootBefore(text, first.line) : undefined;
  if (whole !== undefined) first = firstOf(whole);
  if (first instanceof YamlError) {
    throw new EncodingError(
      `error converting YAML to JSON: yaml: line ${first.line}: ${first.message}`,
    );
  }
  return toValue(first?.value ?? null, budget, asInJson);
}

function tomlTime(date: TomlDate): TimeValue {
  const text = date.toISOString();
  let [layout, name] = ["2006-01-02T15:04:05", "datetime-local"];
  if (date.isDate()) [layout, name] = ["2006-01-02", "date-local"];
  if (date.isTime()) [layout, name] = ["15:04:05", "time-local"];
  const time = date.isLocal()
    ? parseTime(layout, text, fixedZone(LOCAL.offsetAt(Date.now() / 1000), name))
    : parseTime(`${layout}Z07:00`, text, LOCAL);
  return new TimeValue(time ?? ZERO_TIME);
}

function readToml(bytes: string, budget: Budget): Value {
  const { parse, TomlDate, TomlError } = tomlLibrary.get();
  budget.spendOnPieces(100 + bytes.length);
  let data: unknown;
  try {
    data = parse(decodeText(bytes), { integersAsBigInt: true });
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw new EncodingError(`toml: line ${error.line}: the text is not valid TOML`);
  }
  return toValue(data, budget, (item) => {
    if (typeof item === "bigint") return int64(item);
    if (item instanceof TomlDate) return tomlTime(item);
    if (!Array.isArray(item) || item.length === 0 || !item.every(isDict)) return item as Value;
    const element = "map[string]interface {}";
    return withType<List>(item, { name: `[]${element}`, element });
  });
}

type Writer = (value: Value, budget: Budget) => string;
type Reader = (text: string, budget: Budget) => Value;

/** Most of it goes on stack traces. */
const STEPS_PER_ERROR = 500;

/** Turns an encoding error into a result. Other errors, such as limits, are rethrown. */
function recover(run: () => Value, onError: (message: string) => Value, budget: Budget): Value {
  try {
    return run();
  } catch (error) {
    if (!(error instanceof EncodingError)) throw error;
    budget.spend(STEPS_PER_ERROR);
    return onError(encodeText(error.message));
  }
}

function lenient(write: Writer, onError: (message: string) => string = () => ""): TemplateFunction {
  return func(["any"], (value, budget) => recover(() => write(value, budget), onError, budget));
}

const yaml: Writer = (value, budget) => writeYaml(value, STANDARD, budget);
const json: Writer = (value, budget) =>
  writeJson(value, { escapeHtml: true, indented: false }, budget);
const prettyJson: Writer = (value, budget) =>
  writeJson(value, { escapeHtml: true, indented: true }, budget);
const rawJson: Writer = (value, budget) =>
  writeJson(value, { escapeHtml: false, indented: false }, budget);

/** The kind of value that a `from` function returns, which is also how it reports an error. */
interface ResultKind {
  readonly accepts: (value: Value) => boolean;
  readonly empty: () => Value;
  readonly nil: () => Value;
  readonly failure: (message: string) => Value;
}

const MAP: ResultKind = {
  accepts: isDict,
  empty: () => new Map(),
  nil: nilDict,
  failure: (message) => new Map([["Error", message]]),
};
const LIST: ResultKind = {
  accepts: isList,
  empty: () => [],
  nil: nilList,
  failure: (message) => [message],
};

const JSON_KINDS: Readonly<Record<string, string>> = {
  string: "string",
  number: "number",
  boolean: "bool",
};

function reading(read: Reader, wanted: ResultKind): TemplateFunction {
  const isYaml = read === readYaml;
  const readAsWanted: Reader = (text, budget) => {
    const value = read(text, budget);
    if (value === null) return isYaml ? wanted.empty() : wanted.nil();
    if (wanted.accepts(value)) return value;
    const kind = JSON_KINDS[typeof value] ?? (isList(value) ? "array" : "object");
    const context = isYaml ? "error unmarshaling JSON: while decoding JSON: " : "";
    throw new EncodingError(
      `${context}json: cannot unmarshal ${kind} into Go value of type ${typeOf(wanted.empty())}`,
    );
  };
  return func(["string"], (text, budget) =>
    recover(() => readAsWanted(text, budget), wanted.failure, budget),
  );
}

export const formatFunctions: FunctionTable = {
  toYaml: lenient(yaml),
  mustToYaml: func(["any"], yaml),
  toYamlPretty: func(["any"], (value, budget) => writeYaml(value, PRETTY, budget)),
  toJson: lenient(json),
  mustToJson: func(["any"], json),
  toPrettyJson: lenient(prettyJson),
  mustToPrettyJson: func(["any"], prettyJson),
  toRawJson: func(["any"], rawJson),
  mustToRawJson: func(["any"], rawJson),
  toToml: lenient(writeToml, (message) => message),
  mustToToml: func(["any"], writeToml),
  fromYaml: reading(readYaml, MAP),
  fromYamlArray: reading(readYaml, LIST),
  fromJson: reading(readJson, MAP),
  fromJsonArray: reading(readJson, LIST),
  mustFromJson: func(["string"], readJson),
  fromToml: tomlLibrary.serve(reading(readToml, MAP)),
};
