import fc from "fast-check";
import { expect, it } from "vitest";
import {
  compareVersions,
  parseConstraint,
  parseVersion,
  satisfies,
} from "../../../src/helm/semver.js";
import { helmFailures, helmOutputsFor } from "../template/oracle.js";
import { sampling } from "../../support/sampling.js";

const joined = (...parts: fc.Arbitrary<string>[]) => fc.tuple(...parts).map((all) => all.join(""));
const dotted = (...numbers: string[]) =>
  fc.array(fc.constantFrom(...numbers), { minLength: 1, maxLength: 3 }).map((all) => all.join("."));
const prefix = fc.constantFrom("", "", "v");
const suffix = fc.constantFrom("", "", "", "", "-0", "-a", "-a.2", "-a.10", "-eks-1", "+b");
const version = joined(prefix, dotted("0", "0", "1", "2"), suffix);
const partial = joined(prefix, dotted("0", "0", "1", "2", "x", "*"), suffix);
const operator = fc.constantFrom(..."|=|!=|>|<|>=|=>|<=|=<|~|~>|^|>= ".split("|"));
const term = fc.oneof(
  { arbitrary: joined(operator, partial), weight: 6 },
  joined(partial, fc.constant(" - "), partial),
);
const range = fc.oneof(term, joined(term, fc.constantFrom(" ", ",", ", ", " || ", "||"), term));

it("decides generated ranges as helm does", async () => {
  const generated = fc.sample(fc.tuple(range, version), sampling(8000));
  const pairs = generated.filter(([text]) => parseConstraint(text));
  expect(pairs.length / generated.length).toBeGreaterThan(0.9);
  const expected = await helmOutputsFor("{{ semverCompare (first .) (last .) }}", pairs);
  const disagreements = pairs.filter(
    ([text, each], at) =>
      String(satisfies(parseVersion(each)!, parseConstraint(text)!)) !== expected[at],
  );
  expect(disagreements.slice(0, 20).map((pair) => pair.join("  @ "))).toEqual([]);
});

it("orders generated versions as helm does", async () => {
  const pairs = fc.sample(fc.tuple(version, version), sampling(1000));
  expect(
    pairs.map(([a, b]) => String(compareVersions(parseVersion(a)!, parseVersion(b)!))),
  ).toEqual(await helmOutputsFor("{{ (semver (first .)).Compare (semver (last .)) }}", pairs));
});

it("refuses the same ranges and versions as helm", async () => {
  const ranges = [
    ...["", " ", "1 ||", "|| 1", ">=1<2", "1,", ",1", "1 , 2", "1,,2", "==1", "1.2.3.4", "1.xx"],
    ...["01.2", "1.2.3-01", "latest", " >= 1 ", "1 -2", "1 - 2,3", "3,1 - 2", "V1", "1|2", "x.y"],
    ...["1 ".repeat(256), "1 ".repeat(257), "1||".repeat(31) + "1", "1||".repeat(32) + "1"],
  ];
  const versions = [
    ...["", "v", "1.", " 1", "01.02.03", "1-", "1+", "1-a..b", "1+01", "1-é", "1.x"],
    ...[
      "18446744073709551615",
      "18446744073709551616",
      "1-".padEnd(256, "a"),
      "1-".padEnd(257, "a"),
    ],
  ];
  const refused = await helmFailures([
    ...ranges.map((text) => `{{ semverCompare "${text}" "1" }}`),
    ...versions.map((text) => `{{ semver "${text}" }}`),
  ]);
  expect([
    ...ranges.filter((text) => !parseConstraint(text)),
    ...versions.filter((text) => !parseVersion(text)),
  ]).toEqual([...ranges, ...versions].filter((_, at) => refused[at]));
});
