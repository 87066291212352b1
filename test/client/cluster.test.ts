import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { connect as connectTcp } from "node:net";
import { delimiter, join } from "node:path";
import { json } from "node:stream/consumers";
import { inspect, promisify } from "node:util";
import { afterEach, describe, expect, it, vi } from "vitest";
import { refOf } from "../../src/manifest/object.js";
import { statusReply, tooManyRequests } from "../../tools/local-cluster/faults.js";
import { freePort } from "../../tools/local-cluster/loopback.js";
import { useCluster } from "../support/cluster.js";
import { tempFile, tempFolder } from "../support/temp.js";
import { startGateway } from "./gateway.js";
import {
  connectForTest,
  countOnlyPauses,
  failureOf,
  listen,
  PATIENTLY,
  record,
  reply,
} from "./loopback.js";

// Without the watch cache, compacting etcd is enough to expire a version.
const local = useCluster({ controllers: false, apiServerFlags: ["--watch-cache=false"] });
afterEach(() => vi.unstubAllEnvs());

const CONFIG_MAPS = { apiVersion: "v1", kind: "ConfigMap" };
const DEFAULT_NAMESPACE = { apiVersion: "v1", kind: "Namespace", name: "default" };
const configMap = (namespace, name, data = {}) => ({
  ...CONFIG_MAPS,
  metadata: { name, namespace },
  data,
});
const asAdmin = (options = {}) => connectForTest({ kubeconfig: local.kubeconfig, ...options });
const withConfig = (config) =>
  connectForTest({
    kubeconfig: { server: local.server, certificateAuthorityData: local.ca.cert, ...config },
  });
const apply = (cluster, object, options = {}) =>
  cluster.patch(refOf(object), object, { type: "apply", ...options });
const namesOf = (objects) => objects.map(({ metadata }) => metadata.name);
const expectSeen = ({ seen }, lines) => vi.waitFor(() => expect(seen).toEqual(lines), PATIENTLY);

async function compact() {
  const { metadata } = await local.api.apply(
    configMap("default", "clock", { now: String(Math.random()) }),
  );
  const body = JSON.stringify({ revision: metadata.resourceVersion, physical: true });
  expect((await fetch(`${local.etcdUrl}/v3/kv/compaction`, { method: "POST", body })).status).toBe(
    200,
  );
}

const deadAddress = async () => `https://127.0.0.1:${await freePort()}`;

