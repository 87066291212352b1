// Kustomize decodes its settings as Go decodes JSON: keys ignore case, and null is an absent value.
import { adviceFor, clip, isRecord, printable } from "../../core/internal.js";
import type { Entry } from "../entry.js";

/** A plugin's settings are `loose`: unknown keys are passed over, and any scalar serves as text. */
export type Strictness = "strict" | "loose";

/** Checks a value and gives it typed. An absent value gives the type's empty one. */
export type Shape<T> = (value: unknown, entry: Entry, strictness: Strictness) => T;

export type Shaped<S> = S extends Shape<infer T> ? T : never;

type Fields = Readonly<Record<string, Shape<unknown>>>;

/** A map of settings, with its place. */
export type Struct<F extends Fields> = { readonly [K in keyof F]: Shaped<F[K]> } & {
  readonly entry: Entry;
};

export const text: Shape<string> = (value, entry, strictness) => {
  if (isAbsent(value)) return "";
  if (typeof value === "string") return value;
  if (typeof value !== "number" && typeof value !== "bigint" && typeof value !== "boolean") {
    throw mismatch(entry, "a string", value);
  }
  if (strictness === "loose") return String(value);
  throw entry.error(`This must be a string, but YAML reads it as ${typeOf(value)}. Quote it.`);
};

export const flag: Shape<boolean> = (value, entry) => {
  if (isAbsent(value) || typeof value === "boolean") return value ?? false;
  throw mismatch(entry, "true or false", value);
};

export const integer: Shape<number> = (value, entry) => {
  if (isAbsent(value) || Number.isInteger(value)) return Number(value ?? 0);
  throw mismatch(entry, "a whole number", value);
};

export function oneOf<const T extends string>(choices: readonly T[]): Shape<T | undefined> {
  return (value, entry, strictness) => {
    const given = text(value, entry, strictness);
    const choice = choices.find((each) => each === given);
    if (choice !== undefined || given === "") return choice;
    throw entry.error(`This must be one of ${choices.join(", ")}.`);
  };
}

export const anything: Shape<unknown> = (value) => value;

/** A string with its place, such as a path. */
export interface Item {
  readonly text: string;
  readonly entry: Entry;
}

export const item: Shape<Item> = (value, entry, strictness) => ({
  text: text(value, entry, strictness),
  entry,
});

export function optional<T>(shape: Shape<T>): Shape<T | undefined> {
  return (value, ...rest) => (isAbsent(value) ? undefined : shape(value, ...rest));
}

export function list<T>(shape: Shape<T>): Shape<readonly T[]> {
  return (value, entry, strictness) => {
    if (isAbsent(value)) return [];
    if (!Array.isArray(value)) throw mismatch(entry, "a list", value);
    return value.map((each, index) => shape(each, entry.at(index), strictness));
  };
}

/** A map whose keys are the user's own. */
export function map<T>(shape: Shape<T>): Shape<Readonly<Record<string, T>>> {
  return (value, entry, strictness) =>
    Object.fromEntries(
      Object.entries(asMap(value, entry)).map(([key, each]) => [
        key,
        shape(each, entry.at(key), strictness),
      ]),
    );
}

export function struct<F extends Fields>(fields: F): Shape<Struct<F>> {
  const names = Object.keys(fields);
  const known = new Set(names.map((name) => name.toLowerCase()));
  return (value, entry, strictness) => {
    const given = asMap(value, entry);
    // Of two spellings of one key, the one that sorts last counts.
    const spellings = new Map<string, string>();
    for (const key of Object.keys(given).sort()) {
      if (strictness === "strict" && !known.has(key.toLowerCase())) {
        const advice = adviceFor(key, names);
        throw entry.at(key).error(`There is no field ${printable(clip(key, 100))}. ${advice}`);
      }
      spellings.set(key.toLowerCase(), key);
    }
    const decoded = Object.entries(fields).map(([name, shape]) => {
      const key = spellings.get(name.toLowerCase());
      return [name, shape(key && given[key], entry.at(key ?? name), strictness)];
    });
    return { ...Object.fromEntries(decoded), entry } as Struct<F>;
  };
}

function asMap(value: unknown, entry: Entry): Record<string, unknown> {
  if (isAbsent(value) || isRecord(value)) return value ?? {};
  throw mismatch(entry, "a map", value);
}

function isAbsent(value: unknown): value is null | undefined {
  return value === null || value === undefined;
}

function mismatch(entry: Entry, expected: string, value: unknown): Error {
  return entry.error(`This must be ${expected}, not ${typeOf(value)}.`);
}

function typeOf(value: unknown): string {
  if (typeof value === "object") return Array.isArray(value) ? "a list" : "a map";
  return typeof value === "bigint" ? "a number" : `a ${typeof value}`;
}
