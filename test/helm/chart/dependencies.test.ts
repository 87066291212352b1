import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { afterEach, describe, expect, it, vi } from "vitest";
import { loadChart, renderChart } from "../../../src/helm/index.js";
import { RELEASE_ADAPTER } from "../../../src/pulumi/resources/release.js";
import { helm } from "../../support/programs.js";
import { tempFolder } from "../../support/temp.js";
import { chartFiles, chartFolder, configMap, failureOf, subchart } from "../render/oracle.js";
import { entriesOf, pack } from "./archives.js";
import { BASIC, HELM_LOGIN, LOGIN, newHome, refusal, registry, serve } from "./servers.js";

const TEMPLATES = { "templates/a.yaml": configMap("{{ .Chart.Name }}-{{ .Chart.Version }}") };
const packed = (name, version) => pack(entriesOf(name, TEMPLATES, { version }));

/** Serves `web` and `db` in the versions that the list holds at the time of asking. */
const serveCharts = (versions: string[], login?: string) =>
  serve(({ url, headers }) => {
    if (login && headers.authorization !== login) return { status: 401 };
    const [, name, version] = /(\w+)-(.+)\.tgz/.exec(url) ?? [];
    if (name) return { body: packed(name, version) };
    const listed = (name) =>
      versions.map((version) => ({ name, version, urls: [`${name}-${version}.tgz`] }));
    const entries = { web: listed("web"), db: listed("db") };
    return { body: JSON.stringify({ apiVersion: "v1", entries }) };
  });

const namesIn = async (chart) =>
  (await renderChart({ name: "rel", chart })).objects.map(({ metadata }) => metadata.name);
const listing = (folder) => readdirSync(folder, { recursive: true }).sort();

/** Helm builds a copy of `root`, and ours must be left as it was. Gives the objects' names. */
async function expectSameAsBuilt(root, env, inner = "") {
  const before = listing(root);
  const ours = await namesIn(join(root, inner));
  expect(listing(root)).toEqual(before);
  const copy = tempFolder();
  cpSync(root, copy, { recursive: true });
  await helm(["dependency", "build", join(copy, inner)], { env });
  const { stdout } = await helm(["template", "rel", join(copy, inner)]);
  expect(ours).toEqual([...stdout.matchAll(/^ {2}name: (.*)/gm)].map(([, name]) => name));
  return ours;
}

async function lock(folder, env) {
  await helm(["dependency", "update", folder], { env });
  rmSync(join(folder, "charts"), { recursive: true });
}

afterEach(() => vi.unstubAllEnvs());

