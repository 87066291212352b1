import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { parseJson, stringifyJson } from "../../src/manifest/json.js";

describe("the wire format", () => {
  it("carries every int64 both ways, beside any string", () => {
    const int64 = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
    fc.assert(
      fc.property(int64, fc.string({ unit: "binary" }), (big, text) => {
        const integer = Number.isSafeInteger(Number(big)) ? Number(big) : big;
        const value = { [text]: [integer, `${text}": ${big}\\`, 0.1234567890123456] };
        expect(parseJson(stringifyJson(value))).toEqual(value);
      }),
      { seed: 1 },
    );
  });

  it.each([
    ["9007199254740991", 9007199254740991],
    ["-9007199254740993", -9007199254740993n],
    ["9223372036854775808", 2 ** 63],
    ["[9007199254740992.0, 1000000000000000e1]", [2 ** 53, 1e16]],
  ])("reads %s", (text, value) => {
    expect(parseJson(text)).toEqual(value);
  });

  it("accepts and refuses what JSON.parse does", () => {
    const unit = fc.constantFrom(...'[]{},:"\\-.e 01', '"a"', '"\\\\"', "9007199254740993");
    const outcome = (parse, text) => {
      try {
        return JSON.stringify(parse(text), (_, v) => (typeof v === "bigint" ? Number(v) : v));
      } catch (error) {
        return error.name;
      }
    };
    fc.assert(
      fc.property(fc.string({ unit, maxLength: 7 }), (text) => {
        const list = `[9007199254740993,${text}]`;
        expect(outcome(parseJson, list)).toBe(outcome(JSON.parse, list));
      }),
      { seed: 1, numRuns: 1000 },
    );
  });

  it("refuses a long integer as a key", () => {
    expect(() => parseJson("{ 9007199254740993: 1}")).toThrow(SyntaxError);
  });

  it("escapes what a YAML reader would refuse or alter", () => {
    expect(stringifyJson("\x7f\x85\x9b\u2028\ufeff\ufffeé")).toBe(
      '"\\u007f\\u0085\\u009b\\u2028\\ufeff\\ufffeé"',
    );
  });

  it("writes numbers though the application has taught bigint to be a string", () => {
    Object.assign(BigInt.prototype, { toJSON: () => "text" });
    onTestFinished(() => void Reflect.deleteProperty(BigInt.prototype, "toJSON"));
    expect(stringifyJson([2n ** 60n])).toBe("[1152921504606846976]");
  });

  it("does not quote broken text", () => {
    expect(() => parseJson('{"pin": x918273}')).toThrow(/^The text is not valid JSON\.$/);
  });
});
