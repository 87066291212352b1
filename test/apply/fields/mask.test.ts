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
