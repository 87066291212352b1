// A machine with nothing but Node. A server on loopback stands for both makers' release addresses.
import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { startLocalCluster } from "kubewright/testing";
import { create } from "tar";
import { afterEach, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { listen } from "../../tools/local-cluster/loopback.js";
import { findProgram } from "../../tools/local-cluster/programs.js";
import { tempFolder } from "../support/temp.js";

const platform = `linux${process.arch === "x64" ? "/amd64" : "/arm64"}`;
const etcdName = `etcd-v3.5.21-${platform.replace("/", "-")}`;
const SERVER = `/k8s/v1.34.3/bin/${platform}/kube-apiserver`;
const ETCD = `/etcd/v3.5.21/${etcdName}.tar.gz`;
const ETCD_SUMS = "/etcd/v3.5.21/SHA256SUMS";

const sha256 = (content) => createHash("sha256").update(content).digest("hex");
/** Runs the real program, and spares the test its hundred megabytes. */
const launcher = async (name) => `#!/bin/sh\nexec "${await findProgram(name)}" "$@"\n`;

function archiveOf(files) {
  const cwd = tempFolder(files);
  create({ cwd, file: join(cwd, "archive"), gzip: true, sync: true }, Object.keys(files));
  return readFileSync(join(cwd, "archive"));
}

describe.runIf(process.platform === "linux")("the first run without a conda installer", () => {
  let routes, requests, cache, listener;
  const start = (options?) => startLocalCluster({ controllers: false, ...options });
  const kept = () => readdirSync(cache, { recursive: true }).sort();

  function publishEtcd(archive) {
    routes[ETCD] = (response) => response.writeHead(302, { location: "/storage" }).end();
    routes["/storage"] = archive;
    routes[ETCD_SUMS] = `${sha256("")}  other.zip\r\n${sha256(archive)}  ${etcdName}.tar.gz\r\n`;
  }

  beforeEach(async () => {
    const server = await launcher("kube-apiserver");
    routes = { [SERVER]: server, [`${SERVER}.sha256`]: sha256(server) };
    publishEtcd(archiveOf({ [`${etcdName}/etcd`]: await launcher("etcd"), README: "" }));
    requests = [];
    listener = await listen(
      createServer(({ url }, response) => {
        requests.push(url);
        const route = routes[url];
        if (typeof route === "function") route(response);
        else if (route === undefined) response.writeHead(404).end();
        else response.end(route);
      }),
    );
    cache = tempFolder();
    vi.stubEnv("KUBEWRIGHT_KUBERNETES_MIRROR", `http://127.0.0.1:${listener.port}/k8s/`);
    vi.stubEnv("KUBEWRIGHT_ETCD_MIRROR", `http://127.0.0.1:${listener.port}/etcd`);
    vi.stubEnv("KUBEWRIGHT_PROGRAMS", cache);
    for (const name of ["PATH", "KUBEBUILDER_ASSETS", "KUBEWRIGHT_KUBERNETES_VERSION"]) {
      vi.stubEnv(name, "");
    }
  });
  afterEach(async () => {
    vi.unstubAllEnvs();
    await listener.close();
  });

  it("downloads each program once, shows progress, and starts", async () => {
    const etcd = routes["/storage"];
    routes["/storage"] = (response) => response.writeHead(503).end();
    await expect(start()).rejects.toThrow("answered 503");
    routes["/storage"] = etcd;

    const steps = [];
    const local = await start({ onProgress: ({ step, message }) => steps.push([step, message]) });
    await local.stop();

    expect(steps).toEqual([
      ["download", `Downloading http://127.0.0.1:${listener.port}${ETCD}`],
      ["download", "Downloading etcd: 100% of 1 MB"],
      ["start", "Starting etcd"],
      ["start", "Starting kube-apiserver"],
    ]);
    expect(requests.filter((url) => url === SERVER)).toHaveLength(1);
    expect(kept().filter((path) => path.includes("bin/"))).toEqual([
      "etcd/bin/etcd",
      "kubernetes-1.34.3/bin/kube-apiserver",
    ]);
  });

  const cut = (response) =>
    response.writeHead(200, { "content-length": 1000 }).write("#!", () => response.destroy());
  const loop = (response) => response.writeHead(302, { location: SERVER }).end();
  const leave = (response) => response.writeHead(302, { location: "ftp://127.0.0.1/" }).end();

  it.for([
    ["another checksum", { [SERVER]: "#!/bin/sh\n" }, /has the SHA-256 \w+, but \w+ is published/],
    ["no checksum", { [`${SERVER}.sha256`]: "<html>Sign in</html>" }, /has no checksum/],
    ["endless checksums", { [`${SERVER}.sha256`]: "0".repeat(2e6) }, /larger than 1 MB/],
    ["no such version", { [`${SERVER}.sha256`]: undefined }, /answered 404/],
    ["a cut connection", { [SERVER]: cut }, /could not be read/],
    ["a loop of redirects", { [SERVER]: loop }, /without end/],
    ["a redirect away from https", { [SERVER]: leave }, /without https/],
  ])("keeps nothing after %s", async ([, changes, reason]) => {
    Object.assign(routes, changes);
    const error = await start().catch((error) => error);
    expect(error.code).toBe("PROGRAM_UNAVAILABLE");
    expect(error.message).toMatch(reason);
    expect(error.message).toContain("KUBEBUILDER_ASSETS");
    expect(kept()).toEqual([]);
  });

  it("fetches the programs that the suite compares with in the same way", async () => {
    const architecture = platform.split("/")[1];
    const publish = (path, checksums, content) => {
      routes[path] = content;
      routes[checksums] = `${sha256(content)}  ${basename(path)}\n`;
    };
    const helm = `/helm-v4.2.0-linux-${architecture}.tar.gz`;
    publish(helm, `${helm}.sha256sum`, archiveOf({ [`linux-${architecture}/helm`]: "helm" }));
    publish(
      `/kustomize%2Fv5.8.1/kustomize_v5.8.1_linux_${architecture}.tar.gz`,
      "/kustomize%2Fv5.8.1/checksums.txt",
      archiveOf({ kustomize: "kustomize" }),
    );
    publish(
      `/v3.13.1/sops-v3.13.1.linux.${architecture}`,
      "/v3.13.1/sops-v3.13.1.checksums.txt",
      "sops",
    );
    vi.spyOn(process.stderr, "write").mockReturnValue(true);
    onTestFinished(() => void vi.restoreAllMocks());
    for (const program of ["helm", "kustomize", "sops"] as const) {
      vi.stubEnv(`KUBEWRIGHT_${program.toUpperCase()}_MIRROR`, `http://127.0.0.1:${listener.port}`);
      expect(readFileSync(await findProgram(program), "utf8")).toBe(program);
    }
  });

  it("refuses an archive without the program", async () => {
    publishEtcd(archiveOf({ README: "" }));
    await expect(start()).rejects.toThrow(`has no file ${etcdName}/etcd`);
    expect(kept()).not.toContain("etcd");
  });

  it("ends a stalled download on its signal", async () => {
    const controller = new AbortController();
    routes[SERVER] = (response) => response.write("#!", () => controller.abort());
    await expect(start({ signal: controller.signal })).rejects.toMatchObject({ code: "ABORTED" });
    expect(kept()).toEqual([]);
  });

  it("refuses a mirror with a login, and does not quote it", async () => {
    vi.stubEnv("KUBEWRIGHT_KUBERNETES_MIRROR", `http://ada:hunter2@127.0.0.1:${listener.port}`);
    const error = await start().catch((error) => error);
    expect(error.code).toBe("INVALID_OPTION");
    expect(error.message).not.toContain("hunter2");
    expect(requests).toEqual([]);
  });
});
