import type { CallOptions } from "./deadline.js";
import { KubewrightError } from "./error.js";
import { isRecord, type KindRef, type ObjectRef } from "./object.js";
import { clip, nearSpellings, printable } from "./text.js";

/** Gives the value as inner code takes it, or throws `INVALID_OPTION`. It never gets `undefined`. */
export type Parser<T> = (value: unknown, name: string) => T;

type RequiredParser<T> = Parser<T> & { readonly isRequired: true };

/** Every key that an object may have. The compiler sees to it that none is left out. */
export type Table<T> = {
  readonly [K in keyof T]-?: undefined extends T[K]
    ? Parser<Exclude<T[K], undefined>>
    : RequiredParser<T[K]>;
};

export type AnyTable = Readonly<Record<string, Parser<unknown>>>;

/** What becomes of the keys that a table lacks. Any other key is refused. */
export interface OtherKeys {
  /** Options of related calls that are harmless in this one. They are checked, and then dropped. */
  readonly siblings?: AnyTable;
  /** Advice for a wrong key that is no misspelling, such as a flag of helm. */
  readonly hints?: Readonly<Record<string, string>>;
}

const LONGEST_QUOTE = 100;

/** Parses the options of one public call. The result is a copy, with no key that is `undefined`. */
export function parseOptions<T>(
  call: string,
  given: unknown,
  table: Table<T>,
  otherKeys: OtherKeys = {},
): T {
  if (given !== undefined && !isOptionsObject(given)) {
    throw optionError(`The options of ${call} must be an object, not ${typeOf(given)}.`);
  }
  return parseKeys({ taker: call, prefix: "" }, given ?? {}, table, otherKeys) as T;
}

/** An object inside the options, such as a reference or a rule. */
export function shape<T>(table: Table<T>, otherKeys: OtherKeys = {}): Parser<T> {
  return (value, name) => {
    if (!isOptionsObject(value)) throw wrongType(name, value, "an object");
    return parseKeys({ taker: name, prefix: `${name}.` }, value, table, otherKeys) as T;
  };
}

function parseKeys(
  { taker, prefix }: { taker: string; prefix: string },
  given: Record<string, unknown>,
  table: AnyTable,
  { siblings = {}, hints = {} }: OtherKeys,
): Record<string, unknown> {
  for (const key of Object.keys(given)) {
    if (Object.hasOwn(table, key)) continue;
    const sibling = Object.hasOwn(siblings, key) ? siblings[key] : undefined;
    if (!sibling) {
      const advice = adviceFor(key, Object.keys(table), hints);
      throw optionError(`${taker} has no option ${printable(clip(key, LONGEST_QUOTE))}. ${advice}`);
    }
    if (given[key] !== undefined) sibling(given[key], prefix + key);
  }
  const parsed: Record<string, unknown> = {};
  for (const [key, parse] of Object.entries(table)) {
    const value = given[key];
    if (value !== undefined) parsed[key] = parse(value, prefix + key);
    else if ("isRequired" in parse) throw optionError(`${taker} needs the option ${key}.`);
  }
  return parsed;
}

/** What to say of a key that is not among `known`. */
export function adviceFor(
  key: string,
  known: readonly string[],
  hints: Readonly<Record<string, string>> = {},
): string {
  const plain = (word: string): string => word.replace(/[-_ ]/g, "").toLowerCase();
  const hint = Object.entries(hints).find(([word]) => plain(word) === plain(key));
  if (hint) return hint[1];
  const meant =
    known.find((word) => plain(word) === plain(key)) ??
    nearSpellings(key, known)[0] ??
    (key === "ns" || key === "n" ? known.find((word) => word === "namespace") : undefined) ??
    known.find((word) => key.length > 3 && plain(word).includes(plain(key))) ??
    known.find((word) => word.length > 3 && plain(key).includes(plain(word)));
  return meant ? didYouMean(meant) : `It takes ${known.toSorted().join(", ") || "none"}.`;
}

export function didYouMean(option: string): string {
  return `Did you mean ${option}?`;
}

export function required<T>(parse: Parser<T>): RequiredParser<T> {
  return Object.assign((value: unknown, name: string) => parse(value, name), {
    isRequired: true as const,
  });
}

/** The same table without some keys. */
export function without<T extends AnyTable, K extends keyof T & string>(
  table: T,
  ...keys: readonly K[]
): Omit<T, K> {
  const entries = Object.entries(table).filter(([key]) => !keys.includes(key as K));
  return Object.fromEntries(entries) as Omit<T, K>;
}

/** Options often come from JSON or the environment, where `"false"` would be true. */
export const boolean: Parser<boolean> = (value, name) => {
  if (typeof value !== "boolean") throw invalidOption(name, value, "true or false");
  return value;
};

/** Any string. The message quotes no value, so this also suits a password. */
export const string: Parser<string> = (value, name) => {
  if (typeof value !== "string") throw wrongType(name, value, "a string");
  return value;
};

/** An empty string usually comes from an unset variable, and must not pass for an absent option. */
export const nonEmptyString: Parser<string> = (value, name) => {
  if (value === "")
    throw optionError(`The option ${name} is empty. Give it a value, or leave it out.`);
  return string(value, name);
};

