import { encodeText } from "../../bytes.js";
import { func, type FunctionTable, type Library, type TemplateFunction } from "../../function.js";
import type { Budget } from "../../limits.js";
import { isDict, isList, nilDict, nilList, typeOf, type Value } from "../../value.js";
import { writeJson } from "./json-writer.js";
import { EncodingError } from "./output.js";
import { readJson, readToml, readYaml, tomlLibrary } from "./readers.js";
import { writeToml } from "./toml-writer.js";
import { PRETTY, STANDARD } from "./yaml-dialects.js";
import { writeYaml } from "./yaml-writer.js";

type Writer = (value: Value, budget: Budget) => string;
type Reader = (text: string, budget: Budget) => Value;

/** Most of it goes on stack traces. */
const STEPS_PER_ERROR = 500;

/** What the format refuses becomes a result. A limit or a wait passes through. */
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

function reading(
  read: Reader,
  wanted: ResultKind,
  libraries?: Library<unknown>[],
): TemplateFunction {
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
  return func(
    ["string"],
    (text, budget) => recover(() => readAsWanted(text, budget), wanted.failure, budget),
    libraries,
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
  fromToml: reading(readToml, MAP, [tomlLibrary]),
};
