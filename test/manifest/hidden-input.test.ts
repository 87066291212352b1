import { execFileSync } from "node:child_process";
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { parseManifests, readManifests } from "../../src/index.js";
import { tempFolder } from "../support/temp.js";
import { configMap, refusal } from "./problems.js";

async function names(paths: string | string[], cwd: string): Promise<string> {
  return (await readManifests(paths, { cwd })).map(({ metadata }) => metadata.name).join(" ");
}

async function problems(paths: string, cwd: string): Promise<string[]> {
  return (await refusal(() => readManifests(paths, { cwd }))).problems.map((p) => p.message);
}

const sample = (files = {}) => tempFolder({ "deploy/web/app.yaml": configMap("web"), ...files });

const ROUTES = [
  "deploy",
  "deploy/*",
  "deploy/**",
  "deploy/**/*.yaml",
  "deploy/*/*.yaml",
  "deploy/{web,db}/*.yaml",
];

describe.each([...ROUTES, "deploy/*/app.yaml"])("what hides a file from %s", (path) => {
  it.each([
    ["../missing", /^deploy.db: The link leads to ..\/missing, which is missing/],
    ["db", /^deploy.db: The link leads in a circle/],
  ])("is refused if it is a link to %s", async (target, message) => {
    const cwd = sample();
    symlinkSync(target, join(cwd, "deploy/db"));
    expect(await problems(path, cwd)).toEqual([expect.stringMatching(message)]);
  });

  it("is refused if the file is a link to nothing", async () => {
    const cwd = sample({ "deploy/db/README.md": "" });
    symlinkSync("missing.yaml", join(cwd, "deploy/db/app.yaml"));
    expect(await problems(path, cwd)).toEqual([expect.stringMatching(/app.yaml: The link/)]);
  });

  it("is refused if it is a missing right", async () => {
    const cwd = sample({ "deploy/db/app.yaml": configMap("db") });
    for (const folder of [cwd, join(cwd, "..")]) chmodSync(folder, 0o755);
    await names(path, cwd);
    chmodSync(join(cwd, "deploy/db"), 0);
    onTestFinished(() => chmodSync(join(cwd, "deploy/db"), 0o755));
    const found = await withoutRoot(() => problems(path, cwd));
    expect(found).toEqual([expect.stringMatching(/^deploy.db: This user may not read it/)]);
  });

  it("is not a linked folder, a way back or an upper-case extension", async () => {
    const cwd = sample({ "shared/app.YAML": configMap("db") });
    symlinkSync("../shared", join(cwd, "deploy/db"));
    symlinkSync(".", join(cwd, "deploy/web/self"));
    expect(await names(path, cwd)).toBe("db web");
  });
});

/** Root may read anything. */
async function withoutRoot<T>(task: () => Promise<T>): Promise<T> {
  if (process.geteuid() !== 0) return task();
  process.seteuid(65534);
  try {
    return await task();
  } finally {
    process.seteuid(0);
  }
}

describe("what is missing", () => {
  it.each([...ROUTES, "deploy/*/app.yaml"])("may be a git submodule under %s", async (path) => {
    const cwd = tempFolder({ "deploy/web/app.yaml": configMap("web") });
    mkdirSync(join(cwd, "deploy/db"));
    expect(await readManifests(path, { cwd })).toHaveLength(1);
    writeFileSync(join(cwd, ".gitmodules"), '[submodule "db"]\n\tpath = deploy/db\n');
    await expect(readManifests(path, { cwd })).rejects.toThrow(/deploy\/db: .* git submodule/);
  });

  it.each(["{web,db}", "{web,db}/*.yaml", "web/{app,db}.yaml"])(
    "may be one of the paths in %s",
    async (path) => {
      const cwd = tempFolder({ "web/app.yaml": configMap("web") });
      await expect(readManifests(path, { cwd })).rejects.toThrow(/db(\.yaml)?: There is no such/);
    },
  );

  it("is not an extension that no file has", async () => {
    const cwd = tempFolder({ "web/app.yaml": configMap("web") });
    expect(await readManifests("web/*.{yaml,yml}", { cwd })).toHaveLength(1);
  });
});

