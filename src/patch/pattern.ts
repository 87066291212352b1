import { printable } from "../core/internal.js";
import { compileRegexp } from "../manifest/internal.js";
import { patchError } from "./error.js";

/** Text and dots, with at most one `.*`. It means the same in JavaScript, and cannot take long. */
const SIMPLE = /^[\w./:@-]*(?:(?<=\.)\*[\w./:@-]*)?$/;

/** A test for a Go regular expression, which must match the whole text unless told otherwise. */
export async function compilePattern(
  pattern: string,
  { anchored = true }: { readonly anchored?: boolean } = {},
): Promise<(text: string) => boolean> {
  const source = anchored ? `^(?:${pattern})$` : pattern;
  const isSimple = (part: string): boolean =>
    SIMPLE.test(part) && (anchored || !part.includes("*"));
  if (pattern.split("|").every(isSimple)) {
    const native = new RegExp(source.replaceAll(".", "[^\\n]"), "u");
    return (text) => native.test(text);
  }
  const compiled = compileRegexp(await import("re2js"), source);
  if (!compiled) throw patchError(`"${printable(pattern)}" is not a valid Go regular expression`);
  return (text) => compiled.matcher(text).find();
}
