import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { stringifyJson } from "../../src/manifest/json.js";
import { parseDocuments, parseYaml, splitStream } from "../../src/manifest/yaml.js";

describe("parseYaml", () => {
  it.each([
    ["", []],
    ["# comment\n", []],
    ["---\n", [null]],
    ["# comment\n---\na: 1\n---\n---\n- 2", [{ a: 1 }, null, [2]]],
    ["%YAML 1.1\n---\na: 1\n...\n%YAML 1.1\n--- 2\n", [{ a: 1 }, 2]],
    ["a: 1\n...\nb: 2\n", [{ a: 1 }, { b: 2 }]],
    ["\ufeffa: 1\r---\r\ufeffb: 2\r", [{ a: 1 }, { b: 2 }]],
    ["a: |\n  x", [{ a: "x" }]],
    ["a: |\n  x\n", [{ a: "x\n" }]],
    ["a: |\n  x\n  ", [{ a: "x\n" }]],
  ])("gives one value per document of %j", (text, values) => {
    expect(parseYaml(text)).toEqual(values);
  });

  it("reads back whatever JSON we write", () => {
    const normalised = fc.jsonValue({ stringUnit: "binary" }).map((value) => JSON.stringify(value));
    fc.assert(
      fc.property(normalised, (text) => {
        expect(stringifyJson(parseYaml(stringifyJson(JSON.parse(text)))[0])).toBe(
          stringifyJson(JSON.parse(text)),
        );
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  it("warns of a repeated key, but not of one that overrides a merge", () => {
    const [{ warnings }] = parseDocuments("a: &a {x: 1}\nb:\n  <<: *a\n  x: 2\n  x: 3\n");
    expect(warnings).toMatchObject([
      { message: 'the key "x" is repeated, and its last value is used', line: 5 },
    ]);
  });

  it("gives each alias its own copy", () => {
    const [{ a, b, c }] = parseYaml("a: &a {x: [1]}\nb: *a\nc: {<<: *a}");
    expect(new Set([a.x, b.x, c.x]).size).toBe(3);
  });

  it("keeps __proto__ as a key, through aliases and merges too", () => {
    const [value] = parseYaml("a: &a {__proto__: {x: 1}}\nb: *a\nc: {<<: *a}");
    for (const map of Object.values(value)) {
      expect(Object.keys(map)).toEqual(["__proto__"]);
      expect(map.x).toBeUndefined();
    }
  });

  it.each([
    ['a: 1\nb: "open\nc: 2\n', 3, /not closed/],
    ["a: 1\n---\nb: [\n1\n]\nc: *none\n", 6, /alias/],
    ["a:\n  b: 1\n c: 2\n", 3, /indentation/],
    ["a: 1\nb: {{ .Values.b }}\n", 2, /template/],
    ["a: {<<: 1}", 1, /takes a map/],
    ["a\0:\0", 1, /UTF-16/],
  ])("says where %j is broken", (text, line, message) => {
    expect(() => parseYaml(text)).toThrow(
      expect.objectContaining({ name: "YamlError", line, message: expect.stringMatching(message) }),
    );
  });

  it("counts lines through a long stream", () => {
    const documents = parseDocuments(`---\na: 1\nb: ${"x".repeat(1000)}\n`.repeat(400) + "--- ]");
    expect([documents[399].lineOf(["b"]), documents[400].line]).toEqual([1200, 1201]);
  });

  it("finds the end of a JSON object with millions of escapes", () => {
    const pieces = splitStream(`{"a": "${"\\n".repeat(6e6)}\\"}\\\\"}{"b": 1}`);
    expect(pieces.slice(1)).toEqual(['{"b": 1}']);
  });

  it("refuses a long, damaged binary value without hanging", () => {
    expect(() => parseYaml(`!!binary "${"\\n".repeat(4e5)}!"`)).toThrow(/its tag/);
  });
});

describe("limits", () => {
  const nested = (depth: number, inner = "1") => "[".repeat(depth) + inner + "]".repeat(depth);

  it("allows 256 levels and no more", () => {
    expect(parseYaml(nested(256))).toHaveLength(1);
    for (const text of [nested(257), nested(1e5), `- &a ${nested(200)}\n- ${nested(200, "*a")}`]) {
      expect(() => parseYaml(text)).toThrow(/256 levels/);
    }
  });

  it("refuses aliases that multiply, or that repeat a long string", () => {
    const levels = Array.from({ length: 30 }, (_, i) => `- &a${i + 1} [*a${i}, *a${i}, *a${i}]`);
    expect(() => parseYaml(`- &a0 x\n${levels.join("\n")}`)).toThrow(/16 MiB/);
    expect(() => parseYaml(`- &a ${"x".repeat(1e5)}\n${"- *a\n".repeat(200)}`)).toThrow(/16 MiB/);
  });

  it("allows thousands of ordinary aliases", () => {
    expect(parseYaml(`- &a {app: web}\n${"- *a\n".repeat(5000)}`)[0]).toHaveLength(5001);
  });

  it("refuses a text over 64 MiB", () => {
    expect(() => parseYaml("#".repeat(64 * 2 ** 20 + 1))).toThrow(/64 MiB/);
  });
});
