import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Pax } from "tar";
import { describe, expect, it } from "vitest";
import { readTar, TarError } from "../../../src/helm/chart/tar.js";
import { tempFolder } from "../../support/temp.js";
import { tarball } from "./archives.js";

function filesIn(tar: Buffer): Record<string, string> {
  const files = [...readTar(tar)].filter(({ type }) => type !== "folder");
  return Object.fromEntries(files.map(({ path, data }) => [path, data.toString()]));
}

describe("readTar", () => {
  it.each(["ustar", "pax", "gnu"])("reads what the tar program writes as %s", (format) => {
    const files = {
      "demo/empty": "",
      "demo/block": "x".repeat(512),
      "demo/é =.txt": "x".repeat(513),
      [`demo/${"long/".repeat(format === "ustar" ? 30 : 70)}é`]: "far down",
    };
    const cwd = tempFolder();
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(cwd, name)), { recursive: true });
      writeFileSync(join(cwd, name), text);
    }
    const env = { PATH: process.env.PATH, COPYFILE_DISABLE: "1" };
    const tar = execFileSync("tar", ["-cf", "-", `--format=${format}`, "demo"], { cwd, env });
    expect(filesIn(tar)).toEqual(files);
  });

  it("gives a pax header to the next entry alone, and passes over a global one", () => {
    const headers = [new Pax({ comment: "abc" }, true), new Pax({ path: "a\nb", size: 2 })];
    const entries = tarball([
      { path: "one", data: "123" },
      { path: "two", data: "456" },
    ]);
    const tar = Buffer.concat([...headers.map((header) => header.encode()), entries]);
    expect(filesIn(tar)).toEqual({ "a\nb": "12", two: "456" });
  });

  const whole = tarball([{ path: "demo/a", data: "text" }]);

  it.each([
    ["a changed header", Buffer.concat([Buffer.from("x"), whole.subarray(1)]), "checksum"],
    ["a cut header", whole.subarray(0, 1100), "cut short"],
    ["a cut file", whole.subarray(0, 514), "cut short"],
    ["entries after an empty block", Buffer.concat([Buffer.alloc(512), whole]), "after its end"],
    ...["0 path=a\n", "99 path=a\n", "path=a\n"].map((data) => [
      `the pax record ${JSON.stringify(data)}`,
      tarball([{ path: "x", type: "ExtendedHeader", data }]),
      "malformed",
    ]),
  ])("refuses %s", (_, tar, message) => {
    expect(() => filesIn(tar)).toThrow(TarError);
    expect(() => filesIn(tar)).toThrow(message);
  });
});
