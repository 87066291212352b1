import { expect, it } from "vitest";
import { maskPair } from "../../../src/apply/fields/diff.js";

it.each([
  ["abc", "db://u:abc@db"],
  ["abcd", "***"],
])("masks an annotation that holds a secret of 4 or more characters: %s", (password, shown) => {
  const metadata = { name: "db", annotations: { dsn: `db://u:${password}@db` } };
  const secret = { apiVersion: "v1", kind: "Secret", metadata, data: { password: btoa(password) } };
  expect(maskPair(undefined, secret, []).after).toMatchObject({
    metadata: { annotations: { dsn: shown } },
    data: { password: "***" },
  });
});

// In a time that grew with the square of the keys, this would outlast the test's deadline.
it("masks 20,000 sensitive keys, and the one among as many annotations that copies one", () => {
  const map = (prefix: string) =>
    Object.fromEntries(Array.from({ length: 20_000 }, (_, i) => [`k${i}`, `${prefix}-${i}`]));
  const objectOf = (side: string) => {
    const metadata = { name: "big", annotations: { ...map("note"), copy: `is ${side}-7` } };
    return { apiVersion: "v1", kind: "ConfigMap", metadata, data: map(side) };
  };
  const masked = maskPair(objectOf("old"), objectOf("new"), [["data", { where: [] }]]);
  expect(JSON.stringify(masked).match(/old|new/)).toBeNull();
  expect(masked.after).toMatchObject({
    metadata: { annotations: { k7: "note-7", copy: "*** (after)" } },
    data: { k19999: "*** (after)" },
  });
});