describe("objects", () => {
  it("applies, reads, patches and deletes in the context's namespace", async () => {
    const namespace = await local.namespace();
    const { cluster } = connectForTest({ kubeconfig: local.kubeconfigWith({ namespace }) });
    const object = configMap(undefined, "a", { one: "1" });
    const ref = refOf(object);
    await apply(cluster, object, { dryRun: true });
    expect(await cluster.get(ref)).toBeUndefined();
    const { metadata } = await apply(cluster, object);
    expect(metadata).toMatchObject({ namespace, managedFields: [{ manager: "kubewright" }] });
    await cluster.patch(ref, { data: { two: "2" } });
    await cluster.patch(ref, { data: { three: "3" } }, { type: "strategic" });
    await cluster.patch(ref, [{ op: "remove", path: "/data/one" }], { type: "json" });
    expect((await cluster.get(ref)).data).toEqual({ two: "2", three: "3" });

    expect((await failureOf(cluster.create(object))).code).toBe("ALREADY_EXISTS");
    expect((await failureOf(cluster.delete(ref, { uid: "another" }))).code).toBe("CONFLICT");
    expect(await cluster.delete(ref, { dryRun: true })).toBe("deleted");
    expect(await cluster.delete(ref, { uid: metadata.uid })).toBe("deleted");
    expect(await cluster.delete(ref)).toBe("absent");
    expect((await failureOf(cluster.patch(ref, {}))).code).toBe("NOT_FOUND");
    expect((await cluster.version()).gitVersion).toMatch(/^v1\./);
  });

  it("tells an object that is terminating from one that has gone", async () => {
    const { cluster } = asAdmin();
    const namespace = await local.namespace();
    const held = {
      ...CONFIG_MAPS,
      metadata: { name: "held", namespace, finalizers: ["a.test/b"] },
    };
    const spec = { containers: [{ name: "c", image: "i" }] };
    const unscheduled = { apiVersion: "v1", kind: "Pod", metadata: { name: "p", namespace }, spec };
    for (const object of [held, unscheduled]) await cluster.create(object);
    expect(await cluster.delete(refOf(held))).toBe("terminating");
    expect(await cluster.delete(refOf(unscheduled))).toBe("deleted");
    expect(await cluster.delete({ ...DEFAULT_NAMESPACE, name: namespace, namespace: "x" })).toBe(
      "terminating",
    );
  });

  it("finds an object absent when its namespace is", async () => {
    const { cluster } = asAdmin();
    const object = configMap("nowhere", "a");
    expect(await cluster.get(refOf(object))).toBeUndefined();
    expect(await cluster.delete(refOf(object))).toBe("absent");
    expect((await failureOf(apply(cluster, object))).code).toBe("NOT_FOUND");
  });

  it("lists by selector, and pages past an expired token with each object once", async () => {
    const { cluster } = asAdmin();
    const namespace = await local.namespace();
    for (const name of "abcde") await cluster.create(configMap(namespace, name, { k: "v" }));
    const query = { ...CONFIG_MAPS, namespace };
    await cluster.patch({ ...query, name: "b" }, { metadata: { labels: { app: "x" } } });
    expect(await cluster.list({ ...query, labelSelector: "app in (x, y)" })).toMatchObject([
      configMap(namespace, "b"),
    ]);
    const pages = [];
    for await (const page of cluster.pages(query, { limit: 2, metadataOnly: true })) {
      if (pages.push(page) === 1) await compact();
    }
    expect(pages.map(namesOf)).toEqual([
      ["a", "b"],
      ["c", "d", "e"],
    ]);
    expect(Object.keys(pages[0][0]).sort()).toEqual(["apiVersion", "kind", "metadata"]);
    expect(pages[0][0]).toMatchObject(CONFIG_MAPS);
  });
});

