import type { RE2JS } from "re2js";

/** What `import("re2js")` gives. It is large, so its users load it for their first pattern. */
export type Re2 = typeof import("re2js");

/** Unicode's long names of categories, after their short one. */
const LONG_NAMES = {
  C: "Other",
  Cc: "Control Cntrl",
  Cf: "Format",
  Cn: "Unassigned",
  Co: "Private_Use",
  Cs: "Surrogate",
  L: "Letter",
  Lc: "Cased_Letter",
  Ll: "Lowercase_Letter",
  Lm: "Modifier_Letter",
  Lo: "Other_Letter",
  Lt: "Titlecase_Letter",
  Lu: "Uppercase_Letter",
  M: "Mark Combining_Mark",
  Mc: "Spacing_Mark",
  Me: "Enclosing_Mark",
  Mn: "Nonspacing_Mark",
  N: "Number",
  Nd: "Decimal_Number Digit",
  Nl: "Letter_Number",
  No: "Other_Number",
  P: "Punctuation Punct",
  Pc: "Connector_Punctuation",
  Pd: "Dash_Punctuation",
  Pe: "Close_Punctuation",
  Pf: "Final_Punctuation",
  Pi: "Initial_Punctuation",
  Po: "Other_Punctuation",
  Ps: "Open_Punctuation",
  S: "Symbol",
  Sc: "Currency_Symbol",
  Sk: "Modifier_Symbol",
  Sm: "Math_Symbol",
  So: "Other_Symbol",
  Z: "Separator",
  Zl: "Line_Separator",
  Zp: "Paragraph_Separator",
  Zs: "Space_Separator",
};

const SPECIAL_NAMES = ["Any", "Ascii", "Assigned"];

const SHORT_NAMES: ReadonlyMap<string, string> = new Map(
  Object.entries(LONG_NAMES).flatMap(([short, names]) =>
    names.split(" ").map((name) => [canonical(name), short] as const),
  ),
);

/** A class such as `\p{Letter}` or `\pL`, or quoted text or another escape, which hides one. */
const ESCAPE = /\\([pP])(?:\{(\^?)([\w -]*)\}|([a-z]))|\\Q[^]*?(?:\\E|$)|\\[^]/g;

/**
 * Compiles ordinary text in Go's syntax, or gives undefined if it is not valid. re2js knows each
 * class by one spelling only, so the others are translated.
 */
export function compileRegexp({ RE2JS, RE2JSException }: Re2, pattern: string): RE2JS | undefined {
  const translated = pattern.replace(
    ESCAPE,
    (escape, sign?: string, negation?: string, braced?: string, letter?: string) =>
      sign === undefined
        ? escape
        : `\\${sign}{${negation ?? ""}${className(braced ?? letter ?? "")}}`,
  );
  try {
    return RE2JS.compile(translated);
  } catch (error) {
    if (error instanceof RE2JSException) return undefined;
    throw error;
  }
}

/** Empty, and so invalid, for a property such as `Emoji`, which re2js has and Go has not. */
function className(spelling: string): string {
  const name = canonical(spelling);
  const isKnown = name in LONG_NAMES || SPECIAL_NAMES.includes(name) || isScript(name);
  return isKnown ? name : (SHORT_NAMES.get(name) ?? "");
}

function isScript(name: string): boolean {
  try {
    new RegExp(`\\p{Script=${name}}`, "u");
    return true;
  } catch {
    return false;
  }
}

/** Go ignores case, spaces, dashes and underscores in the name of a class. */
function canonical(name: string): string {
  const letters = name.replace(/[ _-]/g, "");
  return letters.slice(0, 1).toUpperCase() + letters.slice(1).toLowerCase();
}
