import {
  asRecord,
  isRecord,
  type KubewrightError,
  optionError,
  printable,
} from "../core/internal.js";

/** The way to one field: keys of maps and indexes of lists. */
export type FieldPath = readonly (string | number)[];

/**
 * Picks the entries whose fields print as given: `[type=Ready]`. With no conditions it picks them
 * all: `[*]`. The empty field name stands for the entry itself: `[="x"]`.
 */
interface Selector {
  readonly where: readonly (readonly [field: string, value: string])[];
}

/** A path that may lead to many fields. */
export type FieldPattern = readonly (string | number | Selector)[];

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"|'[^']*'`;
const CONDITION = String.raw`([\w-]*)==?(${QUOTED}|[^,\]"'=]*)`;
const STEP = new RegExp(
  [
    String.raw`(?:^\.?|\.)(?<name>(?:[^.[\]{}"\s\\]|\\.)+)`,
    String.raw`\.?\[(?<quoted>${QUOTED})\]`,
    String.raw`\[(?<conditions>${CONDITION}(?:,${CONDITION})*)\]`,
    String.raw`\[(?<bare>[^[\]"'=?]+)\]`,
  ].join("|"),
  "gy",
);
const PLAIN_KEY = /^[A-Za-z_$][\w$-]*$/;

/** Reads our own spelling of a path, and those in the server's errors. */
export function parseFieldPattern(text: string): FieldPattern {
  const matches = [...text.matchAll(STEP)];
  const length = matches.reduce((sum, [match]) => sum + match.length, 0);
  if (text === "" || length < text.length) throw malformed(text);
  try {
    return matches.map(({ groups }) => toStep(groups ?? {}));
  } catch {
    throw malformed(text);
  }
}

function toStep(groups: Partial<Record<string, string>>): FieldPattern[number] {
  const { name, quoted, conditions, bare = "" } = groups;
  if (name === "*" || bare === "*") return { where: [] };
  if (name !== undefined) return name.replace(/\\(.)/g, "$1");
  if (quoted !== undefined) return unquote(quoted);
  if (conditions === undefined) return isIndex(bare) ? Number(bare) : bare;
  const pairs = [...conditions.matchAll(new RegExp(CONDITION, "g"))];
  return { where: pairs.map(([, field = "", value = ""]) => [field, unquote(value)]) };
}

function unquote(text: string): string {
  if (text.startsWith('"')) return JSON.parse(text) as string;
  return text.startsWith("'") ? text.slice(1, -1) : text;
}

function isIndex(text: string): boolean {
  return /^(?:0|[1-9]\d{0,14})$/.test(text);
}

function malformed(text: string): KubewrightError {
  return optionError(
    `"${printable(text)}" is not a field path. Write it like spec.containers[0].image, ` +
      `metadata.labels["a.b/c"], webhooks[*].clientConfig or status.conditions[type=Ready].status.`,
  );
}

/** The paths in `root` that the pattern leads to. */
export function matchFields(root: unknown, pattern: FieldPattern): FieldPath[] {
  let [step] = pattern;
  if (step === undefined) return [[]];
  for (let used = 1; ; used++) {
    const paths = keysMatching(root, step).flatMap((key) =>
      matchFields(fieldAt(root, [key]), pattern.slice(used)).map((path) => [key, ...path]),
    );
    const next = pattern[used];
    if (paths.length > 0 || typeof step !== "string" || typeof next !== "string") return paths;
    // The server leaves the dots in a key bare: .data.config.yaml
    const joined: string = `${step}.${next}`;
    if (!isRecord(root) || !Object.keys(root).some((key) => key.startsWith(joined))) return [];
    step = joined;
  }
}

function keysMatching(parent: unknown, step: FieldPattern[number]): (string | number)[] {
  if (typeof step !== "object") {
    if (fieldAt(parent, [step]) === undefined) return [];
    return [Array.isArray(parent) ? Number(step) : String(step)];
  }
  const keys = Array.isArray(parent) ? [...parent.keys()] : Object.keys(asRecord(parent));
  return keys.filter((key) =>
    step.where.every(([field, text]) =>
      printsAs(fieldAt(parent, field === "" ? [key] : [key, field]), text),
    ),
  );
}

function printsAs(value: unknown, text: string): boolean {
  return ["string", "number", "bigint", "boolean"].includes(typeof value) && String(value) === text;
}

/** Follows own properties only, so `constructor` and `length` are not fields. */
export function fieldAt(root: unknown, path: FieldPath): unknown {
  let value = root;
  for (const step of path) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, step))
      return undefined;
    if (step === "length" && Array.isArray(value)) return undefined;
    value = (value as Record<string, unknown>)[step];
  }
  return value;
}

/** Assignment, except that `__proto__` is a key like any other. */
export function setField(map: Record<string, unknown>, key: string, value: unknown): void {
  if (key !== "__proto__") map[key] = value;
  else {
    Object.defineProperty(map, key, {
      value,
      enumerable: true,
      writable: true,
      configurable: true,
    });
  }
}

/** Safe to print, and `parseFieldPattern` reads it back. */
export function formatFieldPath(path: FieldPath): string {
  return path
    .map((step, index) => {
      if (typeof step === "number") return `[${step}]`;
      if (!PLAIN_KEY.test(step)) return `[${printable(JSON.stringify(step))}]`;
      return index === 0 ? step : `.${step}`;
    })
    .join("");
}

// A status or a set of values may hold anything, so nothing here assumes a shape.
export function textAt(root: unknown, ...path: string[]): string | undefined {
  const value = fieldAt(root, path);
  return typeof value === "string" && value !== "" ? value : undefined;
}

export function numberAt(root: unknown, ...path: string[]): number | undefined {
  const value = fieldAt(root, path);
  return typeof value === "number" ? value : undefined;
}

export function listAt(root: unknown, ...path: string[]): unknown[] {
  const value = fieldAt(root, path);
  return Array.isArray(value) ? value : [];
}

/** `root` with one field set, or removed if `value` is undefined. Only what changes is copied. */
export function withField<T>(root: T, path: FieldPath, value: unknown): T {
  return withFields(root, [[path, value]]);
}

/** `withField` for each in turn. A map is copied once, however many of its fields change. */
export function withFields<T>(root: T, fields: Iterable<readonly [FieldPath, unknown]>): T {
  const copies = new Set<unknown>();
  const put = (node: unknown, [step, ...rest]: FieldPath, value: unknown): unknown => {
    if (step === undefined) return value;
    const child = put(fieldAt(node, [step]), rest, value);
    if (Array.isArray(node)) {
      const list = copies.has(node) ? node : node.with(Number(step), child);
      list[Number(step)] = child;
      copies.add(list);
      return list;
    }
    const map = copies.has(node) ? asRecord(node) : { ...asRecord(node) };
    if (child === undefined) Reflect.deleteProperty(map, step);
    else setField(map, String(step), child);
    copies.add(map);
    return map;
  };
  let result: unknown = root;
  for (const [path, value] of fields) {
    if (fieldAt(result, path) !== value) result = put(result, path, value);
  }
  return result as T;
}
