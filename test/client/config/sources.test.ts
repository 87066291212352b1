import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { describe, expect, it } from "vitest";
import { createCertificateAuthority } from "../../../src/testing/control-plane/certificates.js";
import { kubectl } from "../../support/programs.js";
import { tempFile, tempFolder } from "../../support/temp.js";
import {
  base64,
  credentialsOf,
  failureOf,
  kubeconfig,
  load,
  logged,
  never,
  server,
} from "./support.js";

const ca = await createCertificateAuthority();
const pair = await ca.issueClient("dev");
const twoClusters = kubeconfig({
  clusters: ["main", "other"].map((name) => ({
    name,
    cluster: { server: `https://${name}.test` },
  })),
  contexts: ["main", "other"].map((name) => ({ name, context: { cluster: name } })),
});

describe("an explicit source", () => {
  const env = { KUBECONFIG: tempFile("config", kubeconfig({ name: "ambient" })) };
  const text = (changes) => ({ kubeconfig: kubeconfig(changes) });

  it.each(
    [
      [{ kubeconfig: undefined }, "kubeconfig option is undefined"],
      [{ kubeconfigPath: undefined }, "kubeconfigPath option is undefined"],
      [{ context: undefined }, "context option is undefined"],
      [{ kubeconfig: twoClusters, context: undefined }, "several clusters"],
      [{ kubeconfig: "" }, "is empty"],
      [{ kubeconfig: null }, "is empty"],
      [{ kubeconfigPath: "" }, "is empty"],
      [{ context: "" }, "is empty"],
      [{ kubeconfig: kubeconfig(), kubeconfigPath: env.KUBECONFIG }, "not both"],
      [{ kubeconfig: "a: b\ntoken: [hunter2" }, "line 2"],
      [{ kubeconfig: "/etc/kubeconfig" }, "kubeconfigPath"],
      [{ kubeconfig: base64(kubeconfig()) }, "base64"],
      [{ kubeconfig: `${kubeconfig()}---\n${kubeconfig()}` }, "several YAML documents"],
      [{ kubeconfig: { server: undefined } }, "an object with a server"],
      [{ kubeconfig: { server }, context: "main" }, "no contexts"],
      [{ kubeconfig: { server: "https://me:hunter2@a.test" } }, "credentials in its URL"],
      [{ kubeconfig: { server: "http://a.test", token: "hunter2" } }, "unencrypted"],
      [{ kubeconfig: { server, certificateAuthorityData: "hunter2" } }, "neither PEM nor base64"],
      [{ kubeconfig: () => ({ kubeconfigPath: undefined }) }, "path of a file"],
      [{ kubeconfig: { server }, impersonate: { user: undefined } }, "user is missing"],
      [{ kubeconfig: { server }, impersonate: { user: " " } }, "option: user is missing"],
      [{ kubeconfig: kubeconfig().replaceAll("\n  ", "\n\t") }, "tab characters"],
      [{ kubeconfigPath: tempFile("config", Buffer.from("a: b", "utf16le")) }, "UTF-16"],
      [{ kubeconfigPath: tempFolder() }, "EISDIR"],
      [{ kubeconfigPath: tempFile("config", Buffer.from("\ufeffa: b", "utf16le")) }, "UTF-8"],
      [text({ kind: "Secret" }), "not a kubeconfig"],
      [text({ users: [{ name: "main" }, { name: "main" }] }), "two users"],
      [text({ context: { user: "gone" } }), 'user "gone" is not defined'],
      [text({ user: { token: 123456 } }), "in quotes"],
      [text({ user: { token: "hunter2", username: "me" } }), "both token and username"],
      [text({ user: { exec: {}, "auth-provider": {} } }), "both exec and auth-provider"],
      [text({ user: { "as-groups": ["a"] } }), "need a user in as"],
      [text({ user: { as: "a\r\nb" } }), "control character"],
      [text({ user: { "client-certificate-data": base64(pair.cert) } }), "no client key"],
      [text({ user: { "auth-provider": { name: "gcp" } } }), "gke-gcloud-auth-plugin"],
      [text({ user: { "auth-provider": { name: "azure" } } }), "kubelogin"],
      [
        text({ cluster: { "certificate-authority": "a", "certificate-authority-data": "b" } }),
        "both",
      ],
      [
        text({ cluster: { "certificate-authority": "a", "insecure-skip-tls-verify": true } }),
        "both",
      ],
      [text({ cluster: { "proxy-url": "ftp://me:hunter2@a.test" } }), "proxy-url"],
    ].map(([options, message]) => [message, options]),
  )("is refused, and not replaced, with: %s", async (message, options) => {
    const error = await failureOf(load(options, { env }));
    expect(error.code).toBe("INVALID_KUBECONFIG");
    expect(error.message).toContain(message);
    expect(logged(error)).not.toContain("hunter2");
  });

  it("is not found while its file is missing or empty, and loads once it is written", async () => {
    const home = tempFolder();
    const attempt = () => load({ kubeconfigPath: "~/config" }, { env, home });
    await expect(attempt()).rejects.toMatchObject({ code: "KUBECONFIG_NOT_FOUND" });
    writeFileSync(join(home, "config"), "\n");
    await expect(attempt()).rejects.toMatchObject({ code: "KUBECONFIG_NOT_FOUND" });
    writeFileSync(join(home, "config"), "apiVersion: v1\nkind: Config\nclusters: null\n");
    await expect(attempt()).rejects.toMatchObject({ code: "CONTEXT_NOT_FOUND" });
    writeFileSync(join(home, "config"), `\ufeff---\n${kubeconfig()}---\n`.replaceAll("\n", "\r\n"));
    await expect(attempt()).resolves.toMatchObject({ server, contextName: "main" });
  });

  it("suggests the nearest context", async () => {
    const error = await failureOf(load({ kubeconfig: twoClusters, context: "othr" }, { env }));
    expect(error.code).toBe("CONTEXT_NOT_FOUND");
    expect(error.message).toContain('Did you mean "other"?');
  });

  it("may leave undefined what cannot choose another cluster", async () => {
    const options = { kubeconfig: kubeconfig(), kubeconfigPath: undefined, context: undefined };
    expect((await load(options, { env })).contextName).toBe("main");
  });

  it("is not echoed when its text is passed as a path", async () => {
    const error = await failureOf(
      load({ kubeconfigPath: kubeconfig({ user: { token: "hunter2" } }) }),
    );
    expect(error.message).toContain("looks like a file's content");
    expect(logged(error)).not.toContain("hunter2");
  });

  it("may be a bare host, with PEM or base64, and shows no secret when logged", async () => {
    const connection = await load({
      kubeconfig: {
        server: "10.0.0.1",
        certificateAuthorityData: ca.base64,
        clientCertificateData: pair.cert,
        clientKeyData: base64(pair.key),
        token: "hunter2\n",
        proxyUrl: "http://me:hunter2@proxy.test",
      },
    });
    const credentials = await connection.credentials.current(never);
    expect(connection).toMatchObject({ server: "https://10.0.0.1", certificateAuthority: ca.cert });
    expect(credentials).toEqual({ authorization: "Bearer hunter2", clientCertificate: pair });
    expect(logged([connection, credentials, credentials.clientCertificate])).not.toMatch(
      /hunter2|PRIVATE/,
    );
  });

  it("may be a KubeConfig, which stays as it was", async () => {
    const config = new KubeConfig();
    config.loadFromString(
      kubeconfig({
        "current-context": "elsewhere",
        cluster: { "certificate-authority-data": ca.base64, "tls-server-name": "api.test" },
        user: { token: "t", as: "dev" },
        context: { namespace: "web" },
      }),
    );
    const connection = await load({ kubeconfig: config, context: "main" });
    expect(connection).toMatchObject({
      certificateAuthority: ca.cert,
      tlsServerName: "api.test",
      namespace: "web",
      headers: { "impersonate-user": "dev" },
    });
    expect((await connection.credentials.current(never)).authorization).toBe("Bearer t");
    expect(config.getCurrentContext()).toBe("elsewhere");
  });
});

