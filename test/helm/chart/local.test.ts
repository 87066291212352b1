import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { compileGlob } from "../../../src/helm/chart/glob.js";
import { loadChart } from "../../../src/helm/chart/load.js";
import { renderChart } from "../../../src/helm/render-chart.js";
import { helm } from "../../support/programs.js";
import { tempFile, tempFolder } from "../../support/temp.js";
import {
  chartFolder,
  expectBothRefuse,
  expectSameAsHelm,
  failureOf,
  showing,
  subchart,
} from "../render/oracle.js";
import { entriesOf, pack, tarball } from "./archives.js";

const load = (archive) => loadChart(tempFile("demo.tgz", archive));
const refusal = (code, text) => ({ code, message: expect.stringContaining(text) });

describe.concurrent("a folder", () => {
  it.each([
    "# comment\n\n*.bak\nsecret/\n/top.txt\ndocs/*.md\n[x-z]?.txt",
    "\ufeffsecret\r\n  top.txt  \r\n[^a-s]*.txt\r\n",
    "!*[^k]",
  ])("leaves out what helm does for the .helmignore %j", (rules) => {
    const names =
      "a.bak in/b.bak secret/key in/secret top.txt in/top.txt docs/a.md docs/in/a.md y1.txt";
    return expectSameAsHelm(
      chartFolder({
        ...Object.fromEntries(names.split(" ").map((name) => [name, ""])),
        ".helmignore": rules,
        "templates/a.yaml": "# {{ range $name, $_ := .Files }}{{ $name }} {{ end }}.",
        "templates/.hidden.yaml": "{{ broken",
      }),
    );
  });

  it("reads a .helmignore whose lines end in a bare carriage return", async () => {
    const chart = await loadChart(chartFolder({ ".helmignore": "# keys\r*.key\r", "a.key": "" }));
    expect(chart.files.map(({ name }) => name)).toEqual([".helmignore"]);
  });

  it("gives the same chart with CRLF and byte order marks", async () => {
    const files = { "Chart.yaml": "name: a\nversion: 1.0.0\n", "values.yaml": "a: |\n  b\n  c\n" };
    const saved = Object.entries(files).map(([name, text]) => [
      name,
      `\ufeff${text.replaceAll("\n", "\r\n")}`,
    ]);
    const { metadata, values } = await loadChart(tempFolder(files));
    expect(await loadChart(tempFolder(Object.fromEntries(saved)))).toMatchObject({
      metadata,
      values,
    });
  });

  it("may spell the keys of Chart.yaml in any case, as for helm", () =>
    expectSameAsHelm(
      chartFolder(
        {
          "templates/a.yaml": showing(
            ".Chart.AppVersion",
            ".Chart.Annotations",
            "(first .Chart.Maintainers).URL",
          ),
        },
        { appversion: "3", Maintainers: [{ URL: "u" }], annotations: { a: "1", A: "2" } },
      ),
    ));

  it.each(["1234e5", "1.10", "0x1f", "012", "1e3", "123456789", "1.23456789", "1_000", "yes"])(
    "reads an unquoted appVersion of %s as helm does",
    (text) =>
      expectSameAsHelm(
        chartFolder({
          "Chart.yaml": `name: a\nversion: 1.0.0\nappVersion: ${text}\nannotations: {a: ${text}}`,
          "templates/a.yaml": showing(".Chart.AppVersion", ".Chart.Annotations"),
        }),
      ),
  );

  it("is refused if a subchart that is on lacks its own dependency", async () => {
    const chart = chartFolder(
      subchart("sub", {}, { dependencies: [{ name: "db", condition: "db.enabled" }] }),
      { dependencies: [{ name: "sub", version: "1.0.0" }] },
    );
    expect(await failureOf(renderChart({ name: "a", chart }))).toMatchObject(
      refusal("INVALID_CHART", "charts/sub depends on db"),
    );
    await expectSameAsHelm(chart, { setValues: ["sub.db.enabled=false"] });
  });

  it("follows a link that stays inside", async () => {
    const folder = chartFolder({ "real/a.txt": "text" });
    symlinkSync("real", join(folder, "alias"));
    expect((await loadChart(folder)).files.map(({ name }) => name)).toEqual([
      "alias/a.txt",
      "real/a.txt",
    ]);
  });

  it.each([
    ["link", () => tempFile("private", "hunter2"), "leads out of the chart"],
    [".helmignore", () => tempFile("private", "hunter2"), "leads out of the chart"],
    ["link", () => ".", "a folder above it"],
    ["link", () => "nowhere", "cannot be read"],
    ["templates", () => "nowhere", "cannot be read"],
    ["charts", () => "nowhere", "cannot be read"],
    ["values.yaml", () => "values.yaml", "cannot be read"],
    [".helmignore", () => "nowhere", "cannot be read"],
  ])("refuses a %s that leads outside, round or nowhere (%#)", async (name, target, message) => {
    const folder = chartFolder();
    symlinkSync(target(), join(folder, name));
    expect(await failureOf(loadChart(folder))).toMatchObject(refusal("INVALID_CHART", message));
  });

  it.each([
    [{}, { name: undefined }, "has no name"],
    [{}, { name: "../x" }, "has a path for a name"],
    [{}, { version: "latest" }, 'has the version "latest"'],
    [{}, { type: "other" }, "unknown type"],
    [{}, { keywords: "a" }, "keywords must be a list"],
    [
      subchart("a"),
      { dependencies: [{ name: "a" }, { name: "a" }] },
      'two dependencies called "a"',
    ],
    [subchart("a"), { dependencies: [{ name: "a", alias: "a/b" }] }, 'has the alias "a/b"'],
    [{ "values.yaml": "a: 1\nb: c: d" }, {}, "values.yaml:2 is not valid YAML"],
    [{ "values.yaml": "- a" }, {}, "must hold a map"],
    [{ "values.schema.json": "{" }, {}, "is not valid JSON"],
    [{ "charts/README.md": "" }, {}, "README.md is not a chart"],
    [{ ".helmignore": "a\n**/b" }, {}, ".helmignore:2 has a malformed pattern"],
  ])("is refused, as by helm, for %j %j", async (files, metadata, message) => {
    const error = await expectBothRefuse(chartFolder(files, metadata));
    expect(error).toMatchObject(refusal("INVALID_CHART", message));
  });

  it("says when there is none, or it is not a chart", async () => {
    const folder = tempFolder();
    expect(await failureOf(loadChart(join(folder, "x")))).toMatchObject(
      refusal("CHART_NOT_FOUND", folder),
    );
    expect(await failureOf(loadChart(folder))).toMatchObject(
      refusal("INVALID_CHART", "no Chart.yaml"),
    );
  });

  it("matches a pattern that would make a backtracking engine hang", () => {
    expect(compileGlob(`${"*a".repeat(100)}b`, "ignore")?.("a".repeat(250))).toBe(false);
  });
});

