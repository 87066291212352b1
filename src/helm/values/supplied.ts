import { readFile, stat } from "node:fs/promises";
import {
  abortError,
  didYouMean,
  hasCode,
  isRecord,
  KubewrightError,
  listOf,
  messageOf,
  nonEmptyString,
  type Parser,
  printable,
  string,
  type Table,
  wrongType,
} from "../../core/internal.js";
import {
  AliasBudget,
  DECRYPT_OPTIONS,
  type DecryptedValues,
  type DecryptOptions,
  ENCRYPTED,
  isEncrypted,
  MAX_TEXT_MIB,
  MIB,
  parseYaml,
  readTextFile,
  SopsReader,
  textOfFile,
  YamlError,
} from "../../manifest/internal.js";
import { mergeDocuments } from "../chart/assemble.js";
import { decodeText } from "../template/bytes.js";
import { isList, type Value } from "../template/value.js";
import { ValuesBudget } from "./budget.js";
import { type Layer, layerFromJson, layerFromObject, layerToObject, overlay } from "./layer.js";
import {
  assign,
  describePath,
  parseAssignments,
  parseJsonObject,
  type SetSyntax,
} from "./set-syntax.js";

/** Values for a chart. They apply in the order of these members, so a later one wins. */
export interface ValuesOptions extends DecryptOptions {
  /** Paths of YAML or JSON files, as with `--values`. */
  readonly valuesFiles?: readonly string[];
  /** Plain data. `null` removes a default, and a whole number behaves as it does with `--set`. */
  readonly values?: object;
  /** As with `--set-json`: `'resources={"limits":{"cpu":1}}'`. */
  readonly setJsonValues?: readonly string[];
  /** As with `--set`: `"image.tag=v2,replicas=3"`. */
  readonly setValues?: readonly string[];
  /** As with `--set-string`, where every value is a string. */
  readonly setStringValues?: readonly string[];
  /** As with `--set-file`, where a value is the path of the file that holds it. */
  readonly setFileValues?: readonly string[];
  /** As with `--set-literal`, where all after the first `=` is one string. */
  readonly setLiteralValues?: readonly string[];
}

/** Its content is checked as it is read, where a fault is `INVALID_VALUES`. */
const valuesObject: Parser<object> = (value, name) => {
  if (!isRecord(value)) throw wrongType(name, value, "an object");
  return value;
};

/** @internal */
export const VALUES_OPTIONS: Table<ValuesOptions> = {
  ...DECRYPT_OPTIONS,
  valuesFiles: listOf(nonEmptyString),
  values: valuesObject,
  setJsonValues: listOf(string),
  setValues: listOf(string),
  setStringValues: listOf(string),
  setFileValues: listOf(string),
  setLiteralValues: listOf(string),
};

/**
 * What helm calls these options.
 * @internal
 */
export const VALUES_HINTS: Readonly<Record<string, string>> = {
  set: didYouMean("setValues"),
  setJson: didYouMean("setJsonValues"),
  setString: didYouMean("setStringValues"),
  setFile: didYouMean("setFileValues"),
  setLiteral: didYouMean("setLiteralValues"),
  f: didYouMean("valuesFiles"),
  valueFiles: didYouMean("valuesFiles"),
  valueYamlFiles: didYouMean("valuesFiles"),
};

type ListOption = Exclude<keyof ValuesOptions, "values" | "decrypt">;

const SET_OPTIONS: readonly (readonly [ListOption, SetSyntax])[] = [
  ["setJsonValues", "json"],
  ["setValues", "typed"],
  ["setStringValues", "string"],
  ["setFileValues", "string"],
  ["setLiteralValues", "literal"],
];

/** SOPS signs each file so, whether as YAML, JSON, INI or dotenv. */
const SOPS_MAC = /mac"?\s*[:=]\s*["']?ENC\[AES256_GCM,/;

export interface SuppliedValues {
  readonly layer: Layer;
  /** What its SOPS files revealed. */
  readonly decrypted: DecryptedValues;
}

/**
 * All that the caller supplied, as one layer. It is laid over `base`, whose lists `a[0]=x` can edit.
 * @internal
 */
