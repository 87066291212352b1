import { replaceEach } from "../../bytes.js";
import { formatValue } from "../../format.js";
import { TemplateError } from "../../function.js";
import type { Budget } from "../../limits.js";
import {
  Complex,
  type Dict,
  integerOf,
  isDict,
  isNil,
  itemsOf,
  sortedKeys,
  Struct,
  type Value,
} from "../../value.js";
import { TimeValue } from "../time/index.js";
import { EncodingError, Output } from "./json-writer.js";

type Entry = readonly [key: string, value: Value];

/** The text of a struct that is written as a scalar, such as a time or a version. */
function textOf(value: Value): string | undefined {
  const text = value instanceof Struct ? value.type.json?.() : undefined;
  return typeof text === "string" ? text : undefined;
}

function isTable(value: Value): boolean {
  return isDict(value) || (value instanceof Struct && textOf(value) === undefined);
}

function isTableList(value: Value): boolean {
  return Array.isArray(value) && value.length > 0 && value.every(isTable);
}

function needsHeader(value: Value): boolean {
  return isTable(value) || isTableList(value);
}

/** Without nils, and with tables last, since a header ends the keys of the table before it. */
function entriesOf(table: Value, budget: Budget): Entry[] {
  let entries: Entry[] = [];
  if (table instanceof Struct) entries = [...table.fields];
  if (isDict(table)) entries = sortedKeys(table).map((key) => [key, table.get(key)]);
  budget.spend(4 * entries.length);
  const rank = ([, value]: Entry): number => Number(needsHeader(value));
  const present = entries.filter(([, value]) => !isNil(value));
  return [0, 1].flatMap((wanted) => present.filter((entry) => rank(entry) === wanted));
}

function quote(bytes: string): string {
  return replaceEach(JSON.stringify(bytes), /\x7f/g, () => "\\u007f");
}

function formatKey(key: string): string {
  return /^[\w-]+$/.test(key) ? key : quote(key);
}

function formatScalar(value: Value): string {
  if (value instanceof Complex) throw new EncodingError("unsupported type: complex128");
  if (typeof value === "number") {
    const text = formatValue(value).toLowerCase().replace("+inf", "inf");
    return /^-?\d+$/.test(text) ? `${text}.0` : text;
  }
  const text = typeof value === "string" ? value : textOf(value);
  if (text === undefined) return formatValue(integerOf(value) ?? value);
  return value instanceof TimeValue ? text : quote(text);
}

/** Helm leaves a comma in an inline table of plain values whose last key it skipped as nil. */
function leavesComma(table: Dict, lastWritten: Value): boolean {
  if (lastWritten === undefined || needsHeader(lastWritten)) return false;
  return table.get(sortedKeys(table).at(-1) ?? "") === null;
}

export function writeToml(root: Value, budget: Budget): string {
  if (root === null) throw new TemplateError("cannot write nil as TOML");
  if (isTableList(root))
    throw new EncodingError("toml: top-level values must be Go maps or structs");
  const output = new Output(budget);

  const inline = (value: Value, depth: number): void => {
    output.visit(depth);
    const items = itemsOf(value);
    if (!items && !isTable(value)) {
      output.write(formatScalar(value));
      return;
    }
    if (items?.some(isNil)) throw new EncodingError("toml: cannot encode array with nil element");
    const members = items?.map((item) => [undefined, item] as const) ?? entriesOf(value, budget);
    output.write(items ? "[" : "{");
    for (const [at, [key, member]] of members.entries()) {
      output.write((at > 0 ? ", " : "") + (key === undefined ? "" : `${formatKey(key)} = `));
      inline(member, depth + 1);
    }
    if (isDict(value) && leavesComma(value, members.at(-1)?.[1])) output.write(", ");
    output.write(items ? "]" : "}");
  };

  const table = (value: Value, path: readonly string[]): void => {
    output.visit(path.length);
    const indent = "  ".repeat(path.length);
    for (const [key, member] of entriesOf(value, budget)) {
      const inner = [...path, formatKey(key)];
      if (isTable(member)) {
        output.write(
          `${path.length === 0 && output.text ? "\n" : ""}${indent}[${inner.join(".")}]\n`,
        );
        table(member, inner);
      } else if (isTableList(member)) {
        for (const item of itemsOf(member) ?? []) {
          output.write(`${output.text && "\n"}${indent}[[${inner.join(".")}]]\n`);
          table(item, inner);
        }
      } else {
        output.write(`${indent}${formatKey(key)} = `);
        inline(member, path.length);
        output.write("\n");
      }
    }
  };

  if (isTable(root)) table(root, []);
  else inline(root, 0);
  return output.text;
}