describe("what is no folder of manifests", () => {
  const patch = { "deploy/db/patch.yaml": configMap("db") };

  it.each([
    [
      "kustomization.yaml",
      "patches: [{path: patch.yaml}]",
      /is a kustomization.*buildKustomization/,
    ],
    ["kustomization.yml", "kind: Kustomization", /is a kustomization/],
    ["Kustomization", "resources: []", /is a kustomization/],
    ["Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0", /is a Helm chart.*Helm.install/],
  ])("is told by its %s, on every route", async (file, text, message) => {
    const cwd = sample({ ...patch, [`deploy/db/${file}`]: text });
    for (const path of ["deploy/db", ...ROUTES]) {
      expect(await problems(path, cwd)).toEqual([expect.stringMatching(message)]);
    }
    expect(await names(["deploy/db/patch.yaml", "deploy/*/p*.yaml"], cwd)).toBe("db");
  });

  it("is not Flux's kind of the same name", async () => {
    const text = (group: string) =>
      `{apiVersion: ${group}/v1, kind: Kustomization, metadata: {name: apps}}`;
    const cwd = sample({ "deploy/kustomization.yaml": text("kustomize.toolkit.fluxcd.io") });
    expect(await names("deploy", cwd)).toBe("apps web");
    expect(() => parseManifests(text("kustomize.config.k8s.io"))).toThrow(/buildKustomization/);
  });

  it("may be a chart's archive, but no other", async () => {
    const cwd = sample({ "db/Chart.yaml": "name: db", "logs/a.txt": "" });
    execFileSync("tar", ["czf", "deploy/logs.tgz", "logs"], { cwd });
    expect(await names("deploy", cwd)).toBe("web");
    execFileSync("tar", ["czf", "deploy/db-1.0.0.tgz", "db"], { cwd });
    for (const path of ["deploy", "deploy/*", "**/*.tgz", "deploy/db-1.0.0.tgz"]) {
      expect(await problems(path, cwd)).toContainEqual(expect.stringMatching(/is a Helm chart/));
    }
  });

  it.each([
    ["http://me:hunter2@example.test/a.yaml?token=hunter2", /is a URL.*Only https/],
    ["oci://example.test/charts/db", /Helm chart.*Helm.install/],
    ["file:///deploy", /fileURLToPath/],
  ])("may be the URL %s", async (url, message) => {
    const [problem] = await problems(url, sample());
    expect(problem).toMatch(message);
    expect(problem).not.toContain("hunter2");
  });
});

describe("a missing separator", () => {
  const item = (name: string) => `  apiVersion: v1\n  kind: Pod\n  metadata: {name: ${name}}\n`;

  it.each([
    [configMap("a") + configMap("b"), 5],
    [`${configMap("a")}metadata: {name: b}`, 5],
    ['{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"},\n"kind": "Secret"}', 2],
    [`kind: List\nitems:\n-\n${item("a")}${item("b")}`, 7],
    [`kind: List\nitems:\n-\n${item("a")}items:\n-\n${item("b")}`, 7],
    ["apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n  metadata: {name: b}", 5],
  ])("is refused in %j", async (text, line) => {
    expect((await refusal(() => parseManifests(text))).problems).toMatchObject([
      { message: expect.stringContaining("is repeated"), source: { line } },
    ]);
  });

  it("is not seen in a key that is repeated further down", () => {
    const [object] = parseManifests(configMap("a", "data: {kind: x, kind: z}"));
    expect(object.data).toEqual({ kind: "z" });
  });
});

describe("SOPS", () => {
  const cipher = '"ENC[AES256_GCM,data:c2VjcmV0,iv:aXY=,tag:dGFn,type:str]"';
  const sops = `sops: {mac: ${cipher}, version: 3.9.0}`;
  const secret = `apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {pin: ${cipher}}\n`;

  it.each([secret + sops, secret, `apiVersion: ${cipher}\nkind: ${cipher}\n${sops}`])(
    "ciphertext is refused in %j",
    async (text) => {
      expect((await refusal(() => parseManifests(text))).problems).toMatchObject([
        { message: expect.stringContaining("encrypted with SOPS") },
      ]);
    },
  );

  it("ciphertext passes where something in the cluster decrypts it", () => {
    const forOperator = `apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: a}\nspec: {pin: ${cipher}}\n${sops}`;
    const asFile = configMap("b", `data:\n  a.yaml: |\n    pin: ${cipher}\n    ${sops}`);
    expect(parseManifests(`${forOperator}\n---\n${asFile}`)).toHaveLength(2);
  });
});

describe("options", () => {
  it.each([
    [{ recursive: false }, /always read with its subfolders/],
    [{ cdw: "deploy" }, /no option cdw/],
    [{ cwd: "" }, /cwd is empty/],
    [{ onWarning: true }, /must be a function/],
  ])("of readManifests cannot be %j", async (options, message) => {
    await expect(readManifests(sample(), options as never)).rejects.toMatchObject({
      code: "INVALID_OPTION",
      message: expect.stringMatching(message),
    });
  });

  it("of parseManifests are exact", () => {
    expect(() => parseManifests("", { filename: "a" } as never)).toThrow(/Did you mean file/);
  });
});
