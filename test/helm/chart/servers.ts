import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { expect, onTestFinished, vi } from "vitest";
import { tempFolder } from "../../support/temp.js";
import { entriesOf, pack } from "./archives.js";

type Answer = { status?: number; headers?: object; body?: string | Buffer } | undefined;
type Handler = (request: IncomingMessage, response: ServerResponse) => Answer | "handled";

export const LOGIN = { username: "ada", password: "hunter2:é" };
export const BASIC = `Basic ${Buffer.from("ada:hunter2:é").toString("base64")}`;
export const HELM_LOGIN = ["--username", LOGIN.username, "--password", LOGIN.password];

export const refusal = (code, text) => ({ code, message: expect.stringContaining(text) });

/** Gives this process an empty home, and returns the variables that give helm the same. */
export function newHome(more: Record<string, string> = {}): Record<string, string> {
  const env = { HOME: tempFolder(), ...more };
  const overrides = ["HELM_CONFIG_HOME", "DOCKER_CONFIG", "KUBEWRIGHT_CACHE_DIR"];
  for (const name of [...overrides, "XDG_CONFIG_HOME", "XDG_CACHE_HOME"]) vi.stubEnv(name, "");
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  return env;
}

export const sha256 = (data) => createHash("sha256").update(data).digest("hex");
export const archiveOf = (version: string) => pack(entriesOf("web", {}, { version }));

/** A server on loopback for the length of one test. No answer is a 404. */
export async function serve(handle: Handler, tls?: { cert: string; key: string }) {
  const requests: { url: string; authorization: string | undefined }[] = [];
  const listener = (request, response) => {
    requests.push({ url: request.url, authorization: request.headers.authorization });
    const answer = handle(request, response) ?? { status: 404 };
    if (answer === "handled") return;
    const { status = 200, headers, body = "" } = answer;
    response.writeHead(status, { "content-length": Buffer.byteLength(body), ...headers }).end(body);
  };
  const server = tls ? createSecureServer(tls, listener) : createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address();
  const host = `127.0.0.1:${port}`;
  return { server, port, host, url: `${tls ? "https" : "http"}://${host}`, requests };
}

/** Serves the chart `web` under /charts, with an index laid out as Helm writes one. */
export function repository(
  versions: string[],
  { login = "", base = "", digest = "" } = {},
): Handler {
  const entry = (version) =>
    `  - apiVersion: v2\n    description: |\n      other:\n    digest: "${digest || sha256(archiveOf(version))}"\n` +
    `    name: web\n    urls:\n    - ${base}web-${version}.tgz\n    version: ${version}\n`;
  const index = `apiVersion: v1\nentries:\n  api: []\n  web:\n${versions.map(entry).join("")}  worker: []\n`;
  return ({ url = "", headers }) => {
    if (login && headers.authorization !== login) return { status: 401 };
    if (url.endsWith("/charts/index.yaml"))
      return { body: `${index}generated: "2024-01-01T00:00:00Z"\n` };
    const version = versions.find((each) => url.endsWith(`/charts/web-${each}.tgz`));
    return version ? { body: archiveOf(version) } : undefined;
  };
}

const MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json";
const configOf = (version) => JSON.stringify({ apiVersion: "v2", name: "web", version });

export function manifestOf(version: string): string {
  const describe = (type, data) => ({
    mediaType: `application/vnd.cncf.helm.${type}`,
    digest: `sha256:${sha256(data)}`,
    size: data.length,
  });
  return JSON.stringify({
    schemaVersion: 2,
    mediaType: MANIFEST_TYPE,
    config: describe("config.v1+json", configOf(version)),
    layers: [describe("chart.content.v1.tar+gzip", archiveOf(version))],
  });
}

/** Serves `charts/web` as an OCI registry, two tags to a page. */
export function registry(
  versions: string[],
  auth?: "basic" | "token" | "anonymous token",
): Handler {
  const tags = versions.map((version) => version.replace("+", "_"));
  return ({ url = "", headers }) => {
    const { pathname, searchParams } = new URL(url, "http://registry");
    if (pathname === "/token") {
      const isAllowed = auth === "anonymous token" || headers.authorization === BASIC;
      const isAsked = searchParams.get("service") === "test" && url.includes("pull");
      return isAllowed && isAsked ? { body: '{"token":"granted"}' } : { status: 401 };
    }
    if (auth && headers.authorization !== (auth === "basic" ? BASIC : "Bearer granted")) {
      const bearer = `Bearer realm="http://${headers.host}/token",service="test",scope="repository:charts/web:pull"`;
      return {
        status: 401,
        headers: { "www-authenticate": auth === "basic" ? 'Basic realm="test"' : bearer },
      };
    }
    if (pathname === "/v2/") return { body: "{}" };
    const [, kind, reference] = /^\/v2\/charts\/web\/(\w+)\/(.+)/.exec(pathname) ?? [];
    if (kind === "tags") {
      const start = tags.indexOf(searchParams.get("last")) + 1;
      const page = tags.slice(start, start + 2);
      const link = `<${pathname}?last=${page.at(-1)}>; rel="next"`;
      return {
        body: JSON.stringify({ tags: page }),
        headers: start + 2 < tags.length ? { link } : {},
      };
    }
    const body = tags.includes(reference)
      ? manifestOf(versions[tags.indexOf(reference)])
      : versions
          .flatMap((version) => [manifestOf(version), configOf(version), archiveOf(version)])
          .find((data) => `sha256:${sha256(data)}` === reference);
    const type = kind === "manifests" ? MANIFEST_TYPE : "application/octet-stream";
    return (
      body && {
        body,
        headers: { "content-type": type, "docker-content-digest": `sha256:${sha256(body)}` },
      }
    );
  };
}
