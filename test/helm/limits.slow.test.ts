import { truncateSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { tempFile } from "../support/temp.js";
import { refusal, underCap } from "./capped.js";
import { entriesOf, gzipPadded, pack, tarball } from "./chart/archives.js";
import { archiveOf, manifestOf, registry, repository, serve } from "./chart/servers.js";
import { chartFiles, chartFolder, subchart } from "./render/oracle.js";
import { largeUmbrella, MULTIPLYING } from "./values/multiplying.js";

const MIB = 2 ** 20;
const noting = (template, files = {}) => chartFolder({ "templates/NOTES.txt": template, ...files });
const archive = (data) => ({ chart: tempFile("demo.tgz", data) });
const filler = (length, size) =>
  Object.fromEntries(Array.from({ length }, (_, index) => [`f${index}`, Buffer.alloc(size)]));
/** The options at a limit, and one past it. */
const around = (limit, make) => [make(limit), make(limit + 1)];

describe("under a capped heap, a chart", () => {
  it("may have 32 MiB in a file, packed or not", async () => {
    const packed = around(32 * MIB, (size) => archive(pack(entriesOf("demo", filler(1, size)))));
    const loose = around(32 * MIB, (size) => ({ chart: chartFolder(filler(1, size)) }));
    const outcomes = ["done", refusal("32 MiB")];
    expect(await underCap(96, ...packed, ...loose)).toEqual([...outcomes, ...outcomes]);
  });

  it("may unpack to 100 MiB, nested archives included", async () => {
    const inner = tarball(entriesOf("sub"));
    const unpackingTo = (size) => {
      const half = gzipPadded(inner, 50 * MIB, 0);
      const outer = tarball(entriesOf("demo", { "charts/a.tgz": half }));
      return archive(gzipPadded(outer, size - 50 * MIB, 0));
    };
    const bomb = archive(gzipPadded(inner, 2048 * MIB, 0));
    expect(await underCap(32, ...around(100 * MIB, unpackingTo), bomb)).toEqual([
      "done",
      refusal("100 MiB"),
      refusal("100 MiB"),
    ]);
  });

  it("is refused if its templates would fill the heap when parsed", async () => {
    const template = "{{.a}}".repeat(130_000);
    const files = Array.from({ length: 60 }, (_, index) => [`templates/_${index}.tpl`, template]);
    const chart = chartFolder(Object.fromEntries(files));
    expect(await underCap(512, { chart })).toEqual([refusal("MiB of memory")]);
  });

  it("may have 20,000 files", async () => {
    const holding = (count) => archive(pack(entriesOf("demo", filler(count - 1, 0))));
    expect(await underCap(64, ...around(20_000, holding))).toEqual(["done", refusal("20000")]);
  });

  it("may have subcharts 20 deep, and 1,000 with their aliases", async () => {
    const nest = (depth) => pack(entriesOf("a", depth ? { "charts/a.tgz": nest(depth - 1) } : {}));
    const aliases = (name, length) => ({
      dependencies: Array.from({ length }, (_, i) => ({ name, version: "1.0.0", alias: `a${i}` })),
    });
    const sub = subchart("sub", chartFiles("leaf", {}, {}, "charts/leaf/"), aliases("leaf", 99));
    const wide = [{}, subchart("extra")].map((more) => ({
      chart: chartFolder({ ...sub, ...more }, aliases("sub", 10)),
    }));
    const deep = around(20, (depth) => archive(nest(depth)));
    expect(await underCap(32, ...deep, ...wide)).toEqual([
      ...["done", refusal("20 deep")],
      ...["done", refusal("1000 subcharts")],
    ]);
  });

  it("may be an umbrella of 1,000 subcharts and 150,000 values", async () => {
    expect(await underCap(256, { chart: largeUmbrella() })).toEqual(["done 149"]);
  });

  it.for(Object.entries(MULTIPLYING))("is refused for %s", async ([, [limit, make]]) => {
    expect(await underCap(384, { chart: make() })).toEqual([refusal(limit)]);
  });

  it("may have 1,000 patterns in .helmignore", async () => {
    const calls = around(1000, (count) => ({
      chart: chartFolder({ ".helmignore": "#\na\n".repeat(count) }),
    }));
    expect(await underCap(32, ...calls)).toEqual([
      "done",
      refusal("1000 patterns", "INVALID_CHART"),
    ]);
  });

  it("may have patterns of 1,024 characters", async () => {
    const glob = (length) => `[${"a".repeat(length - 2)}]`;
    const names = (files) => `{{ range $name, $_ := ${files} }}{{ $name }} {{ end }}`;
    const files = { a: "", b: "" };
    const ignoring = around(1024, (length) => ({
      chart: noting(names(".Files"), { ...files, ".helmignore": `.*\n${glob(length)}` }),
    }));
    const choosing = around(1024, (length) => ({
      chart: noting(names(`.Files.Glob "${glob(length)}"`), files),
    }));
    expect(await underCap(32, ...ignoring, ...choosing)).toEqual([
      ...["done b", refusal(":2 .*1024 characters", "INVALID_CHART")],
      ...["done a", refusal("1024 characters")],
    ]);
  });
});

describe("under a capped heap, a download", () => {
  const from = (source) => ({ chart: { ...source, cacheDir: false, plainHttp: true } });
  /** Serves what `make` gives for the number that starts the path. */
  const serveSized = (make) =>
    serve((request) => {
      const [, size, ...rest] = request.url.split("/");
      return make(Number(size), { ...request, headers: {}, url: `/${rest.join("/")}` });
    });

  it("may be an archive of 100 MiB, whether or not its length is announced", async () => {
    const zeros = Buffer.alloc(100 * MIB + 1);
    const server = await serve(({ url }, response) => {
      const [, size, isAnnounced] = url.split("/");
      const head = archiveOf("1.0.0");
      response.writeHead(200, isAnnounced ? { "content-length": size } : {}).write(head);
      // A length past the limit is refused without its body.
      if (!isAnnounced || size <= 100 * MIB) response.end(zeros.subarray(0, size - head.length));
      return "handled";
    });
    const announced = around(100 * MIB, (size) => from({ url: `${server.url}/${size}/yes` }));
    const streamed = from({ url: `${server.url}/${100 * MIB + 1}` });
    expect(await underCap(32, ...announced, streamed)).toEqual([
      "done",
      refusal("100 MiB"),
      refusal("100 MiB"),
    ]);
  });

  it("may have an index of 256 MiB", async () => {
    const plain = repository(["1.0.0"]);
    const server = await serveSized((size, request) => {
      const answer = plain(request);
      if (!request.url.endsWith("index.yaml")) return answer;
      const body = gzipPadded(`${answer.body}#`, size, " ");
      return { body, headers: { "content-encoding": "gzip" } };
    });
    const [within, past] = around(256 * MIB, (size) =>
      from({ repository: `${server.url}/${size}/charts`, name: "web" }),
    );
    expect(await underCap(384, within)).toEqual(["done"]);
    expect(await underCap(32, past)).toEqual([refusal("256 MiB")]);
  });

  it("may follow 10 redirects", async () => {
    const server = await serveSized((left) =>
      left ? { status: 302, headers: { location: `/${left - 1}` } } : { body: archiveOf("1.0.0") },
    );
    const calls = around(10, (count) => from({ url: `${server.url}/${count}` }));
    expect(await underCap(32, ...calls)).toEqual([
      "done",
      refusal("over 10", "CHART_DOWNLOAD_FAILED"),
    ]);
  });

  /** A registry in which `answer` takes over the paths that hold `part`. */
  async function inRegistry(part, answer) {
    const plain = registry(["1.0.0"]);
    const { host } = await serve((request) =>
      request.url.includes(part) ? answer(request) : plain(request),
    );
    return from({ url: `oci://${host}/charts/web` });
  }

  it.for([
    ["/manifests/", manifestOf("1.0.0")],
    ["/tags/", '{"tags":["1.0.0"]}'],
  ])("may have 4 MiB in a registry's %s", async ([part, text]) => {
    const calls = around(4 * MIB, (size) => inRegistry(part, () => ({ body: text.padEnd(size) })));
    expect(await underCap(32, ...(await Promise.all(calls)))).toEqual(["done", refusal("4 MiB")]);
  });

  it("may have 100 pages of tags, which are not all kept", async () => {
    const calls = around(100, (pages) =>
      inRegistry("/tags/", ({ url }) => {
        const page = Number(url.split("?")[1] ?? 1);
        if (page === pages) return { body: '{"tags":["1.0.0"]}' };
        const length = pages === 100 ? 1000 : 1;
        const tags = Array.from({ length }, (_, patch) => `0.${page}.${patch}-${"a".repeat(100)}`);
        return { body: JSON.stringify({ tags }), headers: { link: `<?${page + 1}>; rel="next"` } };
      }),
    );
    expect(await underCap(32, ...(await Promise.all(calls)))).toEqual([
      "done",
      refusal("100 pages", "CHART_DOWNLOAD_FAILED"),
    ]);
  });
});

describe("under a capped heap, values", () => {
  const chart = () => noting("{{ len .Values.a }}");

  it("may come from a file of 64 MiB", async () => {
    const path = tempFile("large.yaml", "a: ".padEnd(64 * MIB, "x"));
    const calls = [{ valuesFiles: [path] }, { setFileValues: [`a=${path}`] }].map((options) => ({
      chart: chart(),
      ...options,
    }));
    expect(await underCap(256, ...calls)).toEqual([`done ${64 * MIB - 3}`, `done ${64 * MIB}`]);
    truncateSync(path, 64 * MIB + 1);
    expect(await underCap(32, ...calls)).toEqual([refusal("64 MiB"), refusal("64 MiB")]);
  });

  it("may be spread over very many documents", async () => {
    const documents = Array.from({ length: 30_000 }, (_, index) => `a: {k${index}: 1}\n---\n`);
    const valuesFiles = [tempFile("many.yaml", documents.join(""))];
    expect(await underCap(128, { chart: chart(), valuesFiles })).toEqual(["done 30000"]);
  });

  it("may nest 200 deep", async () => {
    const nested = (levels) => ({
      chart: chart(),
      valuesFiles: [tempFile("deep.yaml", `${"{a: ".repeat(levels)}1${"}".repeat(levels)}`)],
    });
    expect(await underCap(32, ...around(200, nested), nested(100_000))).toEqual([
      "done 1",
      refusal("200 deep"),
      refusal("levels", "INVALID_VALUES"),
    ]);
  });

  it("may be set by a key with 30 dots, 200 levels or an index of 65,536", async () => {
    const keys = [
      ...around(30, (dots) => `a${".a".repeat(dots)}`),
      ...around(200, (levels) => `a${"[0]".repeat(levels - 1)}`),
      ...around(65_536, (index) => `a[${index}]`),
    ];
    const calls = keys.map((key) => ({ chart: chart(), setValues: [`${key}=1`] }));
    expect(await underCap(32, ...calls)).toEqual([
      ...["done 1", refusal("30 dots", "INVALID_VALUES")],
      ...["done 1", refusal("200 deep", "INVALID_VALUES")],
      ...["done 65537", refusal("65536", "INVALID_VALUES")],
    ]);
  });

  it("may be checked 500 deep, in a million steps, by patterns of 16,384 characters", async () => {
    const chain = (length, link) => ({
      $ref: "#/$defs/0",
      $defs: [...Array.from({ length }, (_, i) => link({ $ref: `#/$defs/${i + 1}` })), true],
    });
    const schemas = [
      ...around(498, (length) => chain(length, (next) => next)),
      ...around(17, (length) => chain(length, (next) => ({ allOf: [next, next] }))),
      ...around(16_384, (length) => ({
        propertyNames: { pattern: `[${"a".repeat(length - 2)}]` },
      })),
    ];
    const calls = schemas.map((schema) => ({
      chart: chartFolder({ "values.schema.json": JSON.stringify(schema) }),
      values: { a: 1 },
    }));
    expect(await underCap(32, ...calls)).toEqual([
      ...["done", refusal("500 levels")],
      ...["done", refusal("1000000 steps")],
      ...["done", refusal("16384 characters")],
    ]);
  });
});
