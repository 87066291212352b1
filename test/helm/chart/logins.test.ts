import { chmodSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { inspect } from "node:util";
import { afterEach, describe, expect, it, vi } from "vitest";
import { isOwnService } from "../../../src/helm/chart/remote/challenge.js";
import { loadChart } from "../../../src/helm/index.js";
import { createCertificateAuthority } from "../../../src/testing/control-plane/certificates.js";
import { helm } from "../../support/programs.js";
import { tempFile, tempFolder } from "../../support/temp.js";
import { failureOf } from "../render/oracle.js";
import {
  BASIC,
  HELM_LOGIN,
  LOGIN,
  newHome,
  refusal,
  registry,
  repository,
  serve,
} from "./servers.js";

const VERSIONS = ["1.0.0", "2.0.0"];
const AUTH = BASIC.slice("Basic ".length);

const pull = async (source) => (await loadChart(source)).metadata.version;
const helmPull = async (env, ...args) =>
  /^version: (.*)/m.exec((await helm(["show", "chart", ...args], { env })).stdout)?.[1];
const logins = ({ requests }) => requests.filter(({ authorization }) => authorization === BASIC);
const oci = ({ host }) => ({ url: `oci://${host}/charts/web`, plainHttp: true });

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
}

afterEach(() => vi.unstubAllEnvs());

describe("a saved repository", () => {
  it.each([undefined, "XDG_CONFIG_HOME", "HELM_CONFIG_HOME", "HELM_REPOSITORY_CONFIG"])(
    "is found by name or address, with %s set",
    async (variable) => {
      const env = newHome(variable && { [variable]: join(tempFolder(), "here") });
      const { url } = await serve(repository(VERSIONS, { login: BASIC }));
      await helm(["repo", "add", "ours", `${url}/charts`, ...HELM_LOGIN], { env });
      expect(await pull("ours/web")).toBe("2.0.0");
      for (const repository of ["ours", "@ours", `${url}/charts/`]) {
        expect(await pull({ repository, name: "web", version: "^1" })).toBe("1.0.0");
      }
      expect(await pull(`${url}/charts/web-1.0.0.tgz`)).toBe("1.0.0");
      const beside = await failureOf(pull(`${url}/charts-too/charts/web-1.0.0.tgz`));
      expect(beside.message).toContain("HTTP 401");
      expect((await failureOf(pull("theirs/web"))).code).toBe("CHART_NOT_FOUND");
      const cache = join(env.HOME, ".cache/kubewright/charts");
      const stored = readdirSync(cache).map(
        (name) => name + readFileSync(join(cache, name), "utf8"),
      );
      expect(stored.join()).not.toMatch(new RegExp(`hunter2|${AUTH}`));
    },
  );

  it("gives its login to a linked host only with --pass-credentials, and never to a redirect's", async () => {
    const env = newHome();
    const last = await serve(repository(VERSIONS));
    const linked = await serve(({ url, headers }) =>
      headers.authorization === BASIC
        ? { status: 302, headers: { location: last.url + url } }
        : { status: 401 },
    );
    const { url } = await serve(repository(VERSIONS, { base: `${linked.url}/charts/` }));
    const add = (...args) =>
      helm(["repo", "add", ...args, `${url}/charts`, ...HELM_LOGIN], { env });
    await add("strict");
    await add("passing", "--pass-credentials");
    expect((await failureOf(pull("strict/web"))).message).toContain("a login is sent only to");
    expect(logins(linked)).toEqual([]);
    expect(await pull("passing/web")).toBe("2.0.0");
    expect(logins(last)).toEqual([]);
    expect(await helmPull(env, "passing/web")).toBe("2.0.0");
  });

  it("goes unchecked if it was added so, unless the caller brings a login", async () => {
    const env = newHome();
    const ca = await createCertificateAuthority();
    const { url } = await serve(repository(VERSIONS), await ca.issueServer());
    await helm(["repo", "add", "ours", `${url}/charts`, "--insecure-skip-tls-verify"], { env });
    expect(await pull("ours/web")).toBe("2.0.0");
    const error = await failureOf(pull({ repository: "ours", name: "web", credentials: LOGIN }));
    expect(error.message).toContain("certificateAuthority");
  });

  it("is not needed for a public chart, and a broken file is never quoted", async () => {
    newHome({ HELM_REPOSITORY_CONFIG: tempFile("repositories.yaml", "password: [hunter2") });
    const { url } = await serve(repository(VERSIONS));
    expect(await pull({ repository: `${url}/charts`, name: "web" })).toBe("2.0.0");
    const error = await failureOf(pull({ repository: "ours", name: "web" }));
    expect(error).toMatchObject(refusal("CREDENTIALS_FAILED", "repositories.yaml is malformed"));
    expect(inspect(error)).not.toContain("hunter2");
  });
});

