import { resolve } from "node:path";
import {
  abortError,
  isRecord,
  KubewrightError,
  messageOf,
  printable,
} from "../../core/internal.js";
import { readTextFile } from "../../manifest/internal.js";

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

/** A file's text, or undefined if it is missing or blank: its writer may not have finished. */
export async function readIfWritten(
  path: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  try {
    const text = await readTextFile(path, signal);
    return text.trim() === "" ? undefined : text;
  } catch (error) {
    if (signal.aborted) throw abortError(signal);
    if (isRecord(error) && error.code === "ENOENT") return undefined;
    // Node's message repeats the path, so only its code is shown.
    const isSystemError = isRecord(error) && "syscall" in error;
    const reason = isSystemError ? String(error.code) : messageOf(error);
    throw new KubewrightError(
      "INVALID_KUBECONFIG",
      `Cannot read ${describePath(path)} (${printable(reason)}). It must be a readable text file.`,
    );
  }
}

/** Kubeconfig text and keys get pasted where their path belongs, and must not be echoed. */
export function describePath(path: string): string {
  const isContent = /[\n{]|-----BEGIN|LS0tLS1CRUdJTi|eyJ[\w-]+\.|[\w+=]{100}/.test(path);
  return isContent ? "a path that looks like a file's content" : printable(path);
}

const PEM_BLOCK = /-----BEGIN [A-Z0-9 ]+-----[^]*-----END [A-Z0-9 ]+-----/;

export function hasPem(section: Section, key: string): boolean {
  section.forbidBoth(key, `${key}-data`);
  return section.has(key) || section.has(`${key}-data`);
}

/** Reads the file that `key` names, or decodes its `-data` twin. */
export async function readPem(
  section: Section,
  key: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  if (!hasPem(section, key)) return undefined;
  const path = section.path(key);
  if (path === undefined) {
    const data = section.requiredText(`${key}-data`);
    const pem = PEM_BLOCK.test(data) ? data : Buffer.from(data, "base64").toString();
    if (PEM_BLOCK.test(pem)) return pem;
    throw section.invalid(`${key}-data is neither PEM nor base64 of PEM`);
  }
  const pem = await readIfWritten(path, signal);
  if (pem === undefined) {
    throw new KubewrightError(
      "KUBECONFIG_NOT_FOUND",
      `The ${key} of ${printable(section.place)} is missing or empty: ${describePath(path)}. ` +
        "Create the file, or correct the path.",
    );
  }
  if (PEM_BLOCK.test(pem)) return pem;
  throw section.invalid(`its ${key}, ${describePath(path)}, is not a PEM file`);
}
