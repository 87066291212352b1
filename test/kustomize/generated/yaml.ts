import { stringify } from "yaml";
import type { Random } from "../../support/random.js";

/** A scalar that is written just so, such as `0x10` or `"web"`. The empty one leaves a bare key. */
export function raw(text: string): string {
  return `RAW${Buffer.from(text).toString("hex")}WAR`;
}

export function toYaml(...documents: unknown[]): string {
  return documents
    .map((each) => stringify(each, { version: "1.1", lineWidth: 0, aliasDuplicateObjects: false }))
    .join("---\n")
    .replace(/RAW([\da-f]*)WAR/g, (_, hex: string) => Buffer.from(hex, "hex").toString());
}

const ORDINARY = [
  "web",
  "blue",
  "a b",
  "5",
  "true",
  "",
  0,
  3,
  8080,
  true,
  false,
  1.5,
  "two\nlines\n",
];
const TRAPS = [
  ...["yes", "off", "0644", "0x10", "1.10", "1e3", "2020-01-01", "9007199254740994", "1_000"],
  ...['"web"', "'blue'", '"yes"', "~", "null", "", "12:30", "é<&>"],
].map(raw);

export function anyScalar(random: Random): unknown {
  return random.pick(random.chance(0.3) ? TRAPS : ORDINARY);
}
