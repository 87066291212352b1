import { describe, expect, it } from "vitest";
import { refusal, underCap } from "../capped.js";
import { chartFolder } from "../render/oracle.js";

const MIB = 2 ** 20;
const noting = (template: string, files = {}) => ({
  chart: chartFolder({ "templates/NOTES.txt": template, ...files }),
});

/** Each limit, what its refusal says, and a template that uses this much of it. */
const LIMITS: [number, string, (amount: number) => string][] = [
  [96 * MIB, "96 MiB", (bytes) => `{{ $_ := repeat ${bytes} "a" }}`],
  [1_000_000, "items", (items) => `{{ $_ := until ${items} }}`],
  [1_000_000, "items", (items) => `{{ $_ := splitList "," (repeat ${items - 1} ",") }}`],
  [
    1_000_000,
    "items",
    (items) => `{{ $_ := print (list (splitList "" (repeat ${items - 1} "a"))) }}`,
  ],
  [
    300,
    "300 deep",
    (levels) =>
      `{{ $x := 1 }}{{ range ${levels} }}{{ $x = list $x }}{{ end }}{{ $_ := toJson $x }}`,
  ],
  // The first call is not one of itself.
  [
    1001,
    "too deeply",
    (calls) =>
      `{{ define "r" }}{{ if . }}{{ include "r" (sub . 1) }}{{ end }}{{ end }}{{ include "r" ${calls - 1} }}`,
  ],
  [200, "200 deep", (levels) => `{{ $_ := ${"(".repeat(levels)}1${")".repeat(levels)} }}`],
  // Six tokens are not operands, counting the end of the file.
  [500_000, "tokens", (tokens) => `{{ $_ := and ${". ".repeat(tokens - 6)}}}`],
  // One variable is `$`.
  [
    1000,
    "variables",
    (length) => Array.from({ length: length - 1 }, (_, at) => `{{ $v${at} := 1 }}`).join(""),
  ],
  [16_384, "regular expression", (bytes) => `{{ $_ := regexMatch (repeat ${bytes} "a") "" }}`],
  [
    10_000,
    "names",
    (names) =>
      `{{ $_ := genPrivateKey "ed25519" | genSelfSignedCertWithKey "a" nil (concat (splitList "" (repeat ${names} "a"))) 1 }}`,
  ],
];

describe("under a capped heap, a template", () => {
  it("may reach each limit, and not pass it", async () => {
    const calls = LIMITS.flatMap(([limit, , make]) => [make(limit), make(limit + 1)]);
    expect(await underCap(192, ...calls.map((template) => noting(template)))).toEqual(
      LIMITS.flatMap(([, reason]) => ["done", refusal(reason)]),
    );
  });

  it("may share 96 MiB of output with the others", async () => {
    const others = { "templates/a.yaml": `{{ repeat ${96 * MIB - 1} " " }}` };
    expect(await underCap(384, noting("a", others), noting("ab", others))).toEqual([
      "done a",
      refusal("96 MiB"),
    ]);
  });

  it("does not fill the heap together with others", async () => {
    const growing = `{{ $x := 1 }}{{ range 9999999 }}{{ $x = list $x dict dict dict dict }}{{ end }}`;
    expect(await underCap(512, Array(4).fill(noting(growing)))).toEqual(
      Array(4).fill(refusal("memory")),
    );
  });

  it("is refused before it fills the heap, bit by bit or in one call", async () => {
    const calls = [
      `{{ $x := 1 }}{{ range 9999999 }}{{ $x = list $x dict dict dict dict dict dict }}{{ end }}`,
      `{{ printf "[%s{}]" (repeat 10000000 "{},") | fromJsonArray }}`,
      `{{ repeat 33000000 "<" | toJson }}`,
    ];
    expect(await underCap(512, ...calls.map((template) => noting(template)))).toEqual([
      refusal("MiB of memory"),
      refusal("MiB of memory"),
      refusal("96 MiB"),
    ]);
  });
});
