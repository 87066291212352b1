import fc from "fast-check";
import { describe, expect, it } from "vitest";
import {
  fieldAt,
  formatFieldPath,
  matchFields,
  parseFieldPattern,
  withFields,
} from "../../src/manifest/field-path.js";

const root = {
  labels: { "a.b/c": "x", "0": null },
  finalizers: ["a", "b,c]"],
  ports: [
    { port: 80, protocol: "UDP" },
    { port: 80, protocol: "TCP", name: "web" },
  ],
};

describe("field paths", () => {
  it.each([
    ["ports[1].name", ["ports[1].name"]],
    ["ports.1.name", ["ports[1].name"]],
    ["ports[*].name", ["ports[1].name"]],
    ["ports[port=80]", ["ports[0]", "ports[1]"]],
    ["ports[protocol=TCP].port", ["ports[1].port"]],
    ['.ports[port=80,protocol="TCP"].name', ["ports[1].name"]],
    ['.finalizers[="b,c]"]', ["finalizers[1]"]],
    ["labels.*", ['labels["0"]', 'labels["a.b/c"]']],
    ["labels[0]", ['labels["0"]']],
    ['labels["a.b/c"]', ['labels["a.b/c"]']],
    ["labels['a.b/c']", ['labels["a.b/c"]']],
    ["labels[a.b/c]", ['labels["a.b/c"]']],
    [".labels.a.b/c", ['labels["a.b/c"]']],
    ["labels.a\\.b/c", ['labels["a.b/c"]']],
    ['labels["*"]', []],
    ["ports[2]", []],
    ["ports.length", []],
    ["labels.constructor", []],
  ])("finds %s", (text, paths) => {
    expect(matchFields(root, parseFieldPattern(text)).map(formatFieldPath)).toEqual(paths);
  });

  it.each([
    "",
    ".",
    "a..b",
    "a.",
    "a[",
    "a[]",
    "a[0]b",
    'a["\\q"]',
    "{.a}",
    'a[?(@.b=="c")]',
    "a b",
  ])("refuses %j", (text) => {
    expect(() => parseFieldPattern(text)).toThrow(
      expect.objectContaining({ code: "INVALID_OPTION" }),
    );
  });

  it("reads back what it prints", () => {
    const step = fc.oneof(fc.nat(), fc.string(), fc.string({ unit: "binary" }));
    fc.assert(
      fc.property(fc.array(step, { minLength: 1 }), (path) => {
        expect(parseFieldPattern(formatFieldPath(path))).toEqual(path);
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  it("follows or refuses any text", () => {
    const unit = fc.constantFrom(..."0.[]*=,\"'\\ ?{\n", "ports", "labels", "[port=", '["');
    fc.assert(
      fc.property(fc.string({ unit }), (text) => {
        try {
          for (const path of matchFields(root, parseFieldPattern(text))) {
            expect(fieldAt(root, path)).toBeDefined();
          }
        } catch (error) {
          expect(error.code).toBe("INVALID_OPTION");
        }
      }),
      { seed: 1, numRuns: 1000 },
    );
  });

  it("gives up on a path of very many steps", () => {
    expect(matchFields(root, parseFieldPattern(`labels${".a".repeat(20_000)}`))).toEqual([]);
  });

  it("follows own properties only", () => {
    expect(fieldAt(root, ["ports", 1, "name"])).toBe("web");
    expect(fieldAt(root, ["__proto__"])).toBeUndefined();
    expect(fieldAt(root, ["finalizers", 0, 0])).toBeUndefined();
  });
});

describe("withFields", () => {
  it("edits in turn, changes no input, and shares what it leaves alone", () => {
    const given = { data: { a: 1, b: 2 }, list: [{ x: 1 }, { x: 2 }], rest: {} };
    const added = { inner: 1 };
    const before = structuredClone([given, added]);
    const result = withFields(given, [
      [["data", "a"], undefined],
      [["data", "__proto__"], added],
      [["data", "__proto__", "inner"], 2],
      [["list", 0, "x"], 3],
      [["list", 1, "x"], 4],
    ]);
    expect(JSON.stringify(result)).toBe(
      '{"data":{"b":2,"__proto__":{"inner":2}},"list":[{"x":3},{"x":4}],"rest":{}}',
    );
    expect([given, added]).toEqual(before);
    expect(result.rest).toBe(given.rest);
    expect(withFields(given, [[["data", "a"], 1]])).toBe(given);
  });
});