describe("refusals", () => {
  const deployment = (container) => ({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "web", namespace: "default" },
    spec: {
      selector: { matchLabels: { a: "b" } },
      template: {
        metadata: { labels: { a: "b" } },
        spec: { containers: [{ name: "c", image: "i", ...container }] },
      },
    },
  });

  it.each([
    ["a misspelt field", { imag: "i" }, /\.imag$/],
    ["a repeated variable", { env: [{ name: "A" }, { name: "A" }] }, /\.env$/],
    ["two wrong types", { image: 1, tty: "yes" }, /\.(image|tty)$/],
    ["a missing value", { image: "" }, /\.image$/],
  ])("names the field of %s, and does not retry", async (_name, container, field) => {
    const { cluster, events } = asAdmin();
    const error = await failureOf(apply(cluster, deployment(container)));
    expect(error).toMatchObject({ name: "ApiError", code: "INVALID_OBJECT", ref: { name: "web" } });
    expect(error.causes[0].field).toMatch(field);
    expect(events).toEqual([]);
  });

  it("does not retry a value that cannot be decoded", async () => {
    const { cluster, events } = asAdmin();
    const objects = [
      deployment({ resources: { limits: { cpu: "lots" } } }),
      deployment({ ports: [{ containerPort: 2 ** 40 }] }),
      { apiVersion: "v1", kind: "Secret", metadata: { name: "s" }, data: { k: "not base64!" } },
      configMap("default", "huge", { k: "x".repeat(3_200_000) }),
    ];
    for (const object of objects) {
      expect(await failureOf(apply(cluster, object))).toMatchObject({ code: "INVALID_OBJECT" });
    }
    expect(events).toEqual([]);
  });

  it("names an unknown field in a create", async () => {
    const error = await failureOf(
      asAdmin().cluster.create({ ...configMap("default", "a"), dat: 1 }),
    );
    expect(error.causes).toEqual([{ field: "dat", message: "unknown field" }]);
  });

  it("names the field and manager of a conflict, which force overrides", async () => {
    const { cluster } = asAdmin();
    const namespace = await local.namespace();
    await local.api.apply(configMap(namespace, "a", { k: "theirs" }), "other");
    const ours = configMap(namespace, "a", { k: "ours" });
    expect(await failureOf(apply(cluster, ours))).toMatchObject({
      code: "FIELD_CONFLICT",
      causes: [{ field: ".data.k", message: expect.stringContaining("other") }],
    });
    expect((await apply(cluster, ours, { force: true })).data).toEqual(ours.data);
  });

  it("shows no value of a Secret, whether sent or already stored", async () => {
    const { cluster } = asAdmin();
    const metadata = { name: "s", namespace: await local.namespace() };
    const secret = (stringData) => ({ apiVersion: "v1", kind: "Secret", metadata, stringData });
    await apply(cluster, secret({ stored: "sentinel" }));
    const ref = refOf(secret({}));
    const errors = [
      await failureOf(apply(cluster, secret({ pin: 918273645 }))),
      await failureOf(cluster.patch(ref, { misspelt: true })),
      await failureOf(cluster.patch(ref, { misspelt: true }, { type: "strategic" })),
      await failureOf(
        cluster.patch(ref, [{ op: "add", path: "/data/pin", value: 918273645 }], { type: "json" }),
      ),
    ];
    const shown = inspect(errors, { depth: null, maxStringLength: null });
    for (const value of ["918273645", "sentinel", btoa("sentinel")])
      expect(shown).not.toContain(value);
    expect(errors[1].causes).toEqual([{ field: "misspelt", message: "unknown field" }]);
  });

  it("tells a webhook's denial from its absence, and redacts its warnings", async () => {
    const { cluster, events } = asAdmin();
    const namespace = await local.namespace();
    const server = createHttpsServer(await local.ca.issueServer(), async (request, response) => {
      const review = await json(request);
      const { uid, object } = review.request;
      const status = { code: Number(object.metadata.name), message: "not today" };
      const warnings = [`weak: ${atob(object.data.k)}`];
      reply(
        response,
        200,
        { ...review, response: { uid, allowed: false, status, warnings } },
        { "content-type": "application/json" },
      );
    });
    const { port, cut } = await listen(server);
    await local.api.create({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: namespace },
      webhooks: [
        {
          name: "deny.kubewright.test",
          admissionReviewVersions: ["v1"],
          sideEffects: "None",
          namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
          rules: [
            {
              apiGroups: [""],
              apiVersions: ["v1"],
              operations: ["CREATE"],
              resources: ["secrets"],
            },
          ],
          clientConfig: { url: `https://127.0.0.1:${port}`, caBundle: local.ca.base64 },
        },
      ],
    });
    const codeFor = async (name) => {
      const secret = {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { name, namespace },
        stringData: { k: "sentinel" },
      };
      return (await failureOf(apply(cluster, secret, { dryRun: true }))).code;
    };
    await vi.waitFor(() => codeFor("400"), PATIENTLY);
    for (const name of ["401", "404", "429", "500"])
      expect(await codeFor(name)).toBe("ADMISSION_DENIED");
    server.close();
    cut();
    expect(await codeFor("400")).toBe("WEBHOOK_UNAVAILABLE");
    expect(events).toHaveLength(5);
    expect(events[0]).toMatchObject({
      type: "warning",
      message: "weak: [redacted]",
      ref: { name: "400" },
    });
  });

  it("gets an apply through a leader change, throttling and a reset after it landed", async () => {
    const gateway = await startGateway(local);
    const faults = [
      statusReply(500, "InternalError", "etcdserver: leader changed"),
      tooManyRequests(0),
      { after: () => "reset" },
    ];
    gateway.setRule(({ isWrite }) => (isWrite ? faults.shift() : undefined));
    const { cluster, events } = gateway.connect();
    const object = configMap(await local.namespace(), "a", { k: "v" });
    expect(await apply(cluster, object)).toEqual(await local.api.get(object));
    expect(events.map(({ attempt }) => attempt)).toEqual([1, 2, 3]);
  });
});