describe("an archive", () => {
  it("from helm package renders as helm renders it, nested ones too", async () => {
    const template = { "templates/a.yaml": showing(".Files", ".Template.Name") };
    const folder = chartFolder({
      ...template,
      [`${"long/".repeat(40)}é.txt`]: "far down",
      "charts/sub-1.0.0.tgz": pack(entriesOf("sub", { ...template, empty: "" })),
    });
    const destination = tempFolder();
    await helm(["package", folder, "--destination", destination]);
    const archive = join(destination, "demo-1.0.0.tgz");
    await Promise.all([expectSameAsHelm(archive), expectSameAsHelm(folder)]);
    const cutShort = readFileSync(archive).subarray(0, -20);
    expect(await failureOf(load(cutShort))).toMatchObject(refusal("INVALID_CHART", "is damaged"));
  });

  it.each([
    [{ path: "demo/../../x" }, "outside"],
    [{ path: "demo/a/../../x" }, "outside"],
    [{ path: "../x" }, "outside"],
    [{ path: "/x/y" }, "outside"],
    [{ path: "demo//x" }, "outside"],
    [{ path: "demo\\..\\x" }, "outside"],
    [{ path: "demo/c:/x" }, "outside"],
    [{ path: "x" }, "outside"],
    [{ path: "demo/x", type: "SymbolicLink", linkpath: "Chart.yaml" }, "a link"],
    [{ path: "demo/x", type: "Link", linkpath: "demo/Chart.yaml" }, "a link"],
    [{ path: "demo/x", type: "FIFO" }, "a link or a device"],
  ])("is refused for the entry %j", async (entry, message) => {
    const error = await failureOf(load(pack([...entriesOf("demo"), entry])));
    expect(error).toMatchObject(refusal("INVALID_CHART", message));
  });

  it.each([
    ["a web page", Buffer.from("<html>")],
    ["gzipped text", gzipSync("a".repeat(2000))],
    ["gzipped nothing", gzipSync("")],
    ["compressed twice", gzipSync(pack(entriesOf("demo")))],
    [
      "cut inside a file",
      gzipSync(tarball(entriesOf("demo", { a: "a".repeat(2000) })).subarray(0, 2048)),
    ],
  ])("is refused if it is %s", async (_, data) => {
    expect((await failureOf(load(data))).code).toBe("INVALID_CHART");
  });
});
