/** One step of a pattern: a character, a run of them, or a choice of patterns. */
type Part =
  | { readonly accepts: (character: string) => boolean; readonly repeats: boolean }
  | { readonly choices: readonly (readonly Part[])[] };

/**
 * Helm has two dialects. `.helmignore` has `*`, `?` and `[^a-z]`. `.Files.Glob` negates with
 * `[!a-z]`, and adds `**` and `{a,b}`.
 */
type GlobDialect = "ignore" | "files";

/** Callers refuse a longer pattern, each with its own error. */
export const LONGEST_GLOB = 1024;
const TOKEN = /\\[^]|\[(?:\\[^]|[^\]\\])+\]|\*\*|[^]/gu;
const RANGE = /\\?([^])(?:-\\?([^]))?/gu;

/**
 * Undefined if the pattern is malformed. A match follows every possible position at once, where a
 * regular expression would backtrack, so no pattern takes long.
 */
export function compileGlob(
  pattern: string,
  dialect: GlobDialect,
): ((path: string) => boolean) | undefined {
  const parts = parse(pattern, dialect);
  if (!parts) return undefined;
  return (path) => {
    const characters = Array.from(path);
    return advance(parts, characters, new Set([0])).has(characters.length);
  };
}

function parse(pattern: string, dialect: GlobDialect): Part[] | undefined {
  const root: Part[] = [];
  const open: { outer: Part[]; choices: Part[][] }[] = [];
  let parts = root;
  for (const token of pattern.match(TOKEN) ?? []) {
    const group = open.at(-1);
    if (token === "[" || token === "\\" || (token === "**" && dialect === "ignore")) {
      return undefined;
    } else if (token === "{" && dialect === "files") {
      const outer = parts;
      const choices = [(parts = [])];
      outer.push({ choices });
      open.push({ outer, choices });
    } else if (token === "," && group) {
      group.choices.push((parts = []));
    } else if (token === "}" && group) {
      parts = group.outer;
      open.pop();
    } else {
      parts.push({ accepts: testFor(token, dialect), repeats: token.startsWith("*") });
    }
  }
  return root;
}

function testFor(token: string, dialect: GlobDialect): (character: string) => boolean {
  if (token === "**") return () => true;
  if (token === "*" || token === "?") return (character) => character !== "/";
  if (!token.startsWith("[")) {
    const literal = token.replace(/^\\/, "");
    return (character) => character === literal;
  }
  const negated = token[1] === (dialect === "files" ? "!" : "^");
  const ranges = [...token.slice(negated ? 2 : 1, -1).matchAll(RANGE)];
  return (character) =>
    negated !== ranges.some(([, low = "", high = low]) => low <= character && character <= high);
}

/** The positions where `parts` can end, if they begin at one of `starts`. */
function advance(parts: readonly Part[], text: string[], starts: Set<number>): Set<number> {
  let positions = starts;
  for (const part of parts) {
    const before = positions;
    if (before.size === 0) break;
    if ("choices" in part) {
      positions = new Set(part.choices.flatMap((choice) => [...advance(choice, text, before)]));
      continue;
    }
    positions = new Set(part.repeats ? before : []);
    for (const position of part.repeats ? positions : before) {
      const character = text[position];
      if (character !== undefined && part.accepts(character)) positions.add(position + 1);
    }
  }
  return positions;
}
