import { describe, expect, it } from "vitest";
import { redact, secretValues } from "../../src/manifest/secrets.js";

describe("secretValues", () => {
  const secret = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: {
      name: "a",
      annotations: {
        "kubectl.kubernetes.io/last-applied-configuration": '{"stringData": {"k": "earlier"}}',
      },
    },
    data: { k: btoa("encoded"), empty: "", none: null },
    stringData: { pin: 918273, nested: { k: ["deep"] } },
  };

  it("gives each value plain and in base64, whatever its type", () => {
    const plain = ["encoded", "918273", "deep", "earlier"];
    expect(secretValues(secret)).toEqual(expect.arrayContaining([...plain, ...plain.map(btoa)]));
    expect(secretValues(secret)).not.toContain("");
  });

  it("gives nothing for a custom resource that only refers to a secret", () => {
    const { kind, metadata } = secret;
    const spec = { region: "eu-central-1" };
    expect(secretValues({ apiVersion: "example.com/v1", kind, metadata, spec })).toEqual([]);
  });
});

describe("redact", () => {
  it.each([
    ["a.*b and a.*b", ["a.*b"], "[redacted] and [redacted]"],
    ["(abcdef)", ["abcd", "cdef"], "([redacted])"],
    ["got token.", ["token\n"], "got [redacted]."],
    ['"a\\"b\\nc"', ['a"b\nc'], '"[redacted]"'],
    ['"a\\\\\\"bc"', ['a"bc'], '"[redacted]"'],
    ['"a\\u003cb\\u0026"', ["a<b&"], '"[redacted]"'],
    ['"a\\x01\\a\\u00a0é"', ["a\x01\x07\xa0é"], '"[redacted]"'],
    ["value a is bad", ["a", ""], "value [redacted] is bad"],
    ["secret", ["secret", "redacted"], "[redacted]"],
  ])("masks %s", (text, secrets, expected) => {
    expect(redact(text, secrets)).toBe(expected);
  });
});