describe("a client certificate", () => {
  it("opens a repository and a registry, and is shown to no other server", async () => {
    const env = newHome();
    const ca = await createCertificateAuthority();
    const [serving, client] = await Promise.all([ca.issueServer(), ca.issueClient("ada")]);
    const tls = { ...serving, ca: ca.cert, requestCert: true };
    const shown: boolean[] = [];
    const storage = await serve(
      (request, response) => {
        shown.push(request.socket.authorized);
        return repository(VERSIONS)(request, response);
      },
      { ...tls, rejectUnauthorized: false },
    );
    const { url } = await serve(repository(VERSIONS, { base: `${storage.url}/charts/` }), tls);
    const files = { ca: ca.cert, cert: client.cert, key: client.key };
    const flags = Object.entries(files).map(
      ([name, pem]) => `--${name}-file=${tempFile(name, pem)}`,
    );
    await helm(["repo", "add", "ours", `${url}/charts`, ...flags], { env });
    expect(await pull("ours/web")).toBe("2.0.0");
    expect(shown).toEqual([false]);

    const { host } = await serve(registry(VERSIONS), tls);
    const source = { url: `oci://${host}/charts/web`, certificateAuthority: ca.cert };
    const clientCertificate = { cert: client.cert, key: client.key };
    expect(await pull({ ...source, clientCertificate })).toBe(
      await helmPull(env, source.url, ...flags),
    );
    expect((await failureOf(pull(source))).message).toContain("clientCertificate");
    const unfit = { ...source, clientCertificate: { cert: client.cert, key: serving.key } };
    expect((await failureOf(pull(unfit))).code).toBe("CREDENTIALS_FAILED");
  });
});

