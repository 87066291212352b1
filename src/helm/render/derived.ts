// A decrypted value is masked wherever its text turns up. A chart may cut it, parse it or spell it
// anew, so what comes of that is added to the values.
import { type DecryptedValues, leavesOf, parseDocuments } from "../../manifest/internal.js";
import { decodeText } from "../template/bytes.js";
import { formatValue } from "../template/format.js";
import { type FunctionTable, observed, type TemplateFunction } from "../template/function.js";
import { builtins } from "../template/run/builtins.js";
import { Integer } from "../template/value.js";
import type { RenderedDocument } from "./documents.js";

/** Their results are not made of their arguments' text, or do not give it away. */
const OPAQUE =
  /sum$|^(?:bcrypt|htpasswd|kindOf|typeOf|len|index|lookup|set|unset|append|prepend|push|without|dig|get)$/;
const PARSER = /from(?:Json|Yaml)/i;
/** Anything shorter is in most texts by chance. */
const SHORTEST_FOLLOWED = 3;

/** Numbers from a file are floats, so a template prints 87654321 as 8.7654321e+07. */
export function coverFloats(values: DecryptedValues): void {
  const numbers = [...values].map(Number).filter(Number.isFinite);
  const respelt = numbers.filter((number) => formatValue(number).includes("e"));
  values.add(respelt.flatMap((number) => [formatValue(number), String(number)]));
}

/** A value that a template prints with no quotes is read as YAML, and may fall into fields. */
export function coverUnquoted(
  values: DecryptedValues,
  documents: readonly RenderedDocument[],
): void {
  if (values.size === 0) return;
  for (const { text, objects } of documents) coverParsed(values, text, objects);
}

/** Adds the parts of each value that is in `text`, but in no single field of what it parses to. */
function coverParsed(values: DecryptedValues, text: string, parsed: unknown): void {
  const valuesIn = (each: string): string[] => values.find(each).map(({ value }) => value);
  const written = new Set(valuesIn(text));
  if (written.size === 0) return;
  for (const value of fieldTexts(parsed).flatMap(valuesIn)) written.delete(value);
  const parts = [...written].flatMap((value) => fieldTexts(readLeniently(value)));
  values.add(parts.filter((part) => part.length >= SHORTEST_FOLLOWED));
}

function fieldTexts(data: unknown): string[] {
  return leavesOf(data).map(({ value }) => String(value));
}

function readLeniently(text: string): unknown[] {
  return parseDocuments(text).map((document) => ("value" in document ? document.value : null));
}

/** The functions, made to add to `values` what they derive from one, as `upper` and `b64dec` do. */
export function followingValues(functions: FunctionTable, values: DecryptedValues): FunctionTable {
  if (values.size === 0) return functions;
  const holdsValue = (text: string): boolean =>
    values.find(text).some(({ start, end }) => end - start >= SHORTEST_FOLLOWED);
  const following = (name: string, original: TemplateFunction): TemplateFunction =>
    observed(original, (result, args) => {
      const given = textsIn(args.flat());
      if (!given.some(holdsValue)) return;
      if (PARSER.test(name)) {
        for (const text of given) coverParsed(values, text, readLeniently(text));
        return;
      }
      const made = textsIn(result instanceof Map ? [...result.values()] : [result].flat());
      const isNew = (text: string): boolean =>
        text.length >= SHORTEST_FOLLOWED && !given.includes(text) && !holdsValue(text);
      values.add(made.filter(isNew));
    });
  return Object.fromEntries(
    Object.entries({ ...builtins, ...functions }).map(([name, one]) => [
      name,
      OPAQUE.test(name) ? one : following(name, one),
    ]),
  );
}

function textsIn(items: readonly unknown[]): string[] {
  return items.flatMap((item) => {
    if (typeof item === "string") return decodeText(item);
    if (item instanceof Integer) return String(item.value);
    return typeof item === "number" || typeof item === "bigint" ? String(item) : [];
  });
}