describe("connecting", () => {
  it.each([
    ["empty text", { kubeconfig: "" }],
    ["an unset variable", { kubeconfig: undefined }],
    ["broken text", { kubeconfig: "a: [" }],
    ["an unknown context", { context: "other" }],
  ])("never falls back to the ambient cluster from %s", async (_name, options) => {
    const gateway = await startGateway(local);
    vi.stubEnv("KUBECONFIG", gateway.kubeconfigPath);
    expect((await failureOf(connectForTest(options).cluster.version())).code).toMatch(
      /KUBECONFIG|CONTEXT/,
    );
    expect(gateway.requests).toEqual([]);
  });

  it("merges files so that the first wins", async () => {
    const second = tempFile("second", local.kubeconfigWith({ server: await deadAddress() }));
    vi.stubEnv("KUBECONFIG", [local.kubeconfigPath, `${second}-missing`, second].join(delimiter));
    expect(await connectForTest({}).cluster.get(DEFAULT_NAMESPACE)).toBeDefined();
  });

  it("works once the file, the context, the address and the token have each come right", async () => {
    const kubeconfigPath = join(tempFolder(), "config");
    const { cluster } = connectForTest({ kubeconfigPath, context: "new", outageTimeoutMs: 1 });
    const steps = [
      ["KUBECONFIG_NOT_FOUND", { contextName: "old" }],
      ["CONTEXT_NOT_FOUND", { server: await deadAddress() }],
      ["UNREACHABLE", { credentials: { token: "early" } }],
      ["UNAUTHORIZED", {}],
    ];
    for (const [code, next] of steps) {
      expect((await failureOf(cluster.get(DEFAULT_NAMESPACE))).code).toBe(code);
      writeFileSync(kubeconfigPath, local.kubeconfigWith({ contextName: "new", ...next }));
    }
    expect(await cluster.get(DEFAULT_NAMESPACE)).toBeDefined();
  });

  it("waits for a cluster that is still being made", async () => {
    const kubeconfigPath = join(tempFolder(), "config");
    const { cluster, events } = connectForTest({ kubeconfigPath });
    const steps = [{ server: await deadAddress() }, { credentials: { token: "early" } }, {}];
    cluster.on("retry", ({ delayMs }) => {
      if (delayMs > 0) writeFileSync(kubeconfigPath, local.kubeconfigWith(steps.shift() ?? {}));
    });
    await cluster.waitUntilReachable();
    expect(events.map(({ reason }) => reason).join()).toMatch(/ECONNREFUSED.*HTTP 401/s);
  });

  it("does not wait for a file that stays broken, and says what it timed out on", async () => {
    const broken = connectForTest({ kubeconfig: "a: [" }).cluster;
    expect((await failureOf(broken.waitUntilReachable())).code).toBe("INVALID_KUBECONFIG");
    const missing = connectForTest({ kubeconfigPath: join(tempFolder(), "later") }).cluster;
    countOnlyPauses(missing);
    expect(await failureOf(missing.waitUntilReachable({ timeoutMs: 1000 }))).toMatchObject({
      code: "TIMEOUT",
      message: expect.stringContaining("later"),
    });
  });

  it("shares one renewal when a plugin's token stops working", async () => {
    const gateway = await startGateway(local);
    const folder = tempFolder();
    const issue = (token) =>
      writeFileSync(
        join(folder, "credential"),
        JSON.stringify({
          apiVersion: "client.authentication.k8s.io/v1beta1",
          kind: "ExecCredential",
          status: { token },
        }),
      );
    let valid = "first";
    gateway.setRule(({ headers }) => {
      if (headers.authorization === `Bearer ${valid}`)
        headers.authorization = `Bearer ${local.token}`;
    });
    const script = 'echo run >> "$0/runs"; cat "$0/credential"';
    const { cluster } = gateway.connect(
      {},
      { exec: { command: "sh", args: ["-c", script, folder] } },
    );
    issue(valid);
    await cluster.get(DEFAULT_NAMESPACE);
    issue((valid = "second"));
    await Promise.all(Array.from({ length: 10 }, () => cluster.get(DEFAULT_NAMESPACE)));
    expect(readFileSync(join(folder, "runs"), "utf8")).toBe("run\nrun\n");
  });

  it("keeps fifty clusters' credentials apart", async () => {
    const whoAmI = async (_, index) => {
      const user = `user-${index}`;
      const credentials = await local.ca.issueClient(user);
      const { cluster } = connectForTest({ kubeconfig: local.kubeconfigWith({ credentials }) });
      expect((await failureOf(cluster.get(DEFAULT_NAMESPACE))).serverMessage).toContain(
        `User "${user}"`,
      );
    };
    await Promise.all(Array.from({ length: 50 }, whoAmI));
  });

  it("impersonates a user with several groups", async () => {
    const get = (groups) =>
      asAdmin({ impersonate: { user: "ann", groups } }).cluster.get(DEFAULT_NAMESPACE);
    expect((await failureOf(get(["a", "b"]))).code).toBe("FORBIDDEN");
    expect(await get(["a", "system:masters"])).toBeDefined();
  });

  it("sends discovery, writes and watches through the proxy", async () => {
    const proxy = createServer().on("connect", (_request, socket) => {
      const upstream = connectTcp(new URL(local.server).port, "127.0.0.1").on("error", () =>
        socket.destroy(),
      );
      socket.write("HTTP/1.1 200 OK\r\n\r\n");
      socket
        .on("close", () => upstream.destroy())
        .pipe(upstream)
        .pipe(socket);
    });
    // Nothing listens at this address, so only the proxy can lead to the server.
    const server = await deadAddress();
    const proxyUrl = `http://127.0.0.1:${(await listen(proxy)).port}`;
    const { cluster } = withConfig({ server, proxyUrl, token: local.token });
    const namespace = await local.namespace();
    const watch = record(cluster.watch({ ...CONFIG_MAPS, namespace }));
    await expectSeen(watch, ["synced"]);
    await apply(cluster, configMap(namespace, "a"));
    await expectSeen(watch, ["synced", "added a"]);
  });

  it("lets the process exit without close(), but not in the middle of a call", async () => {
    const gateway = await startGateway(local);
    const script = `
      import { connect } from ${JSON.stringify(new URL("../../src/cluster.ts", import.meta.url))};
      for (const kubeconfig of process.argv.slice(2)) {
        const cluster = connect({ kubeconfig });
        const { signal } = new AbortController();
        const query = { apiVersion: "v1", kind: "Namespace", name: "default" };
        for await (const event of cluster.watch(query, { signal })) break;
        try {
          for await (const event of cluster.watch(query, { signal: AbortSignal.timeout(300) }));
        } catch (error) {
          console.log(error.code, (await cluster.get(query)).kind);
        }
      }
      setTimeout(() => console.log("still alive"), 10_000).unref();`;
    const kubeconfigs = [local.kubeconfig, gateway.kubeconfig];
    const args = ["--import", "tsx", tempFile("main.mjs", script), ...kubeconfigs];
    const { stdout } = await promisify(execFile)(process.execPath, args);
    expect(stdout).toBe("ABORTED Namespace\n".repeat(2));
  });
});

