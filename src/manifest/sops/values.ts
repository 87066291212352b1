import { type KubeObject, KubewrightError } from "../../core/internal.js";
import type { FieldPath } from "../field-path.js";
import { originOf, setOrigin } from "../object.js";
import {
  isDistinct,
  isSecret,
  quotedForms,
  REDACTED,
  replacePlaces,
  SecretIndex,
  SHORTEST_RECOGNISED,
  withPasswords,
} from "../secrets.js";
import { type Sighting, TextIndex } from "../text-index.js";
import { withDecryptedFields } from "./fields.js";
import { isIdentity, leavesOf } from "./file.js";

/** The values that one call has decrypted, however short. */
export class DecryptedValues implements Iterable<string> {
  readonly #values = new Set<string>();
  readonly #index = new SecretIndex();
  /** The values that are too short for that index. */
  readonly #short = new TextIndex();

  constructor(values: Iterable<string> = []) {
    this.add(values);
  }

  add(values: Iterable<string>): void {
    for (const value of [...values].flatMap(withPasswords)) {
      const core = value.trim();
      if (core === "" || this.#values.has(value)) continue;
      this.#values.add(value);
      this.#index.add(value);
      if (core.length >= SHORTEST_RECOGNISED) continue;
      const forms = [...quotedForms(core), Buffer.from(value).toString("base64")];
      for (const form of forms) this.#short.add(form, value);
    }
  }

  has(value: string): boolean {
    return this.#values.has(value);
  }

  get size(): number {
    return this.#values.size;
  }

  [Symbol.iterator](): Iterator<string> {
    return this.#values.values();
  }

  /** The text without the values. */
  readonly mask = (text: string): string => replacePlaces(text, this.find(text), () => REDACTED);

  /** For `catch`: the error to throw in place of this one. */
  maskError(error: unknown): unknown {
    return this.size > 0 && error instanceof KubewrightError ? error.masked(this.mask) : error;
  }

  /**
   * The object, or a copy that names the fields which hold one of the values, so that every later
   * call masks them. The copy keeps the object's origin.
   */
  readonly mark = (object: KubeObject): KubeObject => {
    if (this.size === 0) return object;
    const paths = leavesOf(object)
      .filter(({ path, value }) => needsMark(object, path) && this.find(String(value)).length > 0)
      .map(({ path }) => path);
    const marked = withDecryptedFields(object, paths);
    if (marked !== object) setOrigin(marked, originOf(object));
    return marked;
  };

  /** Where the values are in the text, in any of their spellings. */
  find(text: string): Sighting[] {
    if (this.size === 0) return [];
    const short = this.#short.find(text).filter((place) => isDistinct(place, text));
    return [...this.#index.find(text), ...short];
  }
}

/** A Secret's content is masked with no mark, and its labels and type are there to be selected. */
function needsMark(object: KubeObject, path: FieldPath): boolean {
  return isSecret(object) ? path[1] === "annotations" : !isIdentity(object, path);
}
