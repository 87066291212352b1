import { printable } from "../core/internal.js";
import { quotedForms } from "./secrets.js";

/** A shorter value, such as a port or "true", turns up outside its Secret by chance. */
export const SHORTEST_RECOGNISED = 8;

const INDENT = /(?<=\n)[ \t]+/g;
const HASH_BASE = 31;
const HASH_OF_FIRST = (HASH_BASE ** (SHORTEST_RECOGNISED - 1)) | 0;

/** Where a text shows a secret value. */
export interface Sighting {
  readonly start: number;
  readonly end: number;
  readonly value: string;
}

/** Finds secret values in text, in a time that does not grow with their number. */
export class SecretIndex {
  readonly #valueByForm = new Map<string, string>();
  /** By the hash of a form's first characters. */
  readonly #lengths = new Map<number, Set<number>>();

  add(value: string): void {
    for (const form of formsOf(value).map((each) => each.replace(INDENT, ""))) {
      if (form.length < SHORTEST_RECOGNISED) continue;
      this.#valueByForm.set(form, value);
      const hash = hashOfStart(form);
      this.#lengths.set(hash, (this.#lengths.get(hash) ?? new Set()).add(form.length));
    }
  }

  /** In order of their start. Indentation is ignored, since templates indent what they embed. */
  find(text: string): Sighting[] {
    const flat = text.replace(INDENT, "");
    const sightings: Sighting[] = [];
    let hash = hashOfStart(flat);
    for (let start = 0; start + SHORTEST_RECOGNISED <= flat.length; start++) {
      const lengths = this.#lengths.get(hash);
      if (lengths) sightings.push(...this.#matchesAt(flat, start, lengths));
      const rest = hash - Math.imul(flat.charCodeAt(start), HASH_OF_FIRST);
      hash = (Math.imul(rest, HASH_BASE) + flat.charCodeAt(start + SHORTEST_RECOGNISED)) | 0;
    }
    return sightings.map(({ start, end, value }) => ({
      start: offsetWithIndents(text, start),
      end: offsetWithIndents(text, end - 1) + 1,
      value,
    }));
  }

  #matchesAt(text: string, start: number, lengths: ReadonlySet<number>): Sighting[] {
    return [...lengths].flatMap((length) => {
      const form = text.slice(start, start + length);
      const value = this.#valueByForm.get(form);
      return value === undefined ? [] : [{ start, end: start + form.length, value }];
    });
  }
}

function hashOfStart(text: string): number {
  let hash = 0;
  for (let at = 0; at < SHORTEST_RECOGNISED; at++) {
    hash = (Math.imul(hash, HASH_BASE) + text.charCodeAt(at)) | 0;
  }
  return hash;
}

function offsetWithIndents(text: string, offset: number): number {
  for (const { index, 0: indent } of text.matchAll(INDENT)) {
    if (index > offset) break;
    offset += indent.length;
  }
  return offset;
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
