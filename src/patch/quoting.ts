// kustomize writes a new scalar in the style of the old one, so a number that takes the place of
// quoted text becomes text.
import {
  resolveKustomizeScalar,
  resolvePlainScalar,
  type ScalarStyle,
  setField,
  setStyle,
  spellingOf,
  styleOf,
} from "../manifest/internal.js";

type Fields = Record<string, unknown>;

/** Text that has no other meaning, and that Go's YAML writer quotes all the same. */
const QUOTED_BY_GO =
  /^(?:[#,[\]{}&*!|>'"%@` ]|[-?:](?: |$)|---|\.\.\.|(?:y|yes|on|n|no|off|\d+:[0-5]?\d)$)|: | #|[: ]$/i;

export function setScalar(map: Fields, patch: Fields, key: string): void {
  const isNew = !Object.hasOwn(map, key);
  const value = patch[key];
  const isAdded = isNew || map[key] === value;
  const style = styleOf(patch, key);
  if (!isNew && isQuoted(map, key)) {
    setField(map, key, spellingOf(patch, key));
    setStyle(map, key, "quoted");
  } else {
    setField(map, key, value);
    setStyle(map, key, style === "quoted" && !isNew ? { spelling: String(value), value } : style);
    if (isAdded) quoteLookalike(map, key);
  }
}

/** A merge puts quotes round each string such as `yes` or `1` that it adds or passes over. */
export function quoteLookalike(map: Fields, key: string): void {
  const [text, style] = [map[key], styleOf(map, key)];
  // A style with a tag is that of a scalar whose type is not string.
  if (typeof style === "object" && "tag" in style) return;
  if (typeof text === "string" && text !== "" && resolvePlainScalar(text) !== text) {
    setStyle(map, key, "quoted");
  }
}

/** Text that no file gave a style, such as a generator's, is in quotes if it needs them. */
export function isQuoted(holder: object, key: string | number): boolean {
  const [text, style] = [(holder as Fields)[key], styleOf(holder, key)];
  if (style) return style === "quoted";
  return typeof text === "string" && (text.includes("\n") || resolveKustomizeScalar(text) !== text);
}

/** Gives a field the style that it has once kustomize has written its object anew. */
export function restyle(map: Fields, key: string): void {
  setStyle(map, key, styleByGo(map[key]));
}

function styleByGo(value: unknown): ScalarStyle | undefined {
  if (typeof value === "string") {
    return !value.includes("\n") && QUOTED_BY_GO.test(value) ? "quoted" : undefined;
  }
  if (typeof value !== "number" && typeof value !== "bigint") return undefined;
  // Every number has become a float, which takes an exponent from a million up.
  const size = Math.abs(Number(value));
  if (size === 0 || (size >= 1e-4 && size < 1e6)) return undefined;
  return {
    spelling: Number(value)
      .toExponential()
      .replace(/(?<=e[+-])\d$/, "0$&"),
    value,
  };
}
