export interface Place {
  readonly start: number;
  readonly end: number;
}

/** One place in a text where a value appears. */
export interface Sighting extends Place {
  readonly value: string;
}

const WINDOW = 8;
const HASH_BASE = 31;
const HASH_OF_FIRST = (HASH_BASE ** (WINDOW - 1)) | 0;

/** Finds many strings in a text, in a time that does not grow with their number. */
export class TextIndex {
  readonly #valueByForm = new Map<string, string>();
  /** The lengths of the forms that fill the window, by the hash of their start. */
  readonly #long = new Map<number, Set<number>>();
  /** Those of the others, by their first character. */
  readonly #short = new Map<number, Set<number>>();

  /** `form` is one spelling of `value`. */
  add(form: string, value: string): void {
    if (form === "") return;
    this.#valueByForm.set(form, value);
    const [lengths, key] =
      form.length < WINDOW ? [this.#short, form.charCodeAt(0)] : [this.#long, hashOfStart(form)];
    lengths.set(key, (lengths.get(key) ?? new Set()).add(form.length));
  }

  /** In order of their start. They may overlap. */
  find(text: string): Sighting[] {
    const sightings: Sighting[] = [];
    if (this.#valueByForm.size === 0) return sightings;
    const tryAt = (start: number, lengths: ReadonlySet<number> | undefined): void => {
      if (!lengths) return;
      for (const length of lengths) {
        const end = start + length;
        const value = end > text.length ? undefined : this.#valueByForm.get(text.slice(start, end));
        if (value !== undefined) sightings.push({ start, end, value });
      }
    };
    const hasShort = this.#short.size > 0;
    let hash = hashOfStart(text);
    for (let start = 0; start < text.length; start++) {
      const first = text.charCodeAt(start);
      tryAt(start, this.#long.get(hash));
      if (hasShort) tryAt(start, this.#short.get(first));
      const rest = hash - Math.imul(first, HASH_OF_FIRST);
      hash = (Math.imul(rest, HASH_BASE) + text.charCodeAt(start + WINDOW)) | 0;
    }
    return sightings;
  }
}

function hashOfStart(text: string): number {
  let hash = 0;
  for (let at = 0; at < WINDOW; at++) hash = (Math.imul(hash, HASH_BASE) + text.charCodeAt(at)) | 0;
  return hash;
}
