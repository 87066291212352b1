import { KubewrightError } from "../../core/error.js";
import { isRecord } from "../../core/object.js";
import { bulletList, nearSpellings, printable } from "../../core/text.js";
import type { Chart } from "../../helm/chart/chart.js";
import { fieldAt, formatFieldPath } from "../../manifest/field-path.js";
import type { ValuePath, Values } from "../values/tree.js";

/** What a chart's templates read. They read many keys that values.yaml shows only in comments. */
interface Reads {
  /** By the dotted path of their map. */
  readonly keys: ReadonlyMap<string, ReadonlySet<string>>;
  /** The maps that are copied whole, whose keys are the user's own. */
  readonly copied: ReadonlySet<string>;
  /** Keys that are read through a variable, so that their map is not known. */
  readonly loose: ReadonlySet<string>;
}

interface Stray {
  readonly path: ValuePath;
  /** The key that was probably meant. */
  readonly meant: string | undefined;
}

const ACTION = /\{\{[^]*?\}\}/g;
const REFERENCE =
  /(toYaml |toJson |with |range (?:[$\w, ]+:= *)?)?\$?\.Values((?:\.\w+)*)(?: "(\w+)"|( *\| *to(?:Yaml|Json)))?/g;
/** A short word is near too many others to be suggested for a map that may not have it. */
const SHORTEST_LOOSE_SUGGESTION = 8;
/** For a key that lacks an ending, as `policyEnforcement` lacks `Mode`. */
const SHORTEST_STEM = 7;
const LONGEST_ENDING = 4;

/**
 * Refuses keys that are nearly the chart's, which its schema lets pass. For other keys that the
 * chart does not read, it gives warnings.
 */
export function checkSpelling(stated: Values, chart: Chart): string[] {
  let reads: Reads | undefined;
  const strays = straysIn(stated, [], chart.values, () => (reads ??= scan(chart)));
  const subject = `The chart cilium ${chart.metadata.version} has no`;
  const misspelt = strays.flatMap(({ path, meant }) =>
    meant ? `${formatFieldPath(path)}. Did you mean ${meant}?` : [],
  );
  if (misspelt.length > 0) {
    throw new KubewrightError(
      "INVALID_OPTION",
      `${printable(subject)} such values, and would ignore them. Correct or remove them:\n${bulletList(misspelt.map(printable))}`,
    );
  }
  return strays.map(({ path }) =>
    printable(`${subject} value "${formatFieldPath(path)}", so it has no effect.`),
  );
}

/** The templates are scanned only for a key that the defaults lack. */
function straysIn(
  stated: Values,
  above: ValuePath,
  defaults: unknown,
  reads: () => Reads,
): Stray[] {
  const listed = isRecord(defaults) ? Object.keys(defaults) : [];
  if (isRecord(defaults) && listed.length === 0) return [];
  return Object.entries(stated).flatMap(([key, value]): Stray[] => {
    const path = [...above, key];
    // A null is how a misspelt value that is stored gets removed.
    if (value === null || path.join(".") === "global") return [];
    if (!listed.includes(key)) {
      const { keys, copied, loose } = reads();
      if (above.some((_, i) => copied.has(above.slice(0, i + 1).join(".")))) return [];
      const siblings = [...listed, ...(keys.get(above.join(".")) ?? [])];
      if (siblings.length === 0) return [];
      if (!siblings.includes(key)) {
        // As in the values of a chart that wraps Cilium's.
        if (key === (above.at(-1) ?? "cilium")) return [{ path, meant: "its keys, one level up" }];
        if (above.length === 0) return [{ path, meant: nearest(key, siblings) }];
        // Nearly every map has such a switch, so to read one says nothing about this map.
        if (loose.has(key) && key !== "enabled") return [];
        const long = [...loose].filter(({ length }) => length >= SHORTEST_LOOSE_SUGGESTION);
        return [{ path, meant: nearest(key, siblings) ?? nearest(key, long) }];
      }
    }
    return isRecord(value) ? straysIn(value, path, fieldAt(defaults, [key]), reads) : [];
  });
}

function nearest(key: string, known: readonly string[]): string | undefined {
  const [head = ""] = key.split(".");
  if (known.includes(head)) return `${key}, as nested maps`;
  const letters = (word: string): string => Array.from(word.toLowerCase()).sort().join("");
  const isStemOf = (word: string): boolean =>
    key.length >= SHORTEST_STEM &&
    word.startsWith(key) &&
    word.length - key.length <= LONGEST_ENDING;
  // Two letters that change places are too many edits for a short word.
  return (
    nearSpellings(key, known)[0] ??
    known.find((word) => letters(word) === letters(key) || isStemOf(word))
  );
}

function scan({ templates }: Chart): Reads {
  const keys = new Map<string, Set<string>>();
  const copied = new Set<string>();
  const actions = templates.flatMap(({ data }) => data.toString().match(ACTION) ?? []).join("\n");
  for (const [, before, chain = "", quoted, after] of actions.matchAll(REFERENCE)) {
    const path = [...chain.split(".").slice(1), ...(quoted ? [quoted] : [])];
    if (before ?? after) copied.add(chain.slice(1));
    for (const [index, key] of path.entries()) {
      const parent = path.slice(0, index).join(".");
      keys.set(parent, (keys.get(parent) ?? new Set<string>()).add(key));
    }
  }
  const loose = actions
    .replace(REFERENCE, " ")
    .replace(/"[^"\n]*"/g, "")
    .match(/(?<=\.)[a-z]\w*/g);
  return { keys, copied, loose: new Set(loose) };
}
