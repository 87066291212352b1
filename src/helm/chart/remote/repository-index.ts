import { isRecord } from "../../../core/internal.js";
import { fieldAt, parseYaml } from "../../../manifest/internal.js";

/** What an index says of one chart: its entries if it has any, or else the charts that it has. */
export type Listing =
  { readonly entries: readonly Record<string, unknown>[] } | { readonly names: readonly string[] };

/**
 * Undefined if the text is not an index. One can hold tens of megabytes on other charts, so where
 * it is laid out as Helm writes it, only the lines of this chart are parsed.
 */
export function readIndex(text: string, name: string): Listing | undefined {
  const sections = sectionsOf(text);
  const section = sections.get(name);
  if (sections.size > 0 && section === undefined) return { names: [...sections.keys()] };
  const charts = (section && tryParse(section)) ?? fieldAt(tryParse(text), ["entries"]);
  if (!isRecord(charts)) return undefined;
  const entries = fieldAt(charts, [name]);
  return Array.isArray(entries)
    ? { entries: entries.filter(isRecord) }
    : { names: Object.keys(charts) };
}

/** The lines of each chart under `entries:`. Empty for any other layout. */
function sectionsOf(text: string): Map<string, string> {
  const sections = new Map<string, string>();
  const opening = /^entries: *\r?\n(?=( +)[^\s#-])/m.exec(text);
  if (!opening) return sections;
  const indent = opening[1] ?? "";
  // A line at the depth of the charts' names, or one that ends `entries`.
  const boundary = new RegExp(String.raw`\n(?:${indent}[^\s#-].*|(?=[^\s#])|$)`, "g");
  boundary.lastIndex = opening.index;
  for (let match = boundary.exec(text); match && match[0] !== "\n";) {
    const name = /^\s+(["']?)([\w.+-]+)\1:/.exec(match[0])?.[2];
    if (name === undefined) return new Map();
    const next = boundary.exec(text);
    sections.set(name, text.slice(match.index, next ? next.index + 1 : undefined));
    match = next;
  }
  return sections;
}

function tryParse(text: string): unknown {
  try {
    return /^\s*\{\s*"/.test(text) ? JSON.parse(text) : parseYaml(text)[0];
  } catch {
    return undefined;
  }
}
