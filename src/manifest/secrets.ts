import {
  isRecord,
  type KindRef,
  type KubeObject,
  nearSpellings,
  printable,
} from "../core/internal.js";
import { fieldAt, type FieldPath } from "./field-path.js";
import { groupOf, LAST_APPLIED, lastAppliedOf } from "./object.js";
import { decryptedFields } from "./sops/fields.js";
import { type Place, type Sighting, TextIndex } from "./text-index.js";

export const REDACTED = "[redacted]";
const OPEN_FIELDS = new Set(["apiVersion", "kind", "metadata", "type", "immutable"]);
/** A shorter value is masked only as a whole word, or "a" would shred every message. */
const SHORTEST_DISTINCT = 4;
const WORD_CHARACTER = /[\p{L}\p{N}]/u;
/** What Go's `%q` does not print as it is. */
const ESCAPED_BY_GO = /["\\]|[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/gu;
const NEVER_ESCAPED = /^[\w .,:/+=@-]*$/;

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

/**
 * The fields that hold a Secret's values, or decrypted ones. A Secret with a wrong `apiVersion`, or
 * a misspelt kind or field, is as secret as a sound one.
 */
export function secretFields(object: KubeObject): FieldPath[] {
  const decrypted = decryptedFields(object);
  return resemblesSecret(object) ? [...contentFields(object), ...decrypted] : decrypted;
}

function contentFields(object: KubeObject): FieldPath[] {
  const misplaced = ["data", "stringData"].filter((key) => key in object.metadata);
  return [
    ...Object.keys(object).flatMap((key) => (OPEN_FIELDS.has(key) ? [] : [[key]])),
    ...misplaced.map((key) => ["metadata", key]),
  ];
}

function resemblesSecret(object: KubeObject): boolean {
  const { apiVersion, kind } = object;
  if ("stringData" in object) return true;
  // A custom resource of this name usually only refers to a secret.
  if (groupOf(apiVersion).includes(".")) return kind === "Secret" && "data" in object;
  return kind === "Secret" || nearSpellings(kind, ["Secret"]).length > 0;
}

/** The object's decrypted values, and a Secret's own. */
export function plainSecretValues(object: KubeObject): string[] {
  const decrypted = decryptedFields(object).flatMap((path) => leafTexts(fieldAt(object, path)));
  return resemblesSecret(object) ? [...contentValues(object), ...decrypted] : decrypted;
}

/** A Secret's values as they were meant, however wrong its types and its base64 are. */
function contentValues(object: KubeObject): string[] {
  const copy = lastApplied(object);
  const fields = [
    ...contentFields(object).map((path) => [path.at(-1), fieldAt(object, path)] as const),
    ...["data", "stringData"].map((key) => [key, fieldAt(copy, [key])] as const),
  ];
  return fields.flatMap(([key, field]) =>
    leafTexts(field).flatMap((written) => {
      if (key === "stringData") return written;
      const decoded = Buffer.from(written, "base64").toString();
      // Bytes that are not text, and text that was never encoded, show only as they were written.
      return Buffer.from(decoded).toString("base64") === written ? decoded : [written, decoded];
    }),
  );
}

/** All that must not be shown of a Secret, plain and in base64. */
export function secretValues(object: KubeObject): string[] {
  const values = plainSecretValues(object).flatMap((value) => [
    value,
    Buffer.from(value).toString("base64"),
  ]);
  return [...new Set(values)].filter((value) => value !== "");
}

/** In a URL, and in JSON such as a registry's credentials. */
const PASSWORD = /(?<=:\/\/[^\s:/@]*:)[^\s/@]+(?=@)|(?<="password": ?")[^"\\]+(?=")/g;

/** A Secret often holds a password inside a longer value, and another object holds it alone. */
export function withPasswords(value: string): string[] {
  return [value, ...(value.match(PASSWORD) ?? [])];
}

/** Client-side apply keeps an earlier copy of the whole Secret in an annotation. */
function lastApplied(object: KubeObject): unknown {
  const text = fieldAt(object, ["metadata", "annotations", LAST_APPLIED]);
  return lastAppliedOf(object) ?? { stringData: text };
}

export function leafTexts(value: unknown): string[] {
  if (typeof value === "object") return Object.values(value ?? {}).flatMap(leafTexts);
  const isWord = typeof value === "string" || typeof value === "boolean";
  return isWord || typeof value === "number" || typeof value === "bigint" ? [String(value)] : [];
}

/** Masks each secret in `text`, also where it is quoted. */
export function redact(text: string, secrets: readonly string[]): string {
  return redactor(secrets)(text);
}

/** `redact` for many texts, which spells out each secret only once. */
export function redactor(secrets: readonly string[]): (text: string) => string {
  const index = new TextIndex();
  const longestFirst = [...new Set(secrets.flatMap((secret) => [secret, secret.trim()]))].sort(
    (a, b) => b.length - a.length,
  );
  return (text) => {
    // A secret may be a megabyte, and most texts are too short to hold it.
    const fitting = longestFirst.findLastIndex(({ length }) => length > text.length) + 1;
    for (const secret of longestFirst.splice(fitting)) {
      for (const form of new Set(quotedForms(secret))) index.add(form, secret);
    }
    // All places are found first, since masking one secret could break up another that overlaps it.
    const places = index.find(text).filter((place) => isDistinct(place, text));
    return replacePlaces(text, places, () => REDACTED);
  };
}

/** Places that overlap get one mask. */
export function replacePlaces<T extends Place>(
  text: string,
  places: readonly T[],
  maskOf: (place: T) => string,
): string {
  let [result, done] = ["", 0];
  for (const place of places.toSorted((a, b) => a.start - b.start || b.end - a.end)) {
    if (place.start >= done) result += text.slice(done, place.start) + maskOf(place);
    done = Math.max(done, place.end);
  }
  return result + text.slice(done);
}

/** Whether what is at the place is more than a few letters of a longer word. */
export function isDistinct({ start, end }: Place, text: string): boolean {
  if (end - start >= SHORTEST_DISTINCT) return true;
  return !WORD_CHARACTER.test(text.charAt(start - 1) + text.charAt(end));
}

/** The text, and what JSON or Go makes of it when they quote it, once or twice over. */
export function quotedForms(text: string): string[] {
  if (NEVER_ESCAPED.test(text)) return [text];
  return [...new Set(withQuotedForms(text))].flatMap(withQuotedForms);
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

/** A shorter value, such as a port or "true", turns up outside its Secret by chance. */
export const SHORTEST_RECOGNISED = 8;

const INDENT = /(?<=\n)[ \t]+/g;

/** Finds secret values in text, in a time that does not grow with their number. */
export class SecretIndex {
  readonly #forms = new TextIndex();

  add(value: string): void {
    for (const spelling of new Set(formsOf(value))) {
      const form = spelling.replace(INDENT, "");
      if (form.length >= SHORTEST_RECOGNISED) this.#forms.add(form, value);
    }
  }

  /** In order of their start. Indentation is ignored, since templates indent what they embed. */
  find(text: string): Sighting[] {
    const flat = text.replace(INDENT, "");
    const sightings = this.#forms.find(flat);
    if (sightings.length === 0 || flat.length === text.length) return sightings;
    const offsets = offsetsWithIndents(text, flat.length);
    return sightings.map(({ start, end, value }) => ({
      start: offsets[start] ?? 0,
      end: (offsets[end - 1] ?? text.length) + 1,
      value,
    }));
  }
}

/** For each character that is no indentation, where it is in the text. */
function offsetsWithIndents(text: string, count: number): Uint32Array {
  const offsets = new Uint32Array(count);
  let [filled, next] = [0, 0];
  for (const { index, 0: indent } of text.matchAll(INDENT)) {
    while (next < index) offsets[filled++] = next++;
    next += indent.length;
  }
  while (filled < count) offsets[filled++] = next++;
  return offsets;
}

/** The ways in which templates and servers spell a value. */
function formsOf(value: string): string[] {
  return [...new Set([value, value.trim()])].flatMap((plain) => {
    const bytes = Buffer.from(plain);
    const inUrl = encodeURIComponent(bytes.toString());
    return [
      ...quotedForms(plain),
      printable(plain),
      plain.replaceAll("'", "''"),
      inUrl,
      // Go's urlquery.
      inUrl.replaceAll("%20", "+").replace(/[!'()*]/g, percentEscape),
      bytes.toString("base64"),
      ...[0, 1, 2].map((shift) => insideBase64(bytes, shift)),
    ];
  });
}

function percentEscape(character: string): string {
  return `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
}

/** The characters that these bytes alone decide, after `shift` others in a longer encoded text. */
function insideBase64(bytes: Buffer, shift: number): string {
  const encoded = Buffer.concat([Buffer.alloc(shift), bytes]).toString("base64");
  return encoded.slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3));
}
