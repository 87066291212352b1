import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { readManifests } from "../../src/client/read-manifests.js";
import { sourceOf } from "../../src/manifest/object.js";
import { tempFolder } from "../support/temp.js";
import { configMap, refusal } from "./problems.js";

const sample = () =>
  tempFolder({
    "deploy/c.yml": configMap("c"),
    "deploy/a.yaml": `\ufeff${configMap("a").replaceAll("\n", "\r\n")}`,
    "deploy/b/[x].json": '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}',
    "deploy/empty.yaml": "",
    "deploy/README.md": "# Not a manifest: at all: no",
    "other.txt": configMap("other"),
  });

async function names(paths: string | string[], cwd: string): Promise<string> {
  return (await readManifests(paths, { cwd })).map(({ metadata }) => metadata.name).join(" ");
}

describe("readManifests", () => {
  it.each([
    ["deploy", "a b c"],
    ["deploy/*", "a b c"],
    ["deploy/**", "a b c"],
    ["deploy/*.{yml,yaml}", "a c"],
    ["**/*.json", "b"],
    ["*.txt", "other"],
    ["deploy/b/[x].json", "b"],
    [["other.txt", "deploy/c.yml", "./deploy/", "deploy/*.yaml"], "other c a b"],
  ])("reads %j", async (paths, expected) => {
    expect(await names(paths, sample())).toBe(expected);
  });

  it("reads globs that are absolute or lead upwards", async () => {
    const root = sample();
    expect(await names(join(root, "deploy/*.yml"), tempFolder())).toBe("c");
    expect(await names("../*.yml", join(root, "deploy/b"))).toBe("c");
  });

  it("names files as the caller did", async () => {
    const [first] = await readManifests("deploy/", { cwd: sample() });
    expect(sourceOf(first)).toEqual({ file: join("deploy", "a.yaml"), line: 1 });
  });

  it("follows links, once each and not in circles", async () => {
    const root = sample();
    symlinkSync("..", join(root, "deploy/b/up"));
    symlinkSync("a.yaml", join(root, "deploy/again.yaml"));
    symlinkSync("../other.txt", join(root, "deploy/d.yaml"));
    expect(await names("deploy", root)).toBe("a b c other");
  });

  it("lists the problems of all paths and files together", async () => {
    const cwd = tempFolder({
      "d/a.yaml": configMap("a"),
      "d/b.yaml": `# again\n${configMap("a")}`,
      "d/c.yaml": "a: 1\nb: *c\n",
      "d/huge.yaml": "",
      "d/latin1.yaml": Buffer.from(configMap("é"), "latin1"),
      "d/utf16.yaml": Buffer.from(`\ufeff${configMap("b")}`, "utf16le"),
      "docs/README.md": "",
    });
    truncateSync(join(cwd, "d/huge.yaml"), 65 * 2 ** 20);
    symlinkSync("nowhere", join(cwd, "d/link.yaml"));
    const error = await refusal(() => readManifests(["d", "docs", "gone.yaml", "*.yml"], { cwd }));
    expect(error.message.replaceAll(cwd, "CWD")).toMatchInlineSnapshot(`
      "The manifests have 9 problems:
        - d/b.yaml:2: ConfigMap a: the object is given twice, first at d/a.yaml:1; remove or rename one
        - d/c.yaml:2: invalid YAML: an alias names no anchor that ends before it; quote a value that starts with "*"
        - d/huge.yaml: The file is larger than 64 MiB, which is the limit. Split it.
        - d/latin1.yaml: The file is not UTF-8: it may be UTF-16, in a Windows code page, or binary. Save it as UTF-8.
        - d/link.yaml: The link leads to nowhere, which is missing. Restore that, or remove the link.
        - d/utf16.yaml: The file is not UTF-8: it may be UTF-16, in a Windows code page, or binary. Save it as UTF-8.
        - docs: The folder holds no .yaml, .yml or .json file.
        - gone.yaml: There is no such file or folder. Relative paths start from CWD.
        - *.yml: The glob matches no manifest file."
    `);
  });

  it.each([[""], [[]], [undefined], ["kind: Secret\ndata: {}"]])("refuses %j", async (paths) => {
    await expect(readManifests(paths)).rejects.toMatchObject({ code: "INVALID_OPTION" });
  });

  it("ends on its signal", async () => {
    const controller = new AbortController();
    const reading = readManifests(sample(), { signal: controller.signal });
    controller.abort();
    await expect(reading).rejects.toMatchObject({ code: "ABORTED" });
  });
});
