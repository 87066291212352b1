// The dotted paths of replacements and vars: `spec.containers.[name=web].args.0`.
import { KubewrightError, printable } from "../../core/internal.js";
import { MAX_DEPTH } from "../../manifest/internal.js";
import { compilePattern } from "../../patch/internal.js";
import { buildError } from "../resource.js";

export type Shape = "map" | "list" | "scalar" | "null";

/** What a path walks through: a resource, or a document inside one of its strings. */
export interface Field<Self> {
  readonly shape: Shape;
  readonly text: string;
  /** The text with its quotes and its comment. */
  readonly written: string;
  field(key: string): Self | undefined;
  items(): Self[];
  add(key: string, shape: Shape): Self;
  append(shape: Shape): Self;
  opened(): Self;
  setText(text: string): void;
  error(problem: string): KubewrightError;
}

const INDEX = /^(?:\+?\d+|-0+)$/;

/** Splits at each separator that has no backslash before it. One at the start means nothing. */
export function splitPath(path: string, separator: "/" | "."): string[] {
  const parts = path.split(separator === "/" ? /(?<!\\)\// : /(?<!\\)\./);
  if (parts.length > MAX_DEPTH) {
    const message = `A field path has more than ${MAX_DEPTH} steps, which is the limit.`;
    throw new KubewrightError("LIMIT_EXCEEDED", message);
  }
  if (parts.length > 1 && parts[0] === "") parts.shift();
  return parts.map((part) => part.replaceAll(`\\${separator}`, separator));
}

/** Brackets keep their dots: `[name=a.b]` picks items of a list, and `[a.b]` is a key. */
export function splitDotted(path: string): string[] {
  const parts = splitPath(path, ".");
  const steps: string[] = [];
  for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
    if (part.startsWith("[") && !part.endsWith("]")) {
      const last = parts.findIndex((each) => each.endsWith("]"));
      part = [part, ...parts.splice(0, last < 0 ? parts.length : last + 1)].join(".");
      if (!part.includes("=")) part = part.replace(/^[[\]]+/, "").replace(/(?<![[\]])[[\]]+$/, "");
    }
    steps.push(part);
  }
  return steps;
}

/** Whether a step picks from a list, and so cannot be the key of a map. */
export function isListStep(step: string): boolean {
  return /^(?:[+-]?\d+|-|\*)$/.test(step) || isFilter(step);
}

function isFilter(step: string): boolean {
  return step.startsWith("[") && step.endsWith("]");
}

/** With no key, the filter looks at the item itself. */
function parseFilter(step: string): { key: string; value: string } {
  const equals = step.indexOf("=");
  if (equals < 0) {
    throw buildError(
      `${printable(step)} in a field path must be [key=value]. Only a key with a dot takes brackets.`,
    );
  }
  return { key: step.slice(1, equals), value: step.slice(equals + 1, -1) };
}

/** The shape that a new field needs for the path to go on. */
function shapeBefore(next: string | undefined, last: Shape): Shape {
  if (!next) return last;
  return isFilter(next) || INDEX.test(next) ? "list" : "map";
}

function appendMatch<F extends Field<F>>(list: F, key: string, value: string): F {
  const item = list.append(key ? "map" : "scalar");
  (key ? item.add(key, "scalar") : item).setText(value);
  return item;
}

/** The one field at a path. A filter takes the first item that equals it, and `-` the last item. */
export function lookup<F extends Field<F>>(
  root: F,
  path: readonly string[],
  create?: Shape,
): F | undefined {
  const steps = path.map((step) => step.trim()).filter(Boolean);
  let field: F | undefined = root;
  for (const [index, step] of steps.entries()) {
    field = stepInto(field, step, create && shapeBefore(steps[index + 1], create));
    if (!field) return undefined;
  }
  return field;
}

function stepInto<F extends Field<F>>(from: F, step: string, create?: Shape): F | undefined {
  if (step === "-") return from.items().at(-1);
  if (INDEX.test(step)) return from.items()[Math.abs(Number(step))];
  if (isFilter(step)) {
    const { key, value } = parseFilter(step);
    const found = from
      .items()
      .find((item) => (key ? item.shape === "map" && item.field(key)?.text : item.text) === value);
    return found ?? (create && appendMatch(from, key, value));
  }
  if (isListStep(step)) throw buildError(`This field path cannot have the step ${step}.`);
  if (from.shape === "null") return undefined;
  return from.field(step) ?? (create && from.add(step, create));
}

/** A step of a path that may lead to many fields. A filter's value is a regular expression. */
export interface PatternStep {
  readonly text: string;
  readonly matches?: (text: string) => boolean;
}

export async function compileSteps(path: readonly string[]): Promise<PatternStep[]> {
  const steps: PatternStep[] = [];
  for (const text of path) {
    if (!isFilter(text)) steps.push({ text });
    else
      steps.push({
        text,
        matches: await compilePattern(parseFilter(text).value, { anchored: false }),
      });
  }
  return steps;
}

/** Every field at a path. `*` takes all the items of a list. */
export function lookupAll<F extends Field<F>>(
  from: F,
  [step, ...rest]: readonly PatternStep[],
  create?: Shape,
): F[] {
  if (!step) return [from];
  const { text, matches } = step;
  const below = (field: F): F[] => lookupAll(field, rest, create);
  const shape = create && shapeBefore(rest[0]?.text, create);
  if (text === "*") return from.items().flatMap(below);
  if (INDEX.test(text)) {
    const [items, index] = [from.items(), Math.abs(Number(text))];
    const item = items[index] ?? (shape && index === items.length && from.append(shape));
    if (!item) throw from.error(`has no item ${index}`);
    return below(item);
  }
  if (isFilter(text)) {
    const { key, value } = parseFilter(text);
    const isMatch = (item: F): boolean => {
      const tested = key ? item.shape === "map" && item.field(key) : item;
      return tested ? matches?.(tested.written) === true : false;
    };
    // A filter with no key ends the path.
    const pick = (items: F[]): F[] => items.filter(isMatch).flatMap(key ? below : (item) => [item]);
    const found = pick(from.items());
    return found.length > 0 || !create ? found : pick([appendMatch(from, key, value)]);
  }
  if (text === "") throw from.error("has no field with an empty name");
  const field = from.field(text) ?? (shape && from.add(text, shape));
  if (!field) return [];
  const isDocument = rest.length > 0 && (field.shape === "scalar" || field.shape === "null");
  return below(isDocument ? field.opened() : field);
}
