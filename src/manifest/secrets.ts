import { isRecord, type KindRef, type KubeObject } from "../core/object.js";
import { fieldAt } from "./field-path.js";
import { LAST_APPLIED, lastAppliedOf } from "./last-applied.js";

const MASK = "[redacted]";
/** A shorter value is masked only as a whole word, or "a" would shred every message. */
const SHORTEST_DISTINCT = 4;
const WORD_CHARACTER = /[\p{L}\p{N}]/u;
/** What Go's `%q` does not print as it is. */
const ESCAPED_BY_GO = /["\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu;

export function isSecret({ apiVersion, kind }: KindRef): boolean {
  return kind === "Secret" && apiVersion === "v1";
}

/** A Secret, or a patch of one, as the server stores it: with `stringData` moved into `data`. */
export function foldStringData<T extends Record<string, unknown>>(secret: T): T {
  const { stringData, ...rest } = secret;
  if (!isRecord(stringData)) return secret;
  const encoded = Object.entries(stringData).map(([key, value]): [string, unknown] => [
    key,
    typeof value === "string" ? Buffer.from(value).toString("base64") : (value ?? ""),
  ]);
  const data = { ...(isRecord(rest.data) && rest.data), ...Object.fromEntries(encoded) };
  return { ...(rest as T), data };
}

/** All that must not be shown of a Secret, plain and in base64, however wrong its types are. */
export function secretValues(object: KubeObject): string[] {
  if (!isSecret(object)) return [];
  const values = [object, lastApplied(object)].flatMap((secret) => {
    const encoded = leaves(fieldAt(secret, ["data"]));
    const written = [...encoded, ...leaves(fieldAt(secret, ["stringData"]))];
    return [
      ...written,
      ...written.map((value) => Buffer.from(value).toString("base64")),
      ...encoded.map((value) => Buffer.from(value, "base64").toString()),
    ];
  });
  return [...new Set(values)].filter((value) => value !== "");
}

/** Client-side apply keeps an earlier copy of the whole Secret in an annotation. */
function lastApplied(object: KubeObject): unknown {
  const text = fieldAt(object, ["metadata", "annotations", LAST_APPLIED]);
  return lastAppliedOf(object) ?? { stringData: text };
}

function leaves(value: unknown): string[] {
  if (typeof value === "object") return Object.values(value ?? {}).flatMap(leaves);
  const isWord = typeof value === "string" || typeof value === "boolean";
  return isWord || typeof value === "number" || typeof value === "bigint" ? [String(value)] : [];
}

/** Masks each secret in `text`, also where JSON or Go has quoted it, once or twice over. */
export function redact(text: string, secrets: readonly string[]): string {
  const forms = new Set(
    secrets
      .flatMap((secret) => [secret, secret.trim()])
      .filter((secret) => secret !== "" && secret.length <= text.length)
      .flatMap(withQuotedForms)
      .flatMap(withQuotedForms),
  );
  // All places are found first, since masking one secret could break up another that overlaps it.
  const places = [...forms].flatMap((form) => placesOf(form, text)).sort(([a], [b]) => a - b);
  let [result, done] = ["", 0];
  for (const [start, end] of places) {
    if (start >= done) result += text.slice(done, start) + MASK;
    done = Math.max(done, end);
  }
  return result + text.slice(done);
}

function placesOf(form: string, text: string): [start: number, end: number][] {
  const places: [number, number][] = [];
  for (let at = text.indexOf(form); at !== -1; at = text.indexOf(form, at + form.length)) {
    const end = at + form.length;
    const isInsideWord = WORD_CHARACTER.test(text.charAt(at - 1) + text.charAt(end));
    if (form.length >= SHORTEST_DISTINCT || !isInsideWord) places.push([at, end]);
  }
  return places;
}

function withQuotedForms(text: string): string[] {
  const json = JSON.stringify(text).slice(1, -1);
  const goJson = json.replace(/[<>&\u2028\u2029]/g, (character) => hexEscape("u", 4, character));
  return [text, json, goJson, text.replace(ESCAPED_BY_GO, goEscape)];
}

function goEscape(character: string): string {
  const letter = 'abfnrtv"\\'['\x07\b\f\n\r\t\v"\\'.indexOf(character)];
  if (letter !== undefined) return `\\${letter}`;
  if (character < "\x80") return hexEscape("x", 2, character);
  return character.length === 1 ? hexEscape("u", 4, character) : hexEscape("U", 8, character);
}

function hexEscape(letter: string, width: number, character: string): string {
  return `\\${letter}${(character.codePointAt(0) ?? 0).toString(16).padStart(width, "0")}`;
}