export async function readValues(
  options: ValuesOptions,
  signal: AbortSignal,
  base: Layer = new Map(),
): Promise<SuppliedValues> {
  const sops = new SopsReader(options, signal);
  const aliases = new AliasBudget();
  const budget = new ValuesBudget("The values files");
  let layer = base;
  for (const path of options.valuesFiles ?? []) {
    layer = overlay(layer, budget.count(await readValuesFile(path, sops, aliases, signal)));
  }
  layer = overlay(layer, layerFromObject(options.values));
  if (isEncrypted(options.values)) throw encrypted("The option values");
  for (const [option, syntax] of SET_OPTIONS) {
    for (const [index, text] of (options[option] ?? []).entries()) {
      const origin = `${option}[${index}]`;
      if (syntax === "json" && text.trimStart().startsWith("{")) {
        const whole = parseJsonObject(text, origin);
        if (isEncrypted(layerToObject(whole))) throw encrypted(origin);
        layer = overlay(layer, whole);
        continue;
      }
      for (const assignment of parseAssignments(text, syntax, origin)) {
        const value =
          option === "setFileValues"
            ? await readContents(
                assignment.value,
                `${origin}: the file for ${describePath(assignment.path)}`,
                sops,
                signal,
              )
            : assignment.value;
        assign(layer, { ...assignment, value }, origin);
      }
    }
  }
  return { layer, decrypted: sops.values };
}

async function readValuesFile(
  file: string,
  sops: SopsReader,
  aliases: AliasBudget,
  signal: AbortSignal,
): Promise<Layer> {
  const origin = `The values file ${printable(file)}`;
  let documents: unknown[];
  try {
    const text = await readTextFile(file, signal);
    const plain = await sops.open(text, file);
    documents = parseYaml(plain ? textOfFile(plain) : text, { endLastLine: true, aliases });
  } catch (error) {
    if (signal.aborted) throw abortError(signal);
    if (hasCode(error, "DECRYPTION_FAILED")) throw error;
    if (error instanceof YamlError) {
      const message = `${origin} is not valid YAML at line ${error.line}: ${error.message}.`;
      throw new KubewrightError("INVALID_VALUES", message, { source: { file, line: error.line } });
    }
    throw new KubewrightError(
      hasCode(error, "LIMIT_EXCEEDED") ? error.code : "INVALID_VALUES",
      `${origin} cannot be read. ${printable(messageOf(error))}`,
      { cause: error },
    );
  }
  if (documents.some(isEncrypted)) throw encrypted(origin);
  return layerFromJson(mergeDocuments(documents) ?? documents, origin);
}

/** The bytes of the file at a path, or of each file in a list of paths. */
async function readContents(
  value: Value,
  what: string,
  sops: SopsReader,
  signal: AbortSignal,
): Promise<Value> {
  if (isList(value))
    return Promise.all(value.map((path) => readContents(path, what, sops, signal)));
  if (typeof value !== "string" || value === "") return value;
  const bytes = await readBytes(decodeText(value), what, signal);
  if (!SOPS_MAC.test(bytes)) return bytes;
  const plain = await sops.open(decodeText(bytes), decodeText(value));
  if (!plain) throw encrypted(what);
  sops.values.add([plain.toString()]);
  return plain.toString("latin1");
}

async function readBytes(path: string, what: string, signal: AbortSignal): Promise<string> {
  try {
    if ((await stat(path)).size <= MAX_TEXT_MIB * MIB) {
      return await readFile(path, { encoding: "latin1", signal });
    }
  } catch (error) {
    if (signal.aborted) throw abortError(signal);
    // The path is left out: it is a secret if the content was passed by mistake.
    throw new KubewrightError(
      "INVALID_VALUES",
      `${what} cannot be read (${String((error as NodeJS.ErrnoException).code)}). ` +
        "Give each key the path of a file.",
    );
  }
  throw new KubewrightError(
    "LIMIT_EXCEEDED",
    `${what} is over ${MAX_TEXT_MIB} MiB, which is the limit. Use a smaller one.`,
  );
}

function encrypted(what: string): KubewrightError {
  return new KubewrightError("INVALID_VALUES", `${what} ${ENCRYPTED}.`);
}
