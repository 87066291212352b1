import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { renderChart } from "../../src/helm/index.js";
import { objectsIn } from "../../src/helm/release/history/manifest.js";
import { parseManifests, readManifests } from "../../src/index.js";
import { buildKustomization } from "../../src/kustomize/index.js";
import { toObjects, toObjectsInSlices } from "../../src/manifest/input.js";
import { chartFolder, subchart } from "../helm/render/oracle.js";
import { tempFile, tempFolder } from "../support/temp.js";
import { NINE_MIB, widget } from "./aliases.js";

type Names = readonly string[];

const text = (name: string) => widget(name, NINE_MIB);
const files = (names: Names, folder = "", content = text) =>
  Object.fromEntries(names.map((name) => [`${folder}${name}.yaml`, content(name)]));
const bare = (name: string) => widget(name, "");
const render = (chartFiles, options = {}) =>
  renderChart({ name: "demo", chart: chartFolder(chartFiles), ...options });
const build = (kustomization: object, more: object) =>
  buildKustomization(tempFolder({ "kustomization.yaml": JSON.stringify(kustomization), ...more }));

const CALLS: Record<string, (names: Names) => unknown> = {
  "the documents of a text": (names) => parseManifests(names.map(text).join("---\n")),
  "texts among objects": (names) => toObjects(names.map(text)),
  "the texts of an apply": (names) =>
    toObjectsInSlices(names.map(text), new AbortController().signal),
  "the files of a folder": (names) => readManifests(tempFolder(files(names))),
  "a chart's templates": (names) => render(files(names, "templates/")),
  "a chart's crds/": (names) => render(files(names, "crds/")),
  "the values of subcharts": (names) =>
    render(Object.assign({}, ...names.map((name) => subchart(name, { "values.yaml": NINE_MIB })))),
  "values files": (names) =>
    render({}, { valuesFiles: names.map(() => tempFile("values.yaml", NINE_MIB)) }),
  "a chart's patches": (names) =>
    render(files(names, "templates/", bare), {
      patches: names.map((name) => ({ patch: text(name) })),
    }),
  "a stored manifest": (names) =>
    objectsIn(names.map((name) => `---\n# Source: ${name}\n${text(name)}`).join("")),
  "a kustomization's resources": (names) =>
    build({ resources: Object.keys(files(names)) }, files(names)),
  "a kustomization's patches": (names) =>
    build(
      {
        resources: Object.keys(files(names)),
        patches: names.map((name) => ({ path: join("patches", `${name}.yaml`) })),
      },
      { ...files(names, "", bare), ...files(names, "patches/") },
    ),
};

describe("the limit on aliases", () => {
  it.each(Object.entries(CALLS))("is shared by %s", async (_, call) => {
    await call(["a"]);
    await expect(async () => call(["a", "b"])).rejects.toMatchObject({
      code: "LIMIT_EXCEEDED",
      message: expect.stringContaining("aliases"),
    });
  });

  it("counts a document once, though a fault beside it has it read again", () => {
    const notIndented = widget("b", "spec: [\n1]\n");
    const broken = widget("c", "spec: *none\n");
    expect(parseManifests(`${text("a")}---\n${notIndented}`)).toHaveLength(2);
    expect(() => parseManifests(`${text("a")}---\n${broken}`)).toThrow(/names no anchor/);
  });
});
