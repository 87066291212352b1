// Small changes to a valid input, so that most of it still passes the checks before the deep code.
import type { Random } from "../random.js";

/** None may be a URL or name a host, since it may end up as the path of a base. */
const TEXTS = [
  ...[
    "",
    " ",
    "a",
    "0",
    "-",
    "-1",
    "*",
    ".",
    "/",
    "~",
    "a/b/c",
    "a.b",
    "a=b",
    "[",
    "(",
    "\\",
    "$(",
  ],
  ...["__proto__", "constructor", "toString", "length", "/__proto__/a", "/constructor/prototype/a"],
  ...["__proto__.a", "constructor.prototype.a", "toString.a", "spec.99999999999", "[a=b]", "[=]"],
  ...["List", "Secret", "delete", "replace", "(a*)*b", "a\nb", "\0", "é😀", "a".repeat(3000)],
];

const KEYS = [
  ...["__proto__", "constructor", "toString", "length", "", "0", "$patch", "items", "kind"],
  ...["name", "namespace", "metadata", "annotations", "labels"],
];

const nested = (depth: number): string => "[".repeat(depth) + "]".repeat(depth);

/** As JSON, which is YAML too. */
const VALUES = [
  ...["null", "true", "0", "-1", "1.5", "4294967296", "1e308", "9223372036854775808"],
  ...["[]", "{}", "[null]", "[[]]", "[{}]", "[1]", '["a"]', '{"a":null}', '{"a":{"b":[]}}'],
  ...['{"__proto__":{"a":1}}', '{"toString":1}', '[{"toString":1}]', '[{"name":{}}]'],
  ...['{"$patch":"delete"}', '{"$patch":"replace"}', '[{"$patch":"replace"}]'],
  ...[nested(250), nested(20_000)],
];

const YAML_VALUES = [
  "",
  "yes",
  ".nan",
  ".inf",
  "0x10",
  "&a [*a]",
  "*a",
  "!!binary a",
  "{<<: {a: 1}}",
];
const SYNTAX = [..."\n\t -:,[]{}\"'#&*!|>\\=.", "\n---\n", "\r", "\ufeff"];

function oddValue(random: Random): string {
  return random.chance(0.4) ? JSON.stringify(random.pick(TEXTS)) : random.pick(VALUES);
}

/** Cuts the text short, or drops, adds or repeats a few characters. */
export function mutateText(random: Random, text: string): string {
  const at = random.below(text.length + 1);
  const [head, tail] = [text.slice(0, at), text.slice(at)];
  return random.pick([
    head,
    head + tail.slice(1 + random.below(4)),
    head + random.pick(SYNTAX) + tail,
    head + tail.slice(0, 1 + random.below(4)).repeat(random.pick([1, 2000])) + tail,
  ]);
}

const YAML_LINE = /^(?<lead> *(?:- )*)(?:(?<key>[^\s:]+):(?: |$))?(?<value>.*)$/s;

/** Changes one field or entry. It goes by lines, and so also reaches YAML inside a block of text. */
export function mutateYaml(random: Random, text: string): string {
  if (random.chance(0.1)) return mutateText(random, text);
  const lines = text.trimEnd().split("\n");
  const at = random.below(lines.length);
  const { lead, key, value } = YAML_LINE.exec(lines[at])!.groups!;
  const column = key ? lead.length : lead.length - 1;
  const end = lines.findIndex((line, index) => index > at && line.search(/\S/) <= column);
  const block = lines.slice(at, end < 0 ? undefined : end);
  const withValue = (next: string): string[] => [`${lead}${key ? `${key}: ` : ""}${next}`];
  const borrowed = YAML_LINE.exec(random.pick(lines))!.groups!;
  const otherKey = JSON.stringify(random.pick([...KEYS, borrowed.key ?? "a"]));
  const replacement = random.pick([
    withValue(oddValue(random)),
    withValue(oddValue(random)),
    withValue(oddValue(random)),
    withValue(random.pick(YAML_VALUES)),
    withValue(borrowed.value),
    [`${lead}${otherKey}: ${value}`, ...block.slice(1)],
    [...block, `${" ".repeat(lead.length)}${otherKey}: ${oddValue(random)}`],
    [...block, ...block],
    [],
  ]);
  return `${lines.toSpliced(at, block.length, ...replacement).join("\n")}\n`;
}

/** The data as JSON, with one field or entry changed. */
export function mutateJson(random: Random, data: unknown): string {
  const root = { data: structuredClone(data) };
  const places = placesIn(root);
  const [holder, key] = random.pick(places);
  const [other, otherKey] = random.pick(places);
  const own = JSON.stringify(holder[key]);
  const next = random.pick([
    oddValue(random),
    oddValue(random),
    JSON.stringify(other[otherKey]),
    typeof holder[key] === "string" ? JSON.stringify(mutateText(random, holder[key])) : `[${own}]`,
    ...(holder === root ? [] : [undefined]),
  ]);
  // Some values are too deep for JSON.stringify, so they go in as text.
  holder[key] = next && "HOLE";
  return JSON.stringify(root.data).replace('"HOLE"', () => next ?? "");
}

function placesIn(value: unknown): [holder: Record<string, unknown>, key: string][] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => [[value, key], ...placesIn(child)]);
}
