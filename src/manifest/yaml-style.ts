// Kustomize edits YAML and not data, so how a scalar was written can decide what an edit gives.
// A map or list that was read in its dialect remembers that under a symbol, which a spread copies.
import { setField } from "./field-path.js";
import type { Scalar } from "./yaml-scalars.js";

/** A scalar in quotes or in a block, or a plain one whose text is not that of its value: `1.10`. */
export type ScalarStyle = "quoted" | { readonly spelling: string; readonly value: unknown };

export type Styles = ReadonlyMap<string | number, ScalarStyle>;

/** The style of a plain scalar that was written as `text`, if its value does not tell that. */
export function plainStyle(text: string, value: Scalar): ScalarStyle | undefined {
  return value === text || String(value) === text ? undefined : { spelling: text, value };
}

/** The style of a scalar in quotes or in a block. */
export function quotedStyle(text: string, value: string): ScalarStyle {
  return value === text ? "quoted" : { spelling: text, value };
}

const STYLES = Symbol("kubewright.styles");

interface Styled {
  [STYLES]?: Styles;
}

export function stylesOf(holder: object): Styles | undefined {
  return (holder as Styled)[STYLES];
}

export function setStyles(holder: object, styles: Styles | undefined): void {
  if (styles) (holder as Styled)[STYLES] = styles;
}

export function styleOf(holder: object, key: string | number): ScalarStyle | undefined {
  return stylesOf(holder)?.get(key);
}

/** Leaves the copies of `holder` as they were, though they share its styles. */
export function setStyle(
  holder: object,
  key: string | number,
  style: ScalarStyle | undefined,
): void {
  if (styleOf(holder, key) === style) return;
  const styles = new Map(stylesOf(holder));
  if (style) styles.set(key, style);
  else styles.delete(key);
  setStyles(holder, styles);
}

export function wasQuoted(holder: object, key: string | number): boolean {
  return styleOf(holder, key) === "quoted";
}

/** The text of a scalar as it was written. That of a map, a list or no value is empty. */
export function spellingOf(holder: object, key: string | number): string {
  const value = (holder as Record<string | number, string | number | object | null | undefined>)[
    key
  ];
  if (typeof value === "object" && value !== null) return "";
  const style = styleOf(holder, key);
  if (typeof style === "object" && style.value === value) return style.spelling;
  return value === undefined ? "" : String(value);
}

/** A deep copy that keeps styles, and keys with no value. */
export function styledCopy<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  let copy: object;
  if (Array.isArray(value)) {
    copy = value.map(styledCopy);
  } else {
    const map: Record<string, unknown> = (copy = {});
    for (const key of Object.keys(value)) setField(map, key, styledCopy(value[key as keyof T]));
  }
  setStyles(copy, stylesOf(value));
  return copy as T;
}