export function matching(pattern: RegExp, expected: string): Parser<string> {
  return (value, name) => {
    if (typeof value !== "string" || !pattern.test(value)) {
      throw invalidOption(name, value, expected);
    }
    return value;
  };
}

export function oneOf<const T extends string | boolean>(choices: readonly T[]): Parser<T> {
  return (value, name) => {
    const choice = choices.find((each) => each === value);
    if (choice === undefined) throw invalidOption(name, value, `one of ${choices.join(", ")}`);
    return choice;
  };
}

export function numberWhere(holds: (value: number) => boolean, expected: string): Parser<number> {
  return (value, name) => {
    if (typeof value !== "number" || !holds(value)) throw invalidOption(name, value, expected);
    return value;
  };
}

export function wholeNumber(least: number): Parser<number> {
  return numberWhere((n) => Number.isInteger(n) && n >= least, `a whole number, ${least} or more`);
}

export const duration: Parser<number> = numberWhere((ms) => ms >= 0, "0 or more");

export function listOf<T>(parse: Parser<T>): Parser<readonly T[]> {
  return (value, name) => {
    if (!Array.isArray(value)) throw wrongType(name, value, "a list");
    return Array.from(value, (item: unknown, index) => parse(item ?? null, `${name}[${index}]`));
  };
}

/** A map whose keys are the user's own, such as labels. */
export function mapOf<T>(parse: Parser<T>): Parser<Readonly<Record<string, T>>> {
  return (value, name) => {
    if (!isOptionsObject(value)) throw wrongType(name, value, "an object");
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    return Object.fromEntries(
      entries.map(([key, item]) => [key, parse(item, `${name}.${printable(key)}`)]),
    );
  };
}

export function callback<T extends (...args: never[]) => unknown>(): Parser<T> {
  return (value, name) => {
    if (typeof value !== "function") throw wrongType(name, value, "a function");
    return value as T;
  };
}

/** For a value that only its reader can judge, such as a kubeconfig's field. */
export function asGiven<T>(): Parser<T> {
  return (value) => value as T;
}

/** A table that only knows its keys. */
export function anyValues(keys: readonly string[]): AnyTable {
  return Object.fromEntries(keys.map((key) => [key, asGiven()]));
}

export const namespaceName: Parser<string> = matching(
  /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/,
  "at most 63 lower-case letters, digits and dashes",
);

const abortSignal: Parser<AbortSignal> = (value, name) => {
  // A signal from another realm, such as a test runner's sandbox, is no instance of ours.
  if (!isRecord(value) || typeof value.throwIfAborted !== "function") {
    throw wrongType(name, value, "an AbortSignal");
  }
  return value as unknown as AbortSignal;
};

export const CALL_OPTIONS: Table<CallOptions> = {
  signal: abortSignal,
  timeoutMs: numberWhere((ms) => ms > 0, "above 0"),
};

/** Hints for options that belong to `connect`, and are passed to a call by mistake. */
export const CALL_HINTS: Readonly<Record<string, string>> = {
  context: "Pass context to connect.",
  kubeContext: "Pass context to connect.",
  kubeconfig: "Pass kubeconfig to connect.",
  kubeconfigPath: "Pass kubeconfigPath to connect.",
  timeout: didYouMean("timeoutMs"),
};

/** Quotes the value, so it must not be one that may be secret. */
export function invalidOption(option: string, value: unknown, expected: string): KubewrightError {
  const isScalar = ["number", "boolean", "bigint"].includes(typeof value);
  const text = typeof value === "string" && printable(JSON.stringify(clip(value, LONGEST_QUOTE)));
  const given = text || (isScalar ? String(value) : typeOf(value));
  return optionError(`The option ${option} must be ${expected}, not ${given}.`);
}

/** Names the value's type alone. */
export function wrongType(option: string, value: unknown, expected: string): KubewrightError {
  return optionError(`The option ${option} must be ${expected}, not ${typeOf(value)}.`);
}

/** A Promise or a Map has no keys of its own, and would pass for no options at all. */
function isOptionsObject(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && ["Object", "Module", "AbortController"].includes(tagOf(value));
}

function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

function typeOf(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (Array.isArray(value)) return "a list";
  const type = typeof value === "object" && !isOptionsObject(value) ? tagOf(value) : typeof value;
  return `${/^[aeiou]/i.test(type) ? "an" : "a"} ${type}`;
}

export function optionError(message: string): KubewrightError {
  return new KubewrightError("INVALID_OPTION", message);
}

export const KIND_REF: Table<KindRef> = {
  apiVersion: required(nonEmptyString),
  kind: required(nonEmptyString),
};

export const objectRef: Parser<ObjectRef> = shape<ObjectRef>(
  { ...KIND_REF, name: required(nonEmptyString), namespace: nonEmptyString },
  { hints: { metadata: "A reference is { apiVersion, kind, name, namespace }, not an object." } },
);

const kindAlone = shape<KindRef>(KIND_REF, { siblings: { name: asGiven(), namespace: asGiven() } });

/** A reference or a whole object names its kind as well. */
export const kindRef: Parser<KindRef> = (value, name) =>
  isRecord(value) && "metadata" in value
    ? kindAlone({ apiVersion: value.apiVersion, kind: value.kind }, name)
    : kindAlone(value, name);