describe("a function", () => {
  it("may name a file", async () => {
    const kubeconfigPath = tempFile("config", twoClusters);
    const connection = await load({
      kubeconfig: async () => ({ kubeconfigPath }),
      context: "other",
    });
    expect(connection.server).toBe("https://other.test");
  });

  it("that fails or has no answer yet leaves the kubeconfig not found", async () => {
    const cause = new Error("no such cluster");
    const code = "KUBECONFIG_NOT_FOUND";
    await expect(load({ kubeconfig: () => Promise.reject(cause) })).rejects.toMatchObject({
      code,
      cause,
    });
    await expect(load({ kubeconfig: () => undefined })).rejects.toMatchObject({ code });
  });

  it("that hangs does not outlast the signal", async () => {
    const loading = load(
      { kubeconfig: () => new Promise(() => {}) },
      { signal: AbortSignal.timeout(5) },
    );
    await expect(loading).rejects.toMatchObject({ code: "ABORTED" });
  });
});

describe("the default lookup", () => {
  it("merges KUBECONFIG as kubectl does", async () => {
    const folder = tempFolder({
      "a/config": kubeconfig({
        "current-context": "",
        cluster: { server: "https://a.test", "certificate-authority": "ca.crt" },
        user: { "client-certificate": "tls.crt", "client-key": "../a/tls.key" },
      }),
      "a/ca.crt": ca.cert,
      "a/tls.crt": pair.cert,
      "a/tls.key": pair.key,
      empty: "",
      "b/config": kubeconfig({
        "current-context": "second",
        cluster: { server: "https://b.test", "tls-server-name": "b.test" },
        user: { token: "b" },
        contexts: [{ name: "second", context: { cluster: "main", user: "main", namespace: "b" } }],
      }),
      "c/config": kubeconfig({ name: "third" }),
    });
    const paths = ["a/config", "missing", "empty", "b/config", "c/config"].map((p) =>
      join(folder, p),
    );
    const env = { KUBECONFIG: ["", ...paths].join(delimiter) };
    const { stdout } = await kubectl(["config", "view", "--minify", "--flatten", "-o", "json"], {
      env,
    });
    const [ours, theirs] = [await load({}, { env }), await load({ kubeconfig: stdout })];
    expect(ours).toEqual(theirs);
    expect(ours).toMatchObject({ server: "https://a.test", contextName: "second", namespace: "b" });
    expect(await credentialsOf({}, { env })).toEqual(await credentialsOf({ kubeconfig: stdout }));
  });

  it("fails on a listed file that is broken", async () => {
    const KUBECONFIG = [tempFile("a", kubeconfig()), tempFile("b", "a: [")].join(delimiter);
    await expect(load({}, { env: { KUBECONFIG } })).rejects.toMatchObject({
      code: "INVALID_KUBECONFIG",
    });
  });

  const env = { KUBERNETES_SERVICE_HOST: "::1", KUBERNETES_SERVICE_PORT: "443" };
  const account = {
    "serviceaccount/token": "pod",
    "serviceaccount/ca.crt": ca.cert,
    "serviceaccount/namespace": "jobs\n",
  };

  it("uses the pod's service account when nothing else is configured", async () => {
    const connection = await load({}, { env, home: tempFolder(account) });
    expect(connection).toMatchObject({
      server: "https://[::1]:443",
      namespace: "jobs",
      certificateAuthority: ca.cert,
    });
    expect((await connection.credentials.current(never)).authorization).toBe("Bearer pod");
  });

  it("prefers the home folder's kubeconfig to it", async () => {
    const home = tempFolder({ ...account, ".kube/config": kubeconfig() });
    expect((await load({}, { env, home })).contextName).toBe("main");
  });

  it("never takes the pod's cluster for one that was named", async () => {
    const home = tempFolder(account);
    const missing = { code: "KUBECONFIG_NOT_FOUND" };
    await expect(load({ context: "prod" }, { env, home })).rejects.toMatchObject(missing);
    await expect(
      load({}, { env: { ...env, KUBECONFIG: join(home, "gone") }, home }),
    ).rejects.toMatchObject(missing);
  });
});
