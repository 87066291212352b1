import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { buildKustomization } from "kubewright/kustomize";
import { sourceOf } from "../../src/manifest/object.js";
import { tempFolder } from "../support/temp.js";
import { configMap, type Files, treeOf } from "./trees.js";

const failureOf = (cwd: string, folder = ".", options = {}) =>
  buildKustomization(folder, { cwd, ...options }).then(
    () => expect.unreachable(),
    (error) => error,
  );

/** Each level includes the next one `width` times. */
function layers(depth: number, width: number, leaf: Files = {}): string {
  const files: Files = {};
  for (let level = 0; level < depth; level++) {
    const sides = Array.from({ length: width }, (_, side) => `${level}-${side}`);
    files[`${level}/Kustomization`] = `resources: [${sides.map((side) => `../${side}`).join()}]`;
    for (const side of sides) {
      files[`${side}/Kustomization`] = `namePrefix: p${side}\nresources: [../${level + 1}]`;
    }
  }
  files[`${depth}/Kustomization`] = `resources: [${Object.keys(leaf).join()}]`;
  for (const [name, text] of Object.entries(leaf)) files[`${depth}/${name}`] = text;
  return tempFolder(files);
}

describe("sources", () => {
  it("points at the base, the patch or the generator that wrote a field", async () => {
    const cwd = tempFolder({
      "base/kustomization.yaml":
        "resources: [a.yaml]\nconfigMapGenerator:\n- name: g\n  envs: [g.env]",
      "base/a.yaml": `# one\n${configMap("a", "data:\n  kept: x\n  merged: x\n")}`,
      "base/g.env": "# one\nFROM_FILE=1",
      "prod/p.yaml": configMap("a", "data:\n  merged: z\n"),
      "prod/kustomization.yaml": `resources: [../base]
namePrefix: p-
configMapGenerator:
- name: g
  behavior: merge
  literals:
  - LITERAL=1
patches:
- path: p.yaml
- target: {name: a}
  patch: |-
    - {op: test, path: /data/kept, value: x}
    - {op: add, path: /data/added, value: z}`,
    });
    const [a, g] = await buildKustomization("prod", { cwd });
    const at = (object, key) => Object.values(sourceOf(object, ["data", key])!).join(":");

    expect(sourceOf(a)).toEqual({ file: "base/a.yaml", line: 2 });
    expect(at(a, "kept")).toBe("base/a.yaml:7");
    expect(at(a, "merged")).toBe("prod/p.yaml:6");
    expect(at(a, "added")).toBe("prod/kustomization.yaml:13");
    expect(at(g, "FROM_FILE")).toBe("base/g.env:2");
    expect(at(g, "LITERAL")).toBe("prod/kustomization.yaml:7");
  });

  it("names the innermost kustomization and its entry", async () => {
    const cwd = treeOf("resources: [base]", {
      "base/kustomization.yaml": "resources: [a.yaml]\npatches:\n- path: a.yaml\n- path: b.yaml",
      "base/a.yaml": configMap("a"),
      "base/b.yaml": configMap("a", "  namespace: other"),
    });
    expect(await failureOf(cwd)).toMatchObject({
      code: "INVALID_KUSTOMIZATION",
      source: { file: "base/b.yaml", line: 1 },
      message: expect.stringMatching(
        /^base\/kustomization.yaml:4: patches\[1\]: .* It has ConfigMap a/,
      ),
    });
  });

  it("suggests the field that was meant", async () => {
    const { message } = await failureOf(treeOf("images:\n- name: a\n  newTags: b"));
    expect(message).toMatch(
      /^kustomization.yaml:3: images\[0\].newTags: .* Did you mean newTag\?$/,
    );
  });

  it("reports a patch that matches nothing", async () => {
    const cwd = treeOf("resources: [a.yaml]\npatches:\n- {path: a.yaml, target: {name: b}}");
    const warnings: string[] = [];
    await buildKustomization(".", { cwd, onWarning: (message) => warnings.push(message) });
    expect(warnings).toEqual([
      "kustomization.yaml:3: patches[0]: the patch matches nothing (name: b)",
    ]);
  });

  it("reads files with CRLF and a byte order mark as clean ones", async () => {
    const files = {
      "kustomization.yaml": "resources: [a.yaml]\npatches:\n- path: p.yaml\n",
      "a.yaml": `---\n${configMap("a", "data:\n  a: |\n    b\n")}---\n`,
      "p.yaml": configMap("a", "data:\n  c: d\n"),
    };
    const saved = Object.entries(files).map(([name, text]) => [
      name,
      `\ufeff${text.replaceAll("\n", "\r\n")}`,
    ]);
    const [object] = await buildKustomization(tempFolder(Object.fromEntries(saved)));
    expect(object.data).toEqual({ a: "b\n", c: "d" });
  });
});

