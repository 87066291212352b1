import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, it } from "vitest";
import { refusal, underCap } from "../helm/capped.js";
import { chartFolder, subchart } from "../helm/render/oracle.js";
import { multiplying, widget } from "../manifest/aliases.js";
import { tempFile, tempFolder } from "../support/temp.js";
import { bundle } from "./launch.js";

/** Nearly all that the limit allows, as the values that take the most memory. */
const FIELD = multiplying(9);

const names = (length: number) => Array.from({ length }, (_, index) => `n${index}`);
const files = (length: number, folder = "") =>
  Object.fromEntries(names(length).map((name) => [`${folder}${name}.yaml`, widget(name, FIELD)]));

describe("under a heap of 512 MiB, aliases that are each within the limit", () => {
  it("are read in one file, and refused in a folder of 100", async () => {
    const script = await bundle("read", tempFolder());
    const read = async (count: number) => {
      const args = ["--max-old-space-size=512", script, "file", tempFolder(files(count))];
      return (await promisify(execFile)(process.execPath, args)).stdout.trim();
    };
    expect([await read(1), await read(100)]).toEqual(["read 1", refusal("aliases")]);
  });

  it("are rendered in one template and one file of crds/, and refused in 30", async () => {
    const charts = [
      { ...files(1, "templates/"), ...files(1, "crds/") },
      files(30, "templates/"),
      files(30, "crds/"),
      Object.assign({}, ...names(30).map((name) => subchart(name, { "values.yaml": FIELD }))),
    ];
    const outcomes = await underCap(512, ...charts.map((each) => ({ chart: chartFolder(each) })));
    expect(outcomes).toEqual(["done", ...Array(3).fill(refusal("aliases"))]);
  });

  it("are refused in 30 calls side by side", async () => {
    const chart = chartFolder(files(1, "templates/"));
    expect(await underCap(512, Array(30).fill({ chart }))).toContainEqual(refusal("aliases"));
  });

  it("are rendered as values, or refused before their copies fill the heap", async () => {
    const calls = [
      { chart: chartFolder(), valuesFiles: [tempFile("values.yaml", multiplying(4))] },
      { chart: chartFolder(), valuesFiles: [tempFile("values.yaml", FIELD)] },
      { chart: chartFolder({ "values.yaml": FIELD }) },
    ];
    const tooLarge = refusal("(128 MiB|250000 values|heap has room)");
    expect(await underCap(512, ...calls)).toEqual(["done", tooLarge, tooLarge]);
  });

  it("are refused if a template keeps what fromYaml makes of them", async () => {
    const read = '{{ $all = append $all (fromYaml ($.Files.Get "a")) }}';
    const template = `{{ $all := list }}{{ range until 30 }}${read}{{ end }}`;
    const chart = chartFolder({ a: multiplying(4), "templates/a.yaml": template });
    expect(await underCap(512, { chart })).toEqual([refusal("heap has room")]);
  });
});
