import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { KubewrightError, ManifestError } from "kubewright";

const codesIn = (path, pattern) =>
  [...readFileSync(path, "utf8").matchAll(pattern)].map(([, code]) => code).sort();

it("has a cause and a remedy in the docs for each code", () => {
  const declared = codesIn("src/core/error.ts", /^ {2}\| "(\w+)"/gm);
  expect(declared).toContain("TIMEOUT");
  expect(codesIn("docs/errors.md", /^\| `([A-Z_]+)` +\| \S[^|]+\| \S[^|]+\|$/gm)).toEqual(declared);
});

it("amends a copy, which keeps the class, the data and the cause", () => {
  const original = new ManifestError([{ message: "No kind." }]);
  const changes = [{ action: "create", ref: { apiVersion: "v1", kind: "Pod", name: "a" } }];
  const amended = original.amend({ message: "More.", changes });
  expect(amended).toBeInstanceOf(ManifestError);
  expect(amended).toMatchObject({ message: "More.", changes, problems: original.problems });
  expect(amended.stack).toContain("More.");
  expect(original.changes).toEqual([]);
  const cause = new Error("Below.");
  expect(new KubewrightError("ABORTED", "Above.", { cause }).amend({}).cause).toBe(cause);
});