describe("safety", () => {
  it.each([
    "resources: [../a.yaml]",
    "resources: [link.yaml]",
    "patches: [{path: ../a.yaml}]",
    "secretGenerator: [{name: a, files: [link.yaml]}]",
    "secretGenerator: [{name: a, envs: [../a.yaml]}]",
    "configurations: [../a.yaml]",
    "openapi: {path: ../a.yaml}",
    "replacements: [{path: ../a.yaml}]",
    "transformers: [../a.yaml]",
    "helmCharts: [{name: a, repo: unused, valuesFile: ../a.yaml}]",
  ])("refuses a file outside the folder in %s", async (kustomization) => {
    const cwd = treeOf("", { "app/kustomization.yaml": kustomization });
    symlinkSync("../a.yaml", join(cwd, "app/link.yaml"));
    expect(await failureOf(cwd, "app")).toMatchObject({
      code: "INVALID_KUSTOMIZATION",
      message: expect.stringContaining("leads outside app"),
    });
  });

  it("reads such a file if it is told to", async () => {
    const cwd = treeOf("", { "app/kustomization.yaml": "resources: [../a.yaml]" });
    expect(await buildKustomization("app", { cwd, loadRestrictions: "none" })).toHaveLength(1);
  });

  it.each([
    [
      "https://ada:hunter2@git.invalid/a//b?token=hunter2&ref=v1",
      "https://git.invalid/a//b?ref=v1",
    ],
    ["git@git.invalid:a/b.git", "git@git.invalid:a/b.git"],
  ])("refuses the remote base %s, and names it with no secret", async (base, name) => {
    const { message } = await failureOf(treeOf(`resources: ["${base}"]`));
    expect(message).toContain(`resources[0]: ${name} is remote`);
    expect(message).not.toContain("hunter2");
  });

  it.each(["generators", "transformers", "validators"])(
    "refuses a program in %s",
    async (field) => {
      const program = `apiVersion: viaduct.ai/v1
kind: ksops
metadata:
  name: secrets
  annotations: {config.kubernetes.io/function: "exec: {path: ./run}"}`;
      const { message } = await failureOf(treeOf(`${field}: [p.yaml]`, { "p.yaml": program }));
      expect(message).toMatch(
        new RegExp(`^kustomization.yaml:1: ${field}\\[0\\]: .*ksops secrets`),
      );
      expect(message).toContain("no program is ever run");
    },
  );

  it("shows a cycle", async () => {
    const cwd = tempFolder({
      "a/Kustomization": "resources: [../b]",
      "b/Kustomization": "resources: [../a]",
    });
    expect((await failureOf(cwd, "a")).message).toContain("cycle: a → b → a");
  });

  it.each([
    ["kustomizations", () => layers(40, 2)],
    ["MiB", () => layers(10, 2, { "a.yaml": "#".repeat(2 ** 20) })],
    ["deep", () => layers(60, 1)],
  ])("refuses a tree past the limit in %s", async (word, make) => {
    expect(await failureOf(make(), "0")).toMatchObject({
      code: "LIMIT_EXCEEDED",
      message: expect.stringContaining(`${word}, which is the limit`),
    });
  });

  it("ends a long build at its deadline", async () => {
    const cwd = layers(13, 2, { "a.yaml": configMap("a") });
    expect((await failureOf(cwd, "0", { timeoutMs: 100 })).code).toBe("TIMEOUT");
  });

  it("takes __proto__ for a key like any other", async () => {
    const [object] = await buildKustomization(
      treeOf(
        "configMapGenerator: [{name: a, literals: [__proto__=b]}]\ncommonLabels: {__proto__: c}",
      ),
    );
    expect(JSON.stringify([object.data, object.metadata.labels])).toBe(
      '[{"__proto__":"b"},{"__proto__":"c"}]',
    );
  });
});
