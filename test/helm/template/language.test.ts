import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { compareWithHelm, VALUES } from "./oracle.js";

// A case is one line, in which ⏎ stands for a line break. One that must fail starts with "! ".
describe.each(["syntax", "control", "builtins"])("the %s cases", (subject) => {
  const lines = readFileSync(new URL(`cases/${subject}.txt`, import.meta.url), "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => line.replaceAll("⏎", "\n"));

  it("render the same bytes as in helm", async () => {
    const templates = lines.filter((line) => !line.startsWith("! "));
    expect(await compareWithHelm(templates, VALUES)).toEqual({ disagreements: [], failures: 0 });
  });

  it("fail where helm fails", async () => {
    const templates = lines.filter((line) => line.startsWith("! ")).map((line) => line.slice(2));
    expect(await compareWithHelm(templates, VALUES)).toEqual({
      disagreements: [],
      failures: templates.length,
    });
  });
});

it("reads CRLF and a byte order mark as helm does", async () => {
  const templates = [
    "a\r\n{{- if 1\r\n-}}\r\nb\r\n{{ `c\r\nd` }}\r\n{{- end }}\r\n",
    "a\ufeff{{- 1 }}",
  ];
  expect(await compareWithHelm(templates, {})).toEqual({ disagreements: [], failures: 0 });
});
