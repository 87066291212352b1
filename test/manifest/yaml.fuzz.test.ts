import fc from "fast-check";
import { expect } from "vitest";
import { parseDocuments, parseYaml } from "../../src/manifest/yaml.js";
import { fuzz } from "../support/fuzz/fuzz.js";

const unit = fc.constantFrom(
  ..."a1 \n\n:-[]{},\"'\\#&*!|>?%\t\r\ufeff",
  ...[": ", "- ", "---", "<<", "...", "\n---\n", "\nb: ", "\n  ", "&a ", "*a", "!!int ", "|\n "],
);

fuzz("any text is read as YAML, or fails with the parser's own error", {
  inputs: fc.string({ unit, maxLength: 16 }),
  runs: 2000,
  codes: [],
  take(text) {
    try {
      parseYaml(text);
    } catch (error) {
      if (error.name !== "YamlError") throw error;
    }
  },
});

const read = (text: string) => parseDocuments(text).map((each) => each.value ?? each.line);

fuzz("documents are read alike whether or not a broken one follows", {
  inputs: fc.string({ unit, maxLength: 8 }).map((text) => `a: ${text}\n---\nb: 1\n`),
  runs: 500,
  codes: [],
  take: (stream) => expect(read(`${stream}---\n]`).slice(0, -1)).toEqual(read(stream)),
});