describe("watches", () => {
  it("lists, follows one name, and ends with its signal", async () => {
    const { cluster } = asAdmin();
    const namespace = await local.namespace();
    const controller = new AbortController();
    for (const name of "ab") await local.api.create(configMap(namespace, name));
    const watch = record(cluster.watch({ ...CONFIG_MAPS, namespace, name: "a" }, controller));
    await expectSeen(watch, ["added a", "synced"]);
    for (const name of "ba") await local.api.apply(configMap(namespace, name, { k: "v" }));
    await local.api.delete(configMap(namespace, "a"));
    await expectSeen(watch, ["added a", "synced", "modified a", "deleted a"]);
    controller.abort();
    expect((await watch.ended).code).toBe("ABORTED");
  });

  it.each([false, true])(
    "notices a connection that has gone silent (HTTP/2: %s)",
    async (http2) => {
      const gateway = await startGateway(local, { http2 });
      const namespace = await local.namespace();
      const { cluster } = gateway.connect({ watchTimeoutMs: 1500 });
      const watch = record(cluster.watch({ ...CONFIG_MAPS, namespace }));
      await vi.waitUntil(
        () => gateway.requests.some(({ isWatch, status }) => isWatch && status),
        PATIENTLY,
      );
      gateway.silenceConnections();
      await local.api.create(configMap(namespace, "a"));
      await expectSeen(watch, ["synced", "added a"]);
    },
  );

  it("lists again when its version has expired, and infers what it missed", async () => {
    const gateway = await startGateway(local);
    const namespace = await local.namespace();
    for (const name of ["changed", "gone", "replaced", "same"])
      await local.api.create(configMap(namespace, name));
    const held = new Promise((hold) => {
      gateway.setRule(({ isWatch }) => (isWatch ? new Promise(hold) : undefined));
    });
    const watch = record(gateway.connect().cluster.watch({ ...CONFIG_MAPS, namespace }));
    const pass = await held;
    watch.seen.length = 0;
    await local.api.apply(configMap(namespace, "changed", { k: "v" }));
    for (const name of ["gone", "replaced"]) await local.api.delete(configMap(namespace, name));
    await local.api.create(configMap(namespace, "replaced"));
    await compact();
    pass();
    await expectSeen(watch, [
      "deleted gone",
      "deleted replaced",
      "modified changed",
      "added replaced",
      "synced",
    ]);
  });

  it("polls for a user whose one Role lacks the watch verb", async () => {
    const namespace = await local.namespace();
    const apiVersion = "rbac.authorization.k8s.io/v1";
    const metadata = { name: "limited", namespace };
    const rules = [
      {
        apiGroups: [""],
        resources: ["configmaps"],
        verbs: ["get", "list", "create", "patch", "delete"],
      },
    ];
    await local.api.create({ apiVersion, kind: "Role", metadata, rules });
    const subjects = [{ kind: "ServiceAccount", ...metadata }];
    await local.api.create({
      apiVersion,
      kind: "RoleBinding",
      metadata,
      subjects,
      roleRef: { kind: "Role", name: "limited" },
    });
    const { cluster } = withConfig({
      token: await local.serviceAccountToken(namespace, "limited"),
    });
    const object = configMap(namespace, "a");
    await vi.waitFor(() => apply(cluster, object), PATIENTLY);
    const watch = record(cluster.watch({ ...CONFIG_MAPS, namespace }));
    await vi.waitUntil(() => watch.seen.includes("added a"), PATIENTLY);
    await cluster.delete(refOf(object));
    await vi.waitUntil(() => watch.seen.includes("deleted a"), PATIENTLY);
    expect((await record(cluster.watch(CONFIG_MAPS)).ended).code).toBe("FORBIDDEN");
  });

  it("rides out a restart of the API server, as does a create", async () => {
    const { cluster, events } = asAdmin({ outageTimeoutMs: 55_000 });
    const namespace = await local.namespace();
    const watch = record(cluster.watch({ ...CONFIG_MAPS, namespace }));
    await expectSeen(watch, ["synced"]);
    await local.stopApiServer();
    await vi.waitUntil(
      () => events.some(({ reason }) => reason.includes("ECONNREFUSED")),
      PATIENTLY,
    );
    await Promise.all([cluster.create(configMap(namespace, "a")), local.restartApiServer()]);
    await vi.waitUntil(() => watch.seen.includes("added a"), PATIENTLY);
    expect(events.length).toBeLessThan(150);
  });
});