describe("a saved registry login", () => {
  /** Puts `docker-credential-test` on the PATH. It knows one host. */
  function withHelper(host, answer) {
    const script = `#!/bin/sh\n[ "$1 $(cat)" = "get ${host}" ] && exec echo '${answer}'\necho "credentials not found in native keychain"; exit 1\n`;
    const helper = tempFile("docker-credential-test", script);
    chmodSync(helper, 0o755);
    return newHome({ PATH: dirname(helper) + delimiter + process.env.PATH });
  }
  const dockerConfig = (env, config) =>
    write(join(env.DOCKER_CONFIG ?? join(env.HOME, ".docker"), "config.json"), config);

  it.each([
    ["basic", undefined],
    ["token", "HELM_REGISTRY_CONFIG"],
  ])("of Helm's (%s, %s) beats Docker's, and is for one port", async (auth, variable) => {
    const env = newHome(variable && { [variable]: join(tempFolder(), "logins.json") });
    const [ours, other] = [
      await serve(registry(VERSIONS, auth)),
      await serve(registry(VERSIONS, auth)),
    ];
    await helm(["registry", "login", ours.host, "--plain-http", ...HELM_LOGIN], { env });
    dockerConfig(env, { auths: { [ours.host]: { auth: btoa("ada:old") } } });
    expect(await pull(oci(ours))).toBe("2.0.0");
    expect((await failureOf(pull(oci(other)))).message).toContain("HTTP 401");
    expect(other.requests.filter(({ authorization }) => authorization)).toEqual([]);
  });

  it.each([
    ["auth", (host) => ({ auths: { [host]: { auth: AUTH } } })],
    ["a URL for a key", (host) => ({ auths: { [`http://${host}/v1/`]: LOGIN } })],
    ["registrytoken", (host) => ({ auths: { [host]: { registrytoken: "granted" } } })],
    ["credsStore", () => ({ credsStore: "test" })],
    ["credHelpers", (host) => ({ credsStore: "absent", credHelpers: { [host]: "test" } })],
  ])("of Docker's works with %s, as for helm", async (_, config) => {
    const server = await serve(registry(VERSIONS, "token"));
    const answer = JSON.stringify({ Username: LOGIN.username, Secret: LOGIN.password });
    const env = withHelper(server.host, answer);
    dockerConfig(env, config(server.host));
    expect(await pull(oci(server))).toBe(await helmPull(env, oci(server).url, "--plain-http"));
  });

  it.each(["file", "helper"])("may be an identity token in a %s, as for helm", async (place) => {
    const handle = registry(VERSIONS, "token");
    const server = await serve((request, response) => {
      if (request.method !== "POST") return handle(request, response);
      void text(request).then((body) => {
        const { grant_type, refresh_token, service } = Object.fromEntries(
          new URLSearchParams(body),
        );
        const isRight = `${grant_type} ${refresh_token} ${service}` === "refresh_token a+b test";
        response.writeHead(isRight ? 200 : 401).end('{"access_token":"granted"}');
      });
      return "handled";
    });
    const env = withHelper(server.host, '{"Username":"<token>","Secret":"a+b"}');
    const auths = { [server.host]: { auth: btoa("0000:"), identitytoken: "a+b" } };
    dockerConfig(env, place === "file" ? { auths } : { credsStore: "test" });
    expect(await pull(oci(server))).toBe(await helmPull(env, oci(server).url, "--plain-http"));
  });

  it.each([
    ["realm", { auth: AUTH }],
    ["realm", { identitytoken: "hunter2" }],
    ["redirect", { auth: AUTH }],
    ["redirect", { identitytoken: "hunter2" }],
  ])("does not follow a %s to another server: %j", async (way, entry) => {
    const seen: unknown[] = [];
    const other = await serve(({ method, headers }) => {
      seen.push(method === "POST" || headers.authorization);
      return { status: 401 };
    });
    const server = await serve(({ url, headers }) => {
      if (url.startsWith("/token")) return { status: 307, headers: { location: other.url } };
      const realm = way === "realm" ? other.url : `http://${headers.host}/token`;
      return { status: 401, headers: { "www-authenticate": `Bearer realm="${realm}"` } };
    });
    dockerConfig(newHome({ DOCKER_CONFIG: tempFolder() }), { auths: { [server.host]: entry } });
    const error = await failureOf(pull(oci(server)));
    expect(error.message).toMatch(/another (server|host)|HTTP 401/);
    expect(new Set(seen)).toEqual(new Set([undefined]));
  });

  it.each([
    ["https://registry-1.docker.io", "https://auth.docker.io/token", true],
    ["https://registry.gitlab.com", "https://gitlab.com/jwt/auth", true],
    ["https://git.example.com:5050", "https://git.example.com/jwt/auth", true],
    ["https://ghcr.io", "https://other.io/token", false],
    ["https://registry.example.com", "https://notexample.com", false],
    ["https://registry.example.com", "https://registry.example.com:8443", false],
    ["http://registry.example.com:5000", "https://auth.example.com", false],
    ["https://10.0.0.1", "https://11.0.0.1", false],
  ])("for %s may go to the token service %s: %s", (registry, realm, expected) => {
    expect(isOwnService(new URL(registry), new URL(realm))).toBe(expected);
  });

  it("for HTTPS is not sent over plain HTTP", async () => {
    const proxy = await serve(registry(VERSIONS, "basic"));
    const auths = { "charts.test": { auth: AUTH }, "https://charts.test:5000": { auth: AUTH } };
    dockerConfig(newHome({ HTTP_PROXY: proxy.url }), { auths });
    for (const host of ["charts.test", "charts.test:5000"]) {
      expect((await failureOf(pull(oci({ host })))).message).toContain("HTTP 401");
    }
    expect(logins(proxy)).toEqual([]);
  });

  it.each([
    [{ credsStore: "absent" }, "docker-credential-absent gave no login"],
    [{ credsStore: "test" }, "did not print JSON"],
    [{ credsStore: "test; touch ran" }, "not a plain name"],
    [{ credsStore: "../test" }, "not a plain name"],
    ['{"auths": hunter2', "config.json is malformed"],
  ])("that is broken (%j) matters only for a private chart", async (config, message) => {
    const closed = await serve(registry(VERSIONS, "token"));
    const open = await serve(registry(VERSIONS, "anonymous token"));
    dockerConfig(withHelper(closed.host, "hunter2"), config);
    expect(await pull(oci(open))).toBe("2.0.0");
    const error = await failureOf(pull(oci(closed)));
    expect(error).toMatchObject(refusal("CREDENTIALS_FAILED", message));
    expect(inspect(error)).not.toContain("hunter2");
  });

  it("is not awaited past the deadline", async () => {
    const helper = tempFile("docker-credential-slow", "#!/bin/sh\nexec sleep 100\n");
    chmodSync(helper, 0o755);
    const env = newHome({ PATH: dirname(helper) + delimiter + process.env.PATH });
    dockerConfig(env, { credsStore: "slow" });
    const server = await serve(registry(VERSIONS, "token"));
    expect((await failureOf(loadChart(oci(server), { timeoutMs: 300 }))).code).toBe("TIMEOUT");
  });
});
