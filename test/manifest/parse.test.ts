import { inspect } from "node:util";
import { describe, expect, it } from "vitest";
import { parseManifests } from "../../src/manifest/input.js";
import { sourceOf } from "../../src/manifest/object.js";
import { configMap, refusal } from "./problems.js";

describe("sources", () => {
  const text = `# web
${configMap("a")}---

apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata: &meta
      name: b
    spec:
      containers:
        - name: one
        - name: two
          image: x
      copy: *meta
`;

  it.each(["\n", "\r\n"])("finds objects and their fields with %j line ends", (end) => {
    const [map, pod] = parseManifests(text.replaceAll("\n", end), { file: "web.yaml" });
    expect(sourceOf(map)).toEqual({ file: "web.yaml", line: 2 });
    expect(sourceOf(pod).line).toBe(11);
    expect(sourceOf(pod, ["spec", "containers", 1, "image"]).line).toBe(19);
    expect(sourceOf(pod, ["spec", "containers", 1, "absent", 0]).line).toBe(18);
    expect(sourceOf(pod, ["spec", "copy", "name"]).line).toBe(20);
  });

  it("shows in no copy or comparison", () => {
    const [map] = parseManifests(text);
    expect(map).toStrictEqual({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" } });
    expect(sourceOf({ ...map })).toBeUndefined();
  });
});

describe("lists", () => {
  it("keeps a named object whose kind ends in List", () => {
    const text = "{apiVersion: a.io/v1, kind: AllowList, metadata: {name: a}, items: [10.0.0.1]}";
    expect(parseManifests(text)).toMatchObject([{ kind: "AllowList", items: ["10.0.0.1"] }]);
  });

  it("names the line of a bad item", async () => {
    const error = await refusal(() => parseManifests("kind: List\nitems:\n- 1\n- kind: Pod\n"));
    expect(error.problems.map(({ source }) => source.line)).toEqual([3, 4, 4]);
  });
});

describe("bad input", () => {
  it("lists every problem with its line", async () => {
    const documents = [
      configMap("a", "  labels: {version: 1.0, empty: }\n"),
      "a: b: c\n",
      "kind: Job\nmetadata:\n  generateName: run-\n",
      "a: [1\n",
      configMap("a"),
      configMap("../b", "  namespace: no\n  finalizers: x\n"),
      "deploy/web.yaml\n",
    ];
    const error = await refusal(() => parseManifests(documents.join("---\n"), { file: "f.yaml" }));
    expect(error).toMatchObject({ code: "INVALID_MANIFEST", source: { file: "f.yaml", line: 5 } });
    expect(error.message).toMatchInlineSnapshot(`
      "The manifests have 10 problems:
        - f.yaml:5: ConfigMap a: metadata.labels.version must be a string, not a number; quote it
        - f.yaml:7: invalid YAML: bad indentation of a mapping entry; check the indentation, and quote a value that holds ": " or starts with a symbol
        - f.yaml:9: apiVersion is missing
        - f.yaml:11: metadata.generateName cannot be applied, since a later run could not find the object; set metadata.name
        - f.yaml:13: invalid YAML: a quote or bracket on or above this line is not closed
        - f.yaml:15: ConfigMap a: the object is given twice, first at f.yaml:1; remove or rename one
        - f.yaml:23: metadata.name must be valid text without "/" or "%", and not "." or ".."
        - f.yaml:24: metadata.namespace must be a string, not a boolean; quote it
        - f.yaml:25: metadata.finalizers must be a list, not a string
        - f.yaml:27: a manifest must be a map, not a string; start a comment with "#", and read a path with readManifests"
    `);
  });

  it("takes two versions of one kind for the same object, and two groups for two", async () => {
    const pair = (a: string, b: string) =>
      [a, b].map((v) => `{apiVersion: ${v}, kind: X, metadata: {name: a}}`).join("\n---\n");
    expect((await refusal(() => parseManifests(pair("a/v1", "a/v2")))).message).toMatch(/twice/);
    expect(parseManifests(pair("a/v1", "b/v1"))).toHaveLength(2);
  });

  it.each([
    "stringData: {pin: 918273}",
    "data: {pin: [918273]}",
    "stringData: x918273",
    'stringData:\n  pin: "918273',
    "stringData:\n  pin: *918273",
    "stringData:\n  pin: !918273!x y",
    "stringData:\n  pin: !918273^",
    "stringData:\n  pin: !!bool 918273",
    "stringData:\n  pin: 918273: x",
    "stringData:\n  pin: @918273",
  ])("keeps a Secret's value out of the error for %j", async (body) => {
    const text = `apiVersion: v1\nkind: Secret\nmetadata: {name: a}\n${body}`;
    const error = await refusal(() => parseManifests(text));
    expect(inspect(error, { depth: null, showHidden: true })).not.toContain("918273");
  });

  it("refuses bytes in place of text", () => {
    expect(() => parseManifests(Buffer.from("a") as never)).toThrow(/takes a string/);
  });
});
