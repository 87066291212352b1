import {
  resolveKustomizeScalar,
  resolvePlainScalar,
  resolveTaggedScalar,
} from "../../manifest/internal.js";

/** The tag that YAML gives to text without quotes. */
export function tagOfPlain(text: string): string {
  const value = resolveKustomizeScalar(text);
  if (value === null) return "!!null";
  if (typeof value === "boolean") return "!!bool";
  if (typeof value === "string") return value === text ? "!!str" : "!!timestamp";
  return resolveTaggedScalar("!!int", text) === undefined ? "!!float" : "!!int";
}

/** Whether a scalar of the type `tag` can be given the text. */
export function fits(text: string, tag: string): boolean {
  const own = tagOfPlain(text);
  if (tag === "!!timestamp") return /^\d{4}-\d\d?-\d\d?/.test(text);
  return tag === "!!str" || tag === own || (tag === "!!float" && own === "!!int");
}

/** Whether kubectl would read the text as something other than a string, unless it has quotes. */
export function looksTyped(text: string): boolean {
  return text !== "" && resolvePlainScalar(text) !== text;
}
