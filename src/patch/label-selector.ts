import { asRecord, printable } from "../core/internal.js";
import { spellingOf } from "../manifest/internal.js";
import { patchError } from "./error.js";

/** A label that must be there, with one of the values if there are any. */
interface NeededLabel {
  readonly key: string;
  readonly values?: readonly string[];
}

type Requirement = readonly [
  key: string,
  holds: (value: string | undefined) => boolean,
  values?: readonly string[],
];

const WORD = String.raw`[^\s=!(),<>]`;
const REQUIREMENT = new RegExp(
  String.raw`^(?:!\s*(?<absent>${WORD}+)|(?<key>${WORD}+)` +
    String.raw`(?:\s*(?<sign>==?|!=|<|>)\s*(?<value>${WORD}*)|\s+(?<word>in|notin)\s*\((?<set>[^()]*)\))?)$`,
);
const NAME = /^[a-z\d](?:[\w.-]{0,61}[a-z\d])?$/i;
const PREFIX = /^(?=.{1,253}$)[a-z\d](?:[a-z\d-]*[a-z\d])?(?:\.[a-z\d](?:[a-z\d-]*[a-z\d])?)*$/;
const INTEGER = /^[+-]?\d+$/;

/** A test of labels or annotations, for a selector as kubectl's `--selector` takes it. */
export function compileLabelSelector(selector: string): (labels: unknown) => boolean {
  const parts = selector.trim() === "" ? [] : splitAtCommas(selector);
  const requirements = parts.map((part) => {
    const requirement = requirementOf(part.trim());
    if (requirement) return requirement;
    throw patchError(
      `"${printable(selector)}" is not a valid selector; write it like "app=web,tier in (a,b),!canary"`,
    );
  });
  return (labels) => {
    const map = asRecord(labels);
    return requirements.every(([key, holds]) =>
      holds(Object.hasOwn(map, key) ? spellingOf(map, key) : undefined),
    );
  };
}

/** What all that match have. It is nothing for a malformed selector. */
export function neededLabels(selector: string): NeededLabel[] {
  const requirements = splitAtCommas(selector).map((part) => requirementOf(part.trim()));
  if (!requirements.every((each) => each !== undefined)) return [];
  return requirements.flatMap(([key, holds, values]) =>
    holds(undefined) ? [] : [{ key, values }],
  );
}

/** A comma inside parentheses belongs to a set. */
function splitAtCommas(selector: string): string[] {
  const parts: string[] = [];
  let [start, isInSet] = [0, false];
  for (const { 0: mark, index } of selector.matchAll(/[(),]/g)) {
    if (mark !== ",") isInSet = mark === "(";
    else if (!isInSet) {
      parts.push(selector.slice(start, index));
      start = index + 1;
    }
  }
  return [...parts, selector.slice(start)];
}

function requirementOf(text: string): Requirement | undefined {
  const groups: Partial<Record<string, string>> = REQUIREMENT.exec(text)?.groups ?? {};
  const { absent, key = absent, sign, word: operator = sign, value, set = value } = groups;
  const values = set?.split(",").map((each) => each.trim()) ?? [];
  if (key === undefined || !isKey(key)) return undefined;
  if (!values.every((each) => each === "" || NAME.test(each))) return undefined;
  const isListed = (label: string | undefined): boolean => values.some((each) => each === label);
  switch (operator) {
    case undefined:
      return [key, (label) => (label === undefined) === (absent !== undefined)];
    case "!=":
    case "notin":
      return [key, (label) => !isListed(label)];
    case "<":
    case ">": {
      if (!INTEGER.test(value ?? "")) return undefined;
      const side = operator === "<" ? -1 : 1;
      return [
        key,
        (label = "") => INTEGER.test(label) && Math.sign(Number(label) - Number(value)) === side,
      ];
    }
    default:
      return [key, isListed, values];
  }
}

function isKey(key: string): boolean {
  const slash = key.indexOf("/");
  return NAME.test(key.slice(slash + 1)) && (slash < 0 || PREFIX.test(key.slice(0, slash)));
}
