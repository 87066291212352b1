import { resolve } from "node:path";
import { isRecord, KubewrightError, printable } from "../../core/internal.js";

/**
 * One mapping of a configuration, read field by field. Its errors name the place and the field but
 * never a value, and its values are hidden from inspection. As in kubectl, null and "" mean unset.
 */
export class Section {
  readonly #fields: Readonly<Record<string, unknown>>;
  /** For messages: `user "admin" of /etc/kubeconfig`. */
  readonly place: string;
  /** What relative paths start from. */
  readonly folder: string;

  constructor(fields: unknown, place: string, folder: string) {
    this.place = place;
    this.folder = folder;
    const mapping = fields ?? {};
    if (!isRecord(mapping)) throw this.invalid("it must be a mapping");
    this.#fields = mapping;
  }

  invalid(problem: string): KubewrightError {
    return new KubewrightError(
      "INVALID_KUBECONFIG",
      printable(`Cannot use ${this.place}: ${problem}.`),
    );
  }

  keys(): string[] {
    return Object.keys(this.#fields);
  }

  raw(key: string): unknown {
    const value = this.#fields[key];
    return value === null || value === "" ? undefined : value;
  }

  has(key: string): boolean {
    return this.raw(key) !== undefined;
  }

  text(key: string): string | undefined {
    const value = this.raw(key);
    if (value === undefined || typeof value === "string") return value;
    throw this.invalid(`${key} must be a string; in YAML, put it in quotes`);
  }

  requiredText(key: string): string {
    const value = this.text(key);
    if (value === undefined) throw this.invalid(`${key} is missing`);
    return value;
  }

  path(key: string): string | undefined {
    const value = this.text(key);
    return value && resolve(this.folder, value);
  }

  flag(key: string): boolean {
    const value = this.raw(key) ?? false;
    if (typeof value === "boolean") return value;
    throw this.invalid(`${key} must be true or false, without quotes`);
  }

  texts(key: string): string[] {
    const items = this.#list(key);
    if (items.every((item) => typeof item === "string")) return [...items];
    throw this.invalid(`${key} must hold only strings; in YAML, put each in quotes`);
  }

  section(key: string, place: string = `${key} of ${this.place}`): Section {
    return new Section(this.raw(key), place, this.folder);
  }

  sections(key: string): Section[] {
    return this.#list(key).map(
      (item, index) => new Section(item, `${key}[${index}] of ${this.place}`, this.folder),
    );
  }

  forbidBoth(first: string, second: string): void {
    if (this.has(first) && this.has(second)) {
      throw this.invalid(`it has both ${first} and ${second}; remove one`);
    }
  }

  #list(key: string): unknown[] {
    const value = this.raw(key) ?? [];
    if (Array.isArray(value)) return value as unknown[];
    throw this.invalid(`${key} must be a list`);
  }
}
