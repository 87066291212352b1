import { readdirSync, readFileSync } from "node:fs";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { createHelmFunctions } from "../../../../src/helm/template/functions/index.js";
import { helmFailures, helmOutputs } from "../oracle.js";
import { render } from "../ours.js";

// Each line of a file in cases/ is a pipeline or a template. One that starts with "! " must fail.
const folder = new URL("cases/", import.meta.url);
const files = readdirSync(folder).map((name) => ({
  name,
  lines: readFileSync(new URL(name, folder), "utf8").trim().split("\n"),
}));

/** A pipeline's result is shown with its type, and as JSON too, which tells nil from empty. */
function toTemplate(line: string) {
  const source = line.replace(/^! /, "");
  if (source.startsWith("{{")) return source;
  return `{{ $r := ${source} }}{{ printf "%T %v" $r $r }} {{ toJson $r }}`;
}

vi.stubEnv("TZ", "America/New_York");

describe.each(files)("$name", ({ lines }) => {
  const passing = lines.filter((line) => !line.startsWith("! "));
  const failing = lines.filter((line) => line.startsWith("! "));
  let outputs: string[];
  let failures: boolean[];

  beforeAll(async () => {
    [outputs, failures] = await Promise.all([
      helmOutputs(passing.map(toTemplate)),
      helmFailures(failing.map(toTemplate)),
    ]);
  });

  it.each(passing)("renders as helm does: %s", async (line) => {
    expect(await render(toTemplate(line))).toBe(outputs[passing.indexOf(line)]);
  });

  it.each(failing)("fails as helm does: %s", async (line) => {
    expect(failures[failing.indexOf(line)]).toBe(true);
    await expect(render(toTemplate(line))).rejects.toMatchObject({ code: "RENDER_FAILED" });
  });
});

it("has a case for every function", () => {
  const code = files
    .flatMap(({ lines }) => lines)
    .join("\n")
    .replace(/"(?:[^"\\]|\\.)*"|`[^`]*`/g, "");
  const called = new Set(code.match(/(?<![\w.$])\w+/g));
  expect(Object.keys(createHelmFunctions()).filter((name) => !called.has(name))).toEqual([]);
});
