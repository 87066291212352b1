import { readdirSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { inspect } from "node:util";
import { gzipSync } from "node:zlib";
import { afterEach, describe, expect, it, vi } from "vitest";
import { loadChart } from "../../../src/helm/chart/load.js";
import { readIndexSection } from "../../../src/helm/chart/remote/repository.js";
import { renderChart } from "../../../src/helm/render-chart.js";
import { createCertificateAuthority } from "../../../src/testing/control-plane/certificates.js";
import { certificateChain } from "../../support/certificate-chain.js";
import { helm } from "../../support/programs.js";
import { tempFile, tempFolder } from "../../support/temp.js";
import { failureOf } from "../render/oracle.js";
import { entriesOf, pack } from "./archives.js";
import {
  archiveOf,
  BASIC,
  HELM_LOGIN,
  LOGIN,
  manifestOf,
  refusal,
  registry,
  repository,
  serve,
  sha256,
} from "./servers.js";

const VERSIONS = ["1.0.0", "1.10.0", "1.2.0", "1.2.1+build", "2.0.0", "2.1.0-rc.1"];
const WRONG_DIGEST = `sha256:${"0".repeat(64)}`;

const pull = async (source, options?) =>
  (await loadChart({ cacheDir: false, ...source }, options)).metadata.version;
const web = (server, more = {}) => ({ repository: `${server.url}/charts`, name: "web", ...more });
const oci = (server, more = {}) =>
  web({ url: `oci://${server.host}` }, { plainHttp: true, ...more });
const helmPull = async (...args) =>
  /^version: (.*)/m.exec((await helm(["show", "chart", ...args])).stdout)?.[1];

afterEach(() => vi.unstubAllEnvs());

describe("a repository", () => {
  it.each([undefined, "1.2.0", "^1", "1.2", "v2.0.0", ">=2.0.0-0"])(
    "gives the version that helm picks for %s",
    async (version) => {
      const server = await serve(repository(VERSIONS, { login: BASIC }));
      const flags = ["--repo", `${server.url}/charts`, `--version=${version ?? ""}`, ...HELM_LOGIN];
      expect(await pull(web(server, { version, credentials: LOGIN }))).toBe(
        await helmPull("web", ...flags),
      );
    },
  );

  it.each([
    [
      { version: "1.3.0" },
      'no version "1.3.0". The nearest are 2.0.0, 1.10.0, 1.2.1+build, 1.2.0, 1.0.0.',
    ],
    [{ version: "^9" }, "The nearest are 2.0.0, 1.10.0, 1.2.1+build."],
    [{ name: "wep" }, "no chart called wep. Did you mean web?"],
    [{ name: "constructor" }, "no chart called constructor"],
  ])("names what is nearest to %j", async (more, message) => {
    const server = await serve(repository(VERSIONS));
    expect(await failureOf(pull(web(server, more)))).toMatchObject(
      refusal("CHART_NOT_FOUND", message),
    );
  });

  it.each([
    'entries:\r\n    "web":\r\n    -   version: 1.0.0\r\n# note\r\n\r\n    z: [broken\r\n',
    "entries:\n  a: [broken\n  web:\n    - version: 1.0.0",
    "entries:\n  a:\n  - &same {version: 1.0.0}\n  web:\n  - *same\n",
    "entries: {web: [{version: 1.0.0}]}",
    '{"entries":{"web":[{"version":"1.0.0"}]}}',
  ])("reads one chart's entries from the index %j", (text) => {
    expect(readIndexSection(text, "web")).toEqual({ entries: [{ version: "1.0.0" }] });
  });

  it("outlasts a passing failure, and takes a compressed index", async () => {
    const handle = repository(VERSIONS);
    const server = await serve((request, response) => {
      if (server.requests.length === 1) return { status: 503 };
      if (server.requests.length === 3) return response.destroy() && "handled";
      const { body } = handle(request, response);
      const isIndex = request.headers["accept-encoding"] === "gzip";
      return { body: isIndex ? gzipSync(body) : body, headers: { "content-encoding": "gzip" } };
    });
    expect(await pull(web(server))).toBe("2.0.0");
  });

  it("follows an index that points to a registry, without the repository's login", async () => {
    const other = await serve(registry(VERSIONS, "anonymous token"));
    const entries = { web: [{ version: "1.0.0", urls: [`oci://${other.host}/charts/web:1.0.0`] }] };
    const server = await serve(() => ({ body: JSON.stringify({ entries }) }));
    expect(await pull(web(server, { plainHttp: true, credentials: LOGIN }))).toBe("1.0.0");
    expect(other.requests.map(({ authorization }) => authorization)).not.toContain(BASIC);
  });

  it("refuses an archive whose digest is not the index's, or not the caller's", async () => {
    const lying = await serve(repository(VERSIONS, { digest: "1".repeat(64) }));
    const honest = await serve(repository(VERSIONS));
    for (const source of [web(lying), web(honest, { digest: WRONG_DIGEST })]) {
      expect(await failureOf(pull(source))).toMatchObject(
        refusal("CHART_DOWNLOAD_FAILED", "has the digest"),
      );
    }
  });

  it("gives an archive that is served only as application/octet-stream, as to helm", async () => {
    const server = await serve((request, response) =>
      request.url.endsWith(".tgz") && !request.headers.accept.includes("application/octet-stream")
        ? { body: '{"name":"web.tgz"}' }
        : repository(VERSIONS)(request, response),
    );
    expect(await pull(web(server))).toBe(await helmPull("web", "--repo", `${server.url}/charts`));
  });

  it("uses the login in an index's link, as helm does, for that host alone", async () => {
    const last = await serve(repository(VERSIONS));
    const linked = await serve(({ url, headers }) =>
      headers.authorization === BASIC
        ? { status: 302, headers: { location: last.url + url } }
        : { status: 401 },
    );
    const linking = (password) => {
      const base = `http://ada:${encodeURIComponent(password)}@${linked.host}/charts/`;
      return serve(repository(VERSIONS, { base }));
    };
    const server = await linking(LOGIN.password);
    expect(await pull(web(server, { credentials: { token: "other" } }))).toBe("2.0.0");
    expect(last.requests.map(({ authorization }) => authorization)).toEqual([undefined]);
    expect(await helmPull("web", "--repo", `${server.url}/charts`)).toBe("2.0.0");
    const error = await failureOf(pull(web(await linking("hunter2"))));
    expect(error).toMatchObject(refusal("CHART_DOWNLOAD_FAILED", "HTTP 401"));
    expect(inspect(error)).not.toContain("hunter2");
  });

  it("says so if it is a web page", async () => {
    const server = await serve(() => ({ body: "<html>" }));
    expect(await failureOf(pull(web(server)))).toMatchObject(
      refusal("CHART_DOWNLOAD_FAILED", "not an index"),
    );
  });
});

describe("a registry", () => {
  it.each([
    ["token", "^1"],
    ["basic", "1.2.1+build"],
    ["anonymous token", undefined],
    [undefined, "~1.2"],
  ])("with %s authentication gives the version that helm picks for %s", async (auth, version) => {
    const server = await serve(registry(VERSIONS, auth));
    const credentials = auth === "token" || auth === "basic" ? LOGIN : undefined;
    const flags = [
      "--plain-http",
      `--version=${version ?? ""}`,
      ...(credentials ? HELM_LOGIN : []),
    ];
    const theirs = await helmPull(`oci://${server.host}/charts/web`, ...flags);
    expect(await pull(oci(server, { version, credentials }))).toBe(theirs);
  });

  it.each([undefined, ">=1"])(
    "passes over tags that are not strict versions for %s",
    async (version) => {
      const server = await serve(registry(["1.1.0", "4821907", "3.1", "v2.0.0", "02.0.0"]));
      const flags = ["--plain-http", `--version=${version ?? ""}`];
      expect(await helmPull(`oci://${server.host}/charts/web`, ...flags)).toBe("1.1.0");
      expect(await pull(oci(server, { version }))).toBe("1.1.0");
      expect(await pull(oci(server, { version: "v2.0.0" }))).toBe("v2.0.0");
    },
  );

  it("takes a tag or a digest in the address, and a ready token", async () => {
    const server = await serve(registry(VERSIONS, "token"));
    for (const suffix of [":1.2.0", `@sha256:${sha256(manifestOf("1.2.0"))}`]) {
      const url = `oci://${server.host}/charts/web${suffix}`;
      expect(await pull({ url, plainHttp: true, credentials: { token: "granted" } })).toBe("1.2.0");
    }
  });

  it("is left alone for as long as its Retry-After says, within reason", async () => {
    let opensAt: number | undefined;
    const busy = await serve((...args) =>
      Date.now() < (opensAt ??= Date.now() + 900)
        ? { status: 429, headers: { "retry-after": "1" } }
        : registry(VERSIONS)(...args),
    );
    expect(await pull(oci(busy, { version: "1.0.0" }))).toBe("1.0.0");
    expect(busy.requests).toHaveLength(3);
    const closed = await serve(() => ({ status: 429, headers: { "retry-after": "3600" } }));
    expect((await failureOf(pull(oci(closed)))).message).toContain("try again in 3600 s");
    expect(closed.requests).toHaveLength(1);
  });

  it("gives the chart under an image index, as to helm, and never guesses among several", async () => {
    const INDEX = "application/vnd.oci.image.index.v1+json";
    const mediaType = "application/vnd.oci.image.manifest.v1+json";
    const config = {
      mediaType: "application/vnd.oci.image.config.v1+json",
      digest: WRONG_DIGEST,
      size: 2,
    };
    const image = JSON.stringify({ schemaVersion: 2, mediaType, config, layers: [] });
    const indexing = (...members) => {
      const entry = (text) => ({ mediaType, digest: `sha256:${sha256(text)}`, size: text.length });
      const index = JSON.stringify({
        schemaVersion: 2,
        mediaType: INDEX,
        manifests: members.map(entry),
      });
      const answer = (body, type) => ({
        body,
        headers: { "content-type": type, "docker-content-digest": `sha256:${sha256(body)}` },
      });
      return serve((request, response) => {
        const { url, headers } = request;
        if (url.endsWith(sha256(image))) return answer(image, mediaType);
        const isIndex = url.endsWith("/manifests/1.0.0") || url.endsWith(sha256(index));
        if (isIndex) return headers.accept.includes(INDEX) ? answer(index, INDEX) : undefined;
        return registry(VERSIONS)(request, response);
      });
    };
    const server = await indexing(image, manifestOf("1.0.0"));
    expect(await pull(oci(server, { version: "1.0.0" }))).toBe(
      await helmPull(`oci://${server.host}/charts/web:1.0.0`, "--plain-http"),
    );
    for (const [members, code, message] of [
      [[image], "INVALID_CHART", "not a Helm chart"],
      [[manifestOf("1.0.0"), manifestOf("2.0.0")], "INVALID_CHART", "several charts"],
      [Array(65).fill(image), "LIMIT_EXCEEDED", "over 64 manifests"],
    ]) {
      const error = await failureOf(pull(oci(await indexing(...members), { version: "1.0.0" })));
      expect(error).toMatchObject(refusal(code, message));
    }
  });

  it("names the nearest versions", async () => {
    const error = await failureOf(pull(oci(await serve(registry(VERSIONS)), { version: "2.0.1" })));
    expect(error).toMatchObject(refusal("CHART_NOT_FOUND", "The nearest are 2.0.0,"));
  });

  it("is not believed if a manifest or a layer fails its digest", async () => {
    const server = await serve(({ url }) => ({
      body: url.includes("/manifests/") ? manifestOf("1.0.0") : archiveOf("6.6.6"),
    }));
    for (const version of ["1.0.0", WRONG_DIGEST]) {
      const error = await failureOf(pull(oci(server, { version })));
      expect(error).toMatchObject(refusal("CHART_DOWNLOAD_FAILED", "has the digest"));
    }
  });

  it("is spoken to with TLS unless plainHttp is set", async () => {
    const server = await serve(registry(VERSIONS));
    const error = await failureOf(pull(oci(server, { plainHttp: false })));
    expect(error).toMatchObject(refusal("CHART_DOWNLOAD_FAILED", "plainHttp"));
    expect(server.requests).toEqual([]);
  });
});

describe("credentials", () => {
  const redirecting = (handle, part, storage) => (request, response) => {
    const answer = handle(request, response);
    const moves = request.url.includes(part) && answer?.status === undefined;
    return moves ? { status: 307, headers: { location: storage.url + request.url } } : answer;
  };

  it("reach no other host, by a link or by a redirect", async () => {
    const storage = await serve(
      (...args) => repository(VERSIONS)(...args) ?? registry(VERSIONS)(...args),
    );
    const linking = await serve(
      repository(VERSIONS, { login: BASIC, base: `${storage.url}/charts/` }),
    );
    const moving = await serve(
      redirecting(repository(VERSIONS, { login: BASIC }), ".tgz", storage),
    );
    const blobs = await serve(redirecting(registry(VERSIONS, "token"), "/blobs/", storage));
    for (const source of [web(linking), web(moving), oci(blobs)]) {
      expect(await pull({ ...source, credentials: LOGIN })).toBe("2.0.0");
    }
    expect(storage.requests.map(({ authorization }) => authorization)).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
  });

  it("come from a function that is asked once, and only about the chart's own host", async () => {
    const storage = await serve(
      (...args) => repository(VERSIONS)(...args) ?? registry(VERSIONS)(...args),
    );
    const login = "Bearer granted";
    const server = await serve(repository(VERSIONS, { login, base: `${storage.url}/charts/` }));
    const moving = await serve(redirecting(repository(VERSIONS, { login }), "/charts/", storage));
    const entries = { web: [{ version: "2.0.0", urls: [`oci://${storage.host}/charts/web`] }] };
    const pointing = await serve(() => ({ body: JSON.stringify({ entries }) }));
    for (const home of [server, moving, pointing]) {
      const credentials = vi.fn(async () => ({ token: "granted" }));
      expect(await pull(web(home, { credentials, plainHttp: true }))).toBe("2.0.0");
      expect(credentials.mock.calls.map(([{ host }]) => host)).toEqual([home.host]);
    }
    expect(storage.requests.filter(({ authorization }) => authorization)).toEqual([]);
    const failing = () => Promise.reject(new Error("locked"));
    const error = await failureOf(pull(web(server, { credentials: failing })));
    expect(error).toMatchObject(refusal("CREDENTIALS_FAILED", "locked"));
  });

  it("are explained when another host asks for them", async () => {
    const storage = await serve(repository(VERSIONS, { login: BASIC }));
    const server = await serve(repository(VERSIONS, { base: `${storage.url}/charts/` }));
    expect(await failureOf(pull(web(server, { credentials: () => LOGIN })))).toMatchObject(
      refusal("CHART_DOWNLOAD_FAILED", `a login is sent only to ${server.url}`),
    );
  });

  it("may be in the address, and are in no error", async () => {
    const server = await serve(repository(VERSIONS, { login: BASIC }));
    const at = (password) =>
      `http://ada:${encodeURIComponent(password)}@${server.host}/charts/web-1.0.0.tgz`;
    expect(await pull({ url: at(LOGIN.password) })).toBe("1.0.0");
    const error = await failureOf(pull({ url: `${at("hunter2")}?signature=hunter2` }));
    expect(error).toMatchObject(refusal("CHART_DOWNLOAD_FAILED", "HTTP 401"));
    expect(inspect(error)).not.toContain("hunter2");
  });
});

describe("the way to a server", () => {
  it("trusts a given authority, as helm does, and never drops TLS", async () => {
    const ca = await createCertificateAuthority();
    const plain = await serve(repository(VERSIONS));
    const server = await serve(repository(VERSIONS), await ca.issueServer());
    const dropping = await serve(
      repository(VERSIONS, { base: `${plain.url}/charts/` }),
      await ca.issueServer(),
    );
    const flags = ["--repo", `${server.url}/charts`, "--ca-file", tempFile("ca.pem", ca.cert)];
    expect(await pull(web(server, { certificateAuthority: ca.cert }))).toBe(
      await helmPull("web", ...flags),
    );
    expect((await failureOf(pull(web(server)))).message).toContain("certificateAuthority");
    const error = await failureOf(pull(web(dropping, { certificateAuthority: ca.cert })));
    expect(error).toMatchObject(refusal("CHART_DOWNLOAD_FAILED", "not HTTPS"));
    expect(plain.requests).toEqual([]);
  });

  it.each(["intermediate", "leaf"])("trusts a given %s alone, as helm does", async (which) => {
    const [chain, other] = await Promise.all([certificateChain(), certificateChain()]);
    const server = await serve(repository(VERSIONS), { cert: chain.leaf, key: chain.key });
    const flags = ["--repo", `${server.url}/charts`, "--ca-file", tempFile("ca.pem", chain[which])];
    expect(await pull(web(server, { certificateAuthority: chain[which] }))).toBe(
      await helmPull("web", ...flags),
    );
    const error = await failureOf(pull(web(server, { certificateAuthority: other[which] })));
    expect(error).toMatchObject(refusal("CHART_DOWNLOAD_FAILED", "certificateAuthority"));
  });

  it("goes through the proxy that the variables name", async () => {
    const ca = await createCertificateAuthority();
    const server = await serve(repository(VERSIONS), await ca.issueServer(["charts.test"]));
    const proxy = await serve(repository(VERSIONS));
    const tunnels: string[] = [];
    proxy.server.on("connect", (request, socket) => {
      tunnels.push(request.url);
      const onward = connect(server.port, "127.0.0.1").on("error", () => socket.destroy());
      socket.on("error", () => onward.destroy()).write("HTTP/1.1 200 OK\r\n\r\n");
      socket.pipe(onward).pipe(socket);
    });
    for (const name of ["HTTP_PROXY", "HTTPS_PROXY"]) vi.stubEnv(name, proxy.url);
    for (const name of ["NO_PROXY", "no_proxy"]) vi.stubEnv(name, "");
    expect(await pull(web({ url: "https://charts.test" }, { certificateAuthority: ca.cert }))).toBe(
      "2.0.0",
    );
    expect(tunnels).toEqual(["charts.test:443", "charts.test:443"]);
    expect(await pull(web({ url: "http://charts.test" }))).toBe("2.0.0");
    expect(proxy.requests[0].url).toBe("http://charts.test/charts/index.yaml");
    const otherName = web({ url: "https://other.test" }, { certificateAuthority: ca.cert });
    expect((await failureOf(pull(otherName))).message).toContain("altnames");
  });

  it("names a proxy variable that is not a URL, and not its password", async () => {
    vi.stubEnv("HTTPS_PROXY", "ftp://user:hunter2@127.0.0.1");
    for (const name of ["NO_PROXY", "no_proxy"]) vi.stubEnv(name, "");
    const error = await failureOf(pull(web({ url: "https://charts.test" })));
    expect(error.code).toBe("CHART_DOWNLOAD_FAILED");
    expect(error.message).toContain("HTTPS_PROXY");
    expect(error.message).not.toContain("hunter2");
  });

  it("ends at the deadline if the server stalls", async () => {
    const server = await serve((_, response) => response.writeHead(200).write("a") && "handled");
    expect((await failureOf(pull(web(server), { timeoutMs: 100 }))).code).toBe("TIMEOUT");
  });

  it.each([
    { repository: "stable", name: "web" },
    { repository: "http://127.0.0.1:1" },
    { repository: "http://127.0.0.1:1", name: "web", version: 1.2 },
    { repository: "http://127.0.0.1:1", name: "web", ...LOGIN },
    { repository: "oci://127.0.0.1:1", name: "Web?x" },
    { repository: "oci://127.0.0.1:1", name: "web:1.0.0", version: "2.0.0" },
    { repository: "http://127.0.0.1:1", name: "web", verison: "1.0.0" },
    { url: "oci://127.0.0.1:1/web", version: "1.0.0" },
    { url: "file:///web.tgz" },
    { url: "http://127.0.0.1:1", digest: "abc" },
    { url: "http://127.0.0.1:1", cacheDir: true },
    { url: "http://127.0.0.1:1", certificateAuthority: "ca.pem" },
    { url: "http://127.0.0.1:1", credentials: { token: "a\nb" } },
  ])("is not taken for %j", async (source) => {
    expect((await failureOf(pull(source))).code).toBe("INVALID_OPTION");
  });
});

describe("the cache", () => {
  const pinned = { version: "1.2.0" };
  const digest = `sha256:${sha256(archiveOf("1.2.0"))}`;

  it.each([
    ["a repository", repository, (server) => web(server, { ...pinned, digest })],
    [
      "a registry",
      registry,
      (server) => oci(server, { version: `sha256:${sha256(manifestOf("1.2.0"))}` }),
    ],
    ["a URL", repository, (server) => ({ url: `${server.url}/charts/web-1.2.0.tgz`, digest })],
  ])("serves a chart from %s by its digest, with no request", async (_, kind, sourceAt) => {
    const server = await serve(kind(VERSIONS));
    const source = { ...sourceAt(server), cacheDir: tempFolder() };
    expect(await Promise.all([pull(source), pull(source)])).toEqual(["1.2.0", "1.2.0"]);
    server.requests.length = 0;
    expect(await pull({ ...source, credentials: expect.unreachable })).toBe("1.2.0");
    expect(server.requests).toEqual([]);
    expect((await failureOf(pull({ ...source, digest: WRONG_DIGEST }))).code).toBe(
      "CHART_DOWNLOAD_FAILED",
    );
  });

  it.each([
    ["a repository", repository, web],
    ["a registry", registry, oci],
  ])("asks %s about a version, and serves it only if that is down", async (_, kind, sourceAt) => {
    let status: number | undefined;
    const handle = kind(VERSIONS);
    const server = await serve((...args) => (status ? { status } : handle(...args)));
    const chart = sourceAt(server, { ...pinned, cacheDir: tempFolder() });
    const warningsOf = async () => (await renderChart({ name: "a", chart })).warnings;
    expect(await warningsOf()).toEqual([]);
    server.requests.length = 0;
    expect(await warningsOf()).toEqual([]);
    expect(server.requests).toHaveLength(1);
    for (status of [403, 404]) expect((await failureOf(warningsOf())).code).toMatch(/^CHART_/);
    status = 501;
    expect(await warningsOf()).toEqual([expect.stringContaining("The cached copy")]);
    server.server.close().closeAllConnections();
    expect(await warningsOf()).toEqual([expect.stringContaining("The cached copy")]);
  });

  /** A repository whose one version has the description that `describe` gives for a request. */
  const describing = (describe, hasDigest = true) =>
    serve(({ url }) => {
      const archive = pack(entriesOf("web", {}, { ...pinned, description: describe(url) }));
      const entry = { ...pinned, urls: ["web.tgz"], digest: hasDigest ? sha256(archive) : "" };
      return {
        body: url.includes(".tgz") ? archive : JSON.stringify({ entries: { web: [entry] } }),
      };
    });
  const descriptionOf = async (source) => (await loadChart(source)).metadata.description;

  it.each([true, false])("notices a version published again (digest: %s)", async (hasDigest) => {
    let description = "first";
    const server = await describing(() => description, hasDigest);
    const source = web(server, { ...pinned, cacheDir: tempFolder() });
    expect(await descriptionOf(source)).toBe("first");
    description = "second";
    expect(await descriptionOf(source)).toBe("second");
    server.server.close().closeAllConnections();
    expect(await descriptionOf(source)).toBe("second");
  });

  it("keeps apart repositories that differ in their query, even when they are down", async () => {
    const server = await describing((url) => url.split("=")[1]);
    const cacheDir = tempFolder();
    const both = async () => {
      const at = (team) => ({
        ...web(server, pinned),
        repository: `${server.url}?team=${team}`,
        cacheDir,
      });
      return [await descriptionOf(at("a")), await descriptionOf(at("b"))];
    };
    expect(await both()).toEqual(["a", "b"]);
    server.server.close().closeAllConnections();
    expect(await both()).toEqual(["a", "b"]);
  });

  it("asks again about a range, and replaces a damaged file", async () => {
    const server = await serve(repository(VERSIONS));
    const cacheDir = tempFolder();
    vi.stubEnv("KUBEWRIGHT_CACHE_DIR", cacheDir);
    const pullRange = () => pull(web(server, { version: "^1", cacheDir: undefined }));
    await pullRange();
    await pullRange();
    const folder = join(cacheDir, "charts");
    for (const name of readdirSync(folder)) writeFileSync(join(folder, name), archiveOf("6.6.6"));
    expect(await pullRange()).toBe("1.10.0");
    expect(server.requests.map(({ url }) => url.split(".").at(-1)).join()).toBe(
      "yaml,tgz,yaml,yaml,tgz",
    );
  });

  it("keeps apart the same version from two repositories", async () => {
    const cacheDir = tempFolder();
    await pull(web(await serve(repository(VERSIONS)), { ...pinned, cacheDir }));
    const error = await failureOf(
      pull(web(await serve(repository(["1.0.0"])), { ...pinned, cacheDir })),
    );
    expect(error.code).toBe("CHART_NOT_FOUND");
  });

  it("is no obstacle if it cannot be written", async () => {
    const server = await serve(repository(VERSIONS));
    expect(await pull(web(server, { ...pinned, cacheDir: tempFile("file", "") }))).toBe("1.2.0");
  });
});