describe("a folder's dependencies", () => {
  it("are fetched by range, alias and saved name, with the saved login", async () => {
    const env = newHome();
    const { url, requests } = await serveCharts(["1.0.0", "1.2.0", "2.0.0", "3.0.0-rc.1"], BASIC);
    await helm(["repo", "add", "ours", url, ...HELM_LOGIN], { env });
    const chart = chartFolder(
      { "values.yaml": "spare: {enabled: false}" },
      {
        dependencies: [
          { name: "web", version: "^1", repository: "@ours", alias: "old" },
          { name: "web", version: ">=2", repository: "alias:ours" },
          { name: "db", version: "1.0.x", repository: `${url}/` },
          { name: "db", version: "*", repository: url, alias: "spare", condition: "spare.enabled" },
        ],
      },
    );
    requests.length = 0;
    await loadChart(chart);
    expect(requests.filter((request) => request.url === "/index.yaml")).toHaveLength(1);
    expect(await expectSameAsBuilt(chart, env)).toEqual(["db-1.0.0", "old-1.2.0", "web-2.0.0"]);
  });

  it.each(["v1", "v2"])(
    "keep to the lock of a %s chart, while it is current",
    async (apiVersion) => {
      const env = newHome();
      const versions = ["1.0.0"];
      const server = await serveCharts(versions);
      await helm(["repo", "add", "ours", server.url], { env });
      const imports = ["a", { parent: "b", child: "c" }];
      const dependencies = [
        {
          name: "web",
          version: ">=1 <2",
          repository: "@ours",
          tags: ["é"],
          "import-values": imports,
        },
      ];
      const chart =
        apiVersion === "v1"
          ? chartFolder({ "requirements.yaml": JSON.stringify({ dependencies }) }, { apiVersion })
          : chartFolder({}, { dependencies });
      await lock(chart, env);
      versions.push("1.1.0");
      expect(await expectSameAsBuilt(chart, env)).toEqual(["web-1.0.0"]);

      const file = join(chart, apiVersion === "v1" ? "requirements.yaml" : "Chart.yaml");
      writeFileSync(file, readFileSync(file, "utf8").replace("<2", "<3"));
      await expect(helm(["dependency", "build", chart], { env })).rejects.toThrow("out of sync");
      expect(await failureOf(loadChart(chart))).toMatchObject(
        refusal("INVALID_CHART", ".lock is out of date"),
      );
      cpSync(tempFolder({ "charts/web-1.1.0.tgz": packed("web", "1.1.0") }), chart, {
        recursive: true,
      });
      expect(await namesIn(chart)).toEqual(["web-1.1.0"]);
    },
  );

  it("come from the cache when they are locked and the server is down", async () => {
    const env = newHome();
    const server = await serveCharts(["1.0.0"]);
    const chart = chartFolder(
      {},
      { dependencies: [{ name: "web", version: "^1", repository: server.url }] },
    );
    await lock(chart, env);
    await loadChart(chart);
    server.server.close().closeAllConnections();
    expect(await namesIn(chart)).toEqual(["web-1.0.0"]);
  });

  it("are among the files whose change Pulumi notices", async () => {
    const versions = ["1.0.0"];
    const { url } = await serveCharts(versions);
    const path = chartFolder(
      {},
      { dependencies: [{ name: "web", version: "^1", repository: url }] },
    );
    const before = await RELEASE_ADAPTER.readFiles({ chart: path });
    expect(await RELEASE_ADAPTER.readFiles({ chart: { path } })).toEqual(before);
    versions.push("1.1.0");
    expect(await RELEASE_ADAPTER.readFiles({ chart: path })).not.toEqual(before);
  });

  it("are downloaded once for many aliases", async () => {
    const { url: repository, requests } = await serveCharts(["1.0.0"]);
    const dependencies = ["a", "b"].map((alias) => ({
      name: "web",
      version: "^1",
      repository,
      alias,
    }));
    expect(await namesIn(chartFolder({}, { dependencies }))).toEqual(["a-1.0.0", "b-1.0.0"]);
    expect(requests).toHaveLength(2);
  });

  it("replace a vendored copy of the wrong version, and only that", async () => {
    const env = newHome();
    const { url, requests } = await serveCharts(["1.0.0", "2.0.0"]);
    const files = {
      "charts/web-1.0.0.tgz": packed("web", "1.0.0"),
      "charts/gone-1.0.0.tgz": packed("gone", "1.0.0"),
      ...subchart("own", TEMPLATES),
    };
    const needing = (version) =>
      chartFolder(files, { dependencies: [{ name: "web", version, repository: url }] });
    expect(await namesIn(needing("^1"))).toEqual(["gone-1.0.0", "own-1.0.0", "web-1.0.0"]);
    expect(requests).toEqual([]);
    expect(await expectSameAsBuilt(needing("^2"), env)).toEqual(["own-1.0.0", "web-2.0.0"]);
  });

  it("come from a registry, whose login no other dependency's host gets", async () => {
    const env = newHome();
    const closed = await serve(registry(["1.0.0", "1.1.0", "2.0.0"], "token"));
    const open = await serveCharts(["1.0.0"]);
    const path = chartFolder(
      { "templates/a.yaml": configMap("with-{{ .Subcharts.web.Chart.Version }}") },
      {
        dependencies: [
          { name: "web", version: "^1", repository: `oci://${closed.host}/charts` },
          { name: "db", version: "^1", repository: open.url },
        ],
      },
    );
    const credentials = ({ host }) => (host === closed.host ? LOGIN : undefined);
    const given = await namesIn({ path, plainHttp: true, credentials });
    await helm(["registry", "login", closed.host, "--plain-http", ...HELM_LOGIN], { env });
    expect(await namesIn({ path, plainHttp: true })).toEqual(given);
    expect(open.requests.filter(({ authorization }) => authorization)).toEqual([]);
    expect((await failureOf(loadChart({ path, credentials: LOGIN }))).code).toBe("INVALID_OPTION");
    await helm(["dependency", "build", path, "--plain-http"], { env });
    expect(await namesIn(path)).toEqual(given);
    expect(given).toEqual(["db-1.0.0", "with-1.1.0"]);
  });

  const neighbour = (name, ...needed) => {
    const on = (name) => ({ name, version: "^1", repository: `file://../${name}` });
    return chartFiles(name, TEMPLATES, { dependencies: needed.map(on) }, `${name}/`);
  };

  it("are read from a neighbouring folder, and not from an old archive of it", async () => {
    const stale = pack(entriesOf("lib", { "templates/a.yaml": configMap("stale") }));
    const app = { ...neighbour("app", "lib"), "app/charts/lib-1.0.0.tgz": stale };
    const root = tempFolder({ ...app, ...neighbour("lib") });
    expect(await expectSameAsBuilt(root, newHome(), "app")).toEqual(["lib-1.0.0", "app-1.0.0"]);
    expect(await namesIn(join(tempFolder(app), "app"))).toEqual(["stale", "app-1.0.0"]);
  });

  it("include those of a neighbouring folder, unless they form a cycle", async () => {
    const top = { ...neighbour("a", "b"), ...neighbour("b", "c") };
    const chain = join(tempFolder({ ...top, ...neighbour("c") }), "a");
    expect(await namesIn(chain)).toEqual(["c-1.0.0", "b-1.0.0", "a-1.0.0"]);
    const cycle = join(tempFolder({ ...top, ...neighbour("c", "b") }), "a");
    expect((await failureOf(loadChart(cycle))).message).toMatch(/itself: .*b -> .*c -> .*b\./);
  });

  it("are refused if two different ones have the same name and version", async () => {
    const on = (alias) => ({ name: "lib", version: "1.0.0", alias, repository: `file://${alias}` });
    const files = { ...chartFiles("lib", TEMPLATES, {}, "a/"), ...chartFiles("lib", {}, {}, "b/") };
    const error = await failureOf(
      loadChart(chartFolder(files, { dependencies: [on("a"), on("b")] })),
    );
    expect(error).toMatchObject(refusal("INVALID_CHART", "two different charts"));
  });

  it.each([
    [{ repository: "@nowhere" }, "INVALID_OPTION", "no repository called nowhere"],
    [{ repository: "file://../nowhere" }, "CHART_NOT_FOUND", "There is no chart at"],
    [{ repository: "s3://ada:hunter2@bucket" }, "INVALID_CHART", "helm dependency build"],
    [{ repository: "" }, "INVALID_CHART", "charts/ folder lacks"],
    [{ version: "" }, "INVALID_CHART", "no valid version"],
    [{ version: "^9" }, "CHART_NOT_FOUND", "The nearest are 1.0.0"],
  ])("are refused for %j", async (more, code, message) => {
    const { host } = await serveCharts(["1.0.0"]);
    const usual = { name: "web", version: "^1", repository: `http://ada:hunter2@${host}` };
    const error = await failureOf(
      loadChart(chartFolder({}, { dependencies: [{ ...usual, ...more }] })),
    );
    expect(error).toMatchObject(refusal(code, message));
    expect(error.message).toContain("depends on web");
    expect(inspect(error)).not.toContain("hunter2");
  });
});
