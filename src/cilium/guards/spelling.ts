import {
  asRecord,
  bulletList,
  isEmpty,
  isRecord,
  nearSpellings,
  optionError,
  printable,
} from "../../core/internal.js";
import type { Chart } from "../../helm/internal.js";
import { fieldAt, formatFieldPath } from "../../manifest/internal.js";
import { type Leaf, leavesOf, type ValuePath, type Values } from "../values/tree.js";
import { PROTECTIONS } from "./protections.js";

/** What a chart's templates read. They read many keys that values.yaml shows only in comments. */
interface TemplateReads {
  /** By the dotted path of their map. */
  readonly keys: ReadonlyMap<string, ReadonlySet<string>>;
  /** The maps that are copied whole, whose keys are the user's own. */
  readonly copied: ReadonlySet<string>;
  /** Keys that are read through a variable, so that their map is not known. */
  readonly indirect: ReadonlySet<string>;
}

interface UnknownKey extends Leaf {
  /** The key that was probably meant. */
  readonly meant: string | undefined;
}

const ACTION = /\{\{[^]*?\}\}/g;
const REFERENCE =
  /(toYaml |toJson |with |range (?:[$\w, ]+:= *)?)?\$?\.Values((?:\.\w+)*)(?: "(\w+)"|( *\| *to(?:Yaml|Json)))?/g;
/** A short word is near too many others to be suggested for a map that may not have it. */
const SHORTEST_INDIRECT_SUGGESTION = 8;
/** For a key that lacks an ending, as `policyEnforcement` lacks `Mode`. */
const SHORTEST_STEM = 7;
const LONGEST_ENDING = 4;
/** The words in the keys of protections, and in what people write for them. */
const PROTECTIVE =
  /crypt|wireguard|ipsec|ztunnel|strict.?mode|firewall|enforce|policy.?mode|network.?polic|default.?deny|lockdown|verification|authenticat|auth.?mode|redact|tls/i;
/** Down to this depth, the templates read a protection's map by its path, and never indirectly. */
const DEEPEST_PLAIN_MAP = 2;

/**
 * Refuses keys that the chart would ignore, and its schema lets pass, if they are nearly its own or
 * are about a protection. For the others it gives warnings.
 */
export function checkSpelling(stated: Values, chart: Chart): string[] {
  let reads: TemplateReads | undefined;
  const unknown = unknownKeysIn(stated, [], chart.values, () => (reads ??= scan(chart)));
  const subject = `The chart cilium ${chart.metadata.version} has no`;
  const refused = [...unknown, ...misspeltSettings(stated)].flatMap((key) => {
    const name = formatFieldPath(key.path);
    if (key.meant) return `${name}. Did you mean ${key.meant}?`;
    return isAboutProtection(key) ? `${name}. ${protectionHint(key.path, chart.values)}` : [];
  });
  if (refused.length > 0) {
    throw optionError(
      `${printable(subject)} such values, and would ignore them. Correct or remove them:\n${bulletList(refused.map(printable))}`,
    );
  }
  return unknown.map(({ path }) =>
    printable(`${subject} value "${formatFieldPath(path)}", so it has no effect.`),
  );
}

/** Off or blank values do not count: a copy of an older chart's values.yaml has many of them. */
function isAboutProtection({ path, value }: Leaf): boolean {
  return leavesOf({ [path.join(".")]: value }).some((leaf) => {
    const dotted = leaf.path.join(".");
    // The one protection that false switches on.
    if (dotted === "enableNonDefaultDenyPolicies") return leaf.value === false;
    return PROTECTIVE.test(dotted) && !isEmpty(leaf.value);
  });
}

function protectionHint(path: ValuePath, defaults: Values): string {
  const above = path.slice(0, -1);
  const keys = Object.keys(asRecord(fieldAt(defaults, above))).filter(
    (key) => above.length > 0 || PROTECTIVE.test(key),
  );
  const hint = `It would protect nothing. In its place the chart has ${keys.join(", ") || "no keys"}.`;
  return /wireguard|ipsec|ztunnel/i.test(path.join("."))
    ? `${hint} To encrypt, state encryption.enabled and encryption.type.`
    : hint;
}

/** The templates are scanned only for a key that the defaults lack. */
function unknownKeysIn(
  stated: Values,
  above: ValuePath,
  defaults: unknown,
  reads: () => TemplateReads,
): UnknownKey[] {
  const listed = isRecord(defaults) ? Object.keys(defaults) : [];
  if (isRecord(defaults) && listed.length === 0) return [];
  return Object.entries(stated).flatMap(([key, value]): UnknownKey[] => {
    const path = [...above, key];
    // A null is how a misspelt value that is stored gets removed.
    if (value === null) return [];
    if (path.join(".") === "global") return unknownKeysInGlobal(value, listed);
    if (!listed.includes(key)) {
      const { keys, copied, indirect } = reads();
      if (above.some((_, i) => copied.has(above.slice(0, i + 1).join(".")))) return [];
      const siblings = [...listed, ...(keys.get(above.join(".")) ?? [])];
      if (siblings.length === 0) return [];
      if (!siblings.includes(key)) {
        // As in the values of a chart that wraps Cilium's.
        if (key === (above.at(-1) ?? "cilium"))
          return [{ path, value, meant: "its keys, one level up" }];
        if (above.length === 0) return [{ path, value, meant: nearest(key, siblings) }];
        // Nearly every map has `enabled`, so an indirect read of it may be of any other map.
        const mayBeRead = indirect.has(key) && key !== "enabled";
        const isPlain = above.length <= DEEPEST_PLAIN_MAP && PROTECTIVE.test(path.join("."));
        if (mayBeRead && !isPlain) return [];
        const long = [...indirect].filter(
          (word) => word !== key && word.length >= SHORTEST_INDIRECT_SUGGESTION,
        );
        return [{ path, value, meant: nearest(key, siblings) ?? nearest(key, long) }];
      }
    }
    return isRecord(value) ? unknownKeysIn(value, path, fieldAt(defaults, [key]), reads) : [];
  });
}

/** Charts before 1.9 had their protections under `global`, which is otherwise the user's own. */
function unknownKeysInGlobal(global: unknown, listed: readonly string[]): UnknownKey[] {
  return Object.entries(asRecord(global))
    .filter(([key, value]) => listed.includes(key) && isAboutProtection({ path: [key], value }))
    .map(([key, value]) => ({ path: ["global", key], value, meant: `${key}, outside global` }));
}

/** The agents ignore a setting that they do not know. */
function misspeltSettings({ extraConfig }: Values): UnknownKey[] {
  const known = PROTECTIONS.flatMap(({ keys }) => keys);
  // So many keys begin with "enable-" that only the rest tells them apart.
  const stem = (key: string): string => key.replace(/^enable[-_]/i, "+");
  return Object.entries(asRecord(extraConfig)).flatMap(([key, value]) => {
    if (value === null || known.includes(key)) return [];
    const [near = stem(key)] = nearSpellings(stem(key), known.map(stem));
    const meant = known.find((each) => stem(each) === near && each[0] === key[0]?.toLowerCase());
    return meant ? { path: ["extraConfig", key], value, meant } : [];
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

function scan({ templates }: Chart): TemplateReads {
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
  const indirect = actions
    .replace(REFERENCE, " ")
    .replace(/"[^"\n]*"/g, "")
    .match(/(?<=\.)[a-z]\w*/g);
  return { keys, copied, indirect: new Set(indirect) };
}
