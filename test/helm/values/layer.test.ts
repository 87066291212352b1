import { describe, expect, it } from "vitest";
import { renderChart } from "../../../src/helm/render-chart.js";
import { reuseValues } from "../../../src/helm/values/coalesce.js";
import {
  layerFromJson,
  layerFromObject,
  layerToObject,
  overlay,
} from "../../../src/helm/values/layer.js";
import { readValues } from "../../../src/helm/values/supplied.js";
import { tempFile } from "../../support/temp.js";
import { chartFolder, failureOf, helmTemplate } from "../render/oracle.js";

const { signal } = new AbortController();
const nested = (depth) => (depth === 0 ? 1 : { a: nested(depth - 1) });

describe("values as objects", () => {
  it("treat a whole number as --set does, and a file's as a float", async () => {
    const line = "{{ range .Values }}{{ . }} {{ int . }} {{ toYaml . }} {{ kindOf . }};{{ end }}";
    const chart = chartFolder({ "templates/NOTES.txt": line, "templates/a.yaml": `# ${line}` });
    const valuesFiles = [tempFile("values.yaml", "a: 1234567")];
    const values = { b: 1234567, c: 1.5, d: 2n ** 60n };
    const { notes } = await renderChart({ name: "a", chart, valuesFiles, values });
    const flags = { setValues: [`b=1234567,d=${values.d}`], setJsonValues: ["c=1.5"] };
    expect((await helmTemplate(chart, { valuesFiles, ...flags })).stdout).toContain(`# ${notes}\n`);
    expect(notes).toMatch(/^1.234567e\+06 1234567 1234567 float64;1234567 1234567 1234567 int64;/);
  });

  it("keep commas, dots, nulls and odd keys, and drop undefined", () => {
    const text = '{"cidrs":"a,b","x.y/z":null,"é":[1.5,"é"],"__proto__":{"a":1}}';
    const object = layerToObject(layerFromObject({ ...JSON.parse(text), gone: undefined }));
    expect(JSON.stringify(object)).toBe(text);
    expect(Object.getPrototypeOf(object)).toBe(Object.prototype);
  });

  it("come after files and before flags", async () => {
    const valuesFiles = [tempFile("values.yaml", "{a: file, b: file, c: file}")];
    const options = { setValues: ["c=flag"], values: { b: "object", c: "object" }, valuesFiles };
    expect(layerToObject((await readValues(options, signal)).layer)).toEqual({
      a: "file",
      b: "object",
      c: "flag",
    });
  });

  it.each([[Promise.resolve(1)], [new Map()], [() => 1], [NaN], [Buffer.from("a")]])(
    "are refused by path if they hold %o",
    (bad) => expect(() => layerFromObject({ a: [{ b: bad }] })).toThrow("values: a[0].b is not"),
  );

  it("may nest 200 deep, and no more", () => {
    expect(layerToObject(layerFromObject(nested(200)))).toEqual(nested(200));
    const loop = { a: {} };
    loop.a = loop;
    for (const bad of [nested(201), loop]) {
      expect(() => layerFromObject(bad)).toThrow(
        expect.objectContaining({ code: "LIMIT_EXCEEDED" }),
      );
    }
  });
});

describe("layers", () => {
  const lower = () => layerFromJson({ a: { b: 1, c: 2 }, list: [1, 2], kept: null });
  const upper = () => layerFromJson({ a: { b: null, d: null }, list: [3] });

  it("keep nulls when one is laid over another, and neither changes", () => {
    const [below, above] = [lower(), upper()];
    expect(layerToObject(overlay(below, above))).toEqual({
      a: { b: null, c: 2, d: null },
      list: [3],
      kept: null,
    });
    expect([below, above]).toEqual([lower(), upper()]);
  });

  it("lose a stored key to a new null when they are reused", () => {
    expect(layerToObject(reuseValues(lower(), upper()))).toEqual({
      a: { c: 2, d: null },
      list: [3],
      kept: null,
    });
  });
});

describe("a values file", () => {
  it.each([
    [
      "broken",
      () => tempFile("v.yaml", "a: 1\nb: hunter2: c"),
      /v.yaml is not valid YAML at line 2/,
    ],
    ["a list", () => tempFile("v.yaml", "- hunter2"), /v.yaml must be a map/],
    ["UTF-16", () => tempFile("v.yaml", Buffer.from("\ufeffa: 1", "utf16le")), /Save it as UTF-8/],
    ["missing", () => `${tempFile("v.yaml", "")}.gone`, /v.yaml.gone cannot be read/],
  ])("is refused by name if it is %s", async (_, file, message) => {
    const error = await failureOf(readValues({ valuesFiles: [file()] }, signal));
    expect(error).toMatchObject({
      code: "INVALID_VALUES",
      message: expect.stringMatching(message),
    });
    expect(error.message).not.toContain("hunter2");
  });
});
