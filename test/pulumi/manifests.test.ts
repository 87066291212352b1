import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { Manifests, type ManifestsArgs } from "kubewright/pulumi";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { statusReply } from "../../tools/local-cluster/faults.js";
import { useCluster } from "../support/cluster.js";
import { hasAge, sopsWithKey } from "../support/sops.js";
import { tempFile, tempFolder } from "../support/temp.js";
import { configMap, configMapRef, crd, namesIn } from "./harness/objects.js";
import { register, type Stack, toWire, unknown, useHost } from "./harness/stack.js";

const local = useCluster({ controllers: false });
const other = useCluster({ controllers: false });
const engine = useHost();

const INVALID = configMap("c", { "not a key": "x" });

/** A namespace and a stack of the test's own, and a program of one resource that is theirs. */
async function setUp(defaults: ManifestsArgs = {}) {
  const namespace = await local.namespace();
  const source = "kubeconfigPath" in defaults ? {} : { kubeconfig: local.kubeconfig };
  const base = { ...source, namespace, manifests: [configMap("a")], ...defaults };
  const program =
    (args: ManifestsArgs = {}, name = "app", options?: pulumi.CustomResourceOptions) =>
    () =>
      new Manifests(name, { ...base, ...args }, options);
  const live = (name = "a") => local.api.get(configMapRef(namespace, name));
  return { namespace, stack: engine.stack(), program, live };
}

describe.concurrent("the life of a resource", () => {
  it.runIf(hasAge)(
    "follows each file of a kustomization, and stores nothing that it decrypts",
    async () => {
      const sops = await sopsWithKey();
      const folder = tempFolder({
        "base/kustomization.yaml": "resources: [a.json]",
        "base/a.json": JSON.stringify(configMap("a")),
        "prod/kustomization.yaml":
          "resources: [../base]\nconfigMapGenerator: [{name: a, behavior: merge, envs: [a.env]}]",
        "prod/a.env": await sops.encrypt("a.env", "PW=first-password\n"),
      });
      const args = { kustomize: join(folder, "prod"), decryptCommand: await sops.command() };
      const { stack, program, live } = await setUp({ ...args, manifests: undefined });
      await stack.up(program());
      expect(await live()).toMatchObject({
        metadata: { annotations: { "kubewright.dev/decrypted": '["data.PW"]' } },
        data: { key: "one", PW: "first-password" },
      });
      expect(JSON.stringify(stack.entries)).not.toContain("first-password");
      expect(await stack.up(program())).toEqual(["same"]);
      writeFileSync(join(folder, "base/a.json"), JSON.stringify(configMap("a", { key: "two" })));
      expect(await stack.up(program())).toEqual(["update"]);
      writeFileSync(join(folder, "prod/a.env"), await sops.encrypt("a.env", "PW=second\n"));
      expect(await stack.preview(program())).toEqual(["update"]);
    },
  );

  it("creates, leaves alone, updates, prunes and destroys without a trace", async () => {
    const { namespace, stack, program, live } = await setUp();
    const both = program({ manifests: [configMap("a"), configMap("b")] });
    expect(await stack.up(both)).toEqual(["create"]);
    await stack.refresh();
    expect(await stack.up(both)).toEqual(["same"]);

    const one = program({ manifests: configMap("a", { key: "two" }) });
    expect(await stack.up(one)).toEqual(["update"]);
    expect(await live()).toMatchObject({ data: { key: "two" } });
    expect(await live("b")).toBeUndefined();
    expect(stack.outputs.objects).toEqual([configMapRef(namespace, "a")]);

    await stack.destroy();
    expect(await namesIn(local, namespace)).toEqual([]);
  });

  it("outputs a cluster-scoped object, which has no namespace", async () => {
    const { namespace: name, stack, program } = await setUp();
    const kind = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole" };
    await stack.up(program({ manifests: { ...kind, metadata: { name } } }));
    expect(stack.outputs.objects).toStrictEqual([{ ...kind, name }]);
  });

  it("keeps nulls, dates and integers past 2^53 through the wire and the state", async () => {
    const { stack, program } = await setUp();
    const spec = { id: 9007199254740993n, list: [null, 1], at: new Date(0) };
    const gauge = { apiVersion: "wire.test/v1", kind: "Gauge", metadata: { name: "g" }, spec };
    const manifests = pulumi.output("late").apply(() => [crd("wire.test", "Gauge"), gauge]);
    await stack.up(program({ manifests }));
    const { stdout } = await local.kubectl(["get", "--raw", "/apis/wire.test/v1/gauges/g"]);
    expect(stdout).toContain(
      '"spec":{"at":"1970-01-01T00:00:00.000Z","id":9007199254740993,"list":[null,1]}',
    );
    await stack.refresh();
    expect(stack.outputs.drift).toEqual([]);
  });

  it("notices a change in a file, and stores none of its content", async () => {
    const text = (value: string) => JSON.stringify(configMap("a", { key: value }));
    const folder = tempFolder({ "a.json": text("first-content") });
    const { stack, program, live } = await setUp({ manifests: undefined, files: folder });
    await stack.up(program());
    expect(JSON.stringify(stack.entries)).not.toContain("first-content");
    expect(await stack.preview(program())).toEqual(["same"]);

    writeFileSync(join(folder, "a.json"), text("second"));
    await stack.refresh();
    expect(stack.outputs.drift).toEqual([]);
    expect(await stack.up(program())).toEqual(["update"]);
    expect(await live()).toMatchObject({ data: { key: "second" } });

    rmSync(folder, { recursive: true });
    await stack.refresh();
    await stack.destroy();
    expect(await live()).toBeUndefined();
  });

  it("moves objects to another namespace in place", async () => {
    const { stack, program, live } = await setUp();
    const namespace = await local.namespace();
    await stack.up(program());
    expect(await stack.up(program({ namespace }))).toEqual(["update"]);
    expect(await live()).toBeUndefined();
    expect(await namesIn(local, namespace)).toEqual(["a"]);
  });

  it("says what a destroy had to keep", async () => {
    const { namespace, stack, program } = await setUp();
    const name = `${namespace}-kept`;
    const manifests = { apiVersion: "v1", kind: "Namespace", metadata: { name } };
    await stack.up(program({ manifests }));
    await stack.destroy();
    await vi.waitFor(
      () => expect(engine.host.stderr).toContain(`Namespace ${name} was left`),
      30_000,
    );
  });

  it("destroys custom resources whose CRD has gone", async () => {
    const { namespace, stack, program } = await setUp();
    const definition = crd("gone.test", "Dial");
    await local.api.create(definition);
    const dial = { apiVersion: "gone.test/v1", kind: "Dial", metadata: { name: "d" } };
    await stack.up(program({ manifests: [dial, configMap("a")] }));
    await local.kubectl(["delete", "crd", definition.metadata.name]);
    // The server drops the kind a moment after its CRD, and last from the aggregated document.
    const accept =
      "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
    await vi.waitFor(async () => {
      expect(await local.api.get("/apis/gone.test/v1/dials")).toBeUndefined();
      const { text } = await local.api.request("GET", "/apis", { headers: { accept } });
      expect(text).not.toContain("gone.test");
    }, 30_000);
    await stack.refresh();
    expect(stack.outputs.drift).toEqual([expect.stringMatching(/^create Dial /)]);
    await stack.destroy();
    expect(await namesIn(local, namespace)).toEqual([]);
  });
});

describe.concurrent("a preview", () => {
  it("needs no cluster, kubeconfig file or context", async () => {
    const { stack, program } = await setUp({ kubeconfigPath: "not/yet/written" });
    expect(await stack.preview(program({ context: "new" }))).toEqual(["create"]);

    await stack.up(program({ kubeconfigPath: local.kubeconfigPath }));
    expect(await stack.preview(program())).toEqual(["update"]);
    const newContext = program({ kubeconfigPath: local.kubeconfigPath, context: "new" });
    expect(await stack.preview(newContext)).toEqual(["update"]);
  });

  it("neither connects nor replaces while an input is unknown, at whatever depth", async () => {
    const proxy = await local.proxy();
    const { stack, program } = await setUp({ kubeconfig: proxy.kubeconfig, set: "named" });
    await stack.up(program());
    const asked = proxy.requests.length;
    const server = { server: proxy.server, certificateAuthorityData: local.ca.cert };
    const cases: ManifestsArgs[] = [
      { kubeconfig: unknown() },
      { kubeconfig: { ...server, token: unknown() } },
      { kubeconfig: { ...server, token: local.token }, context: unknown() },
      { impersonate: { user: "u", groups: [unknown()] } },
      { manifests: unknown() },
      { manifests: [configMap("b"), { ...configMap("a"), data: { key: unknown() } }] },
      { set: unknown(), setNamespace: unknown(), namespace: unknown() },
      { files: [unknown()], timeoutMs: unknown<number>(), allowDelete: unknown<[]>() },
    ];
    for (const args of cases) {
      expect(await stack.preview(program(args))).toEqual(["update"]);
      expect(await engine.stack().preview(program(args))).toEqual(["create"]);
    }
    expect(proxy.requests).toHaveLength(asked);
  });

  it.each<[string, ManifestsArgs, RegExp]>([
    ["broken YAML", { manifests: "a: b\n c: [" }, /^check manifests: .*line/s],
    [
      "an object with no name beside an unknown one",
      { manifests: [unknown(), { apiVersion: "v1", kind: "ConfigMap" }] },
      /^check manifests: .*metadata.name is missing \(in manifests\[1\]\)/s,
    ],
    ["an object given twice", { manifests: [configMap("a"), configMap("a")] }, /^check manifests/],
    ["no objects", { manifests: [] }, /^check manifests: There are no objects/],
    ["a missing file", { manifests: undefined, files: "nope" }, /^check files: .*no such file/s],
    ["a bad option", { namespace: "Shop" }, /^check namespace: /],
    ["a bad set name", { set: "My Set" }, /^check set: /],
    ["a bad namespace for the set", { setNamespace: "Shop" }, /^check setNamespace: /],
    ["an undefined kubeconfig", { kubeconfig: undefined }, /^check kubeconfig: .*No other/],
    [
      "a kubeconfig that resolves to undefined",
      { kubeconfig: pulumi.output(undefined) },
      /^check kubeconfig: .*No other/,
    ],
  ])("fails in check for %s", async (_, args, message) => {
    const { stack, program } = await setUp({ kubeconfig: unknown() });
    await expect(stack.preview(program(args))).rejects.toThrow(message);
  });
});

describe.concurrent("a run that fails", () => {
  it("is recorded, retried and destroyed", async () => {
    const { namespace, stack, program, live } = await setUp();
    const broken = program({ manifests: [configMap("a"), configMap("b"), INVALID] });
    await expect(stack.up(broken)).rejects.toMatchObject({
      // The server's message quotes the input, and reasons are stored unencrypted.
      partial: { reasons: [`INVALID_OBJECT ConfigMap ${namespace}/c`] },
    });
    await vi.waitFor(() => expect(engine.host.stderr).toContain("not a key"), 30_000);
    await stack.refresh();
    expect(await stack.preview(broken)).toEqual(["update"]);

    const mended = program({ manifests: ["a", "b", "c"].map((name) => configMap(name)) });
    expect(await stack.up(mended)).toEqual(["update"]);
    expect(await live("c")).toBeDefined();
    await stack.destroy();
    expect(await namesIn(local, namespace)).toEqual([]);
  });

  it("can be destroyed as it is, however large its manifests", async () => {
    const { namespace, stack, program, live } = await setUp();
    const manifests = [configMap("a", { key: "x".repeat(900_000) }), INVALID];
    await expect(stack.up(program({ manifests }))).rejects.toThrow("not a key");
    expect(await live()).toBeDefined();
    await stack.destroy();
    expect(await namesIn(local, namespace)).toEqual([]);
  });

  it("is not taken for done when the program goes back to what it was", async () => {
    const { stack, program, live } = await setUp();
    await stack.up(program());
    const broken = program({ manifests: [configMap("a", { key: "two" }), INVALID] });
    await expect(stack.up(broken)).rejects.toThrow("not a key");
    expect(await stack.up(program())).toEqual(["update"]);
    expect(await live()).toMatchObject({ data: { key: "one" } });
  });

  it("is recorded when only the wait failed", async () => {
    const { stack, program } = await setUp();
    const failed = { field: "data.key", equals: "one" };
    const readinessRules = [
      { apiVersion: "v1", kind: "ConfigMap", ready: { field: "data.never" }, failed },
    ];
    await expect(stack.up(program({ readinessRules }))).rejects.toThrow("counts it as failed");
    expect(stack.outputs.state.status).toBe("failed");
  });

  it("is not recorded if it made nothing", async () => {
    const { stack, program } = await setUp({ kubeconfigPath: "missing", waitForClusterMs: 0 });
    await expect(stack.up(program())).rejects.toThrow("missing");
    expect(stack.entries).toEqual([]);
  });

  it("carries on after a create that Pulumi never heard back from", async () => {
    const { namespace, stack, program } = await setUp();
    await stack.up(program());
    stack.entries = [];
    await stack.up(program());
    await stack.destroy();
    expect(await namesIn(local, namespace)).toEqual([]);
  });
});

describe.concurrent("a refresh", () => {
  it("finds edits and deletions, which the next up repairs", async () => {
    const manifests = [configMap("a"), configMap("b")];
    const { namespace, stack, program, live } = await setUp({ manifests });
    await stack.up(program());
    const patch = ["patch", "configmap", "a", "-p", '{"data":{"key":"edited"}}'];
    await local.kubectl([...patch, "-n", namespace, "--field-manager", "someone"]);
    await local.api.delete(configMapRef(namespace, "b"));
    await stack.refresh();
    expect(stack.outputs.drift).toEqual([
      `update ConfigMap ${namespace}/a`,
      `create ConfigMap ${namespace}/b`,
    ]);
    expect(await stack.up(program())).toEqual(["update"]);
    expect(await live()).toMatchObject({ data: { key: "one" } });
    expect(await live("b")).toBeDefined();
    expect(await stack.up(program())).toEqual(["same"]);
  });

  it.each([20, 21])(
    "lists the first 20 of %d things to repair, and repairs all",
    async (length) => {
      const names = Array.from({ length }, (_, index) => `c${index}`);
      const manifests = names.map((name) => configMap(name));
      const { namespace, stack, program, live } = await setUp({ manifests });
      await stack.up(program());
      await Promise.all(names.map((name) => local.api.delete(configMapRef(namespace, name))));
      await stack.refresh();
      const lines = names.map((name) => `create ConfigMap ${namespace}/${name}`);
      expect(stack.outputs.drift).toEqual(lines.slice(0, 20));
      await stack.up(program());
      expect(await live(names.at(-1))).toBeDefined();
    },
  );

  it("drops the resource only when the inventory and the objects are all gone", async () => {
    const { namespace, stack, program } = await setUp({ set: "s" });
    await stack.up(program());
    await local.api.delete(configMapRef(namespace, "kubewright-set-s"));
    await stack.refresh();
    expect(stack.outputs.state.status).toBe("drifted");
    await local.api.delete(configMapRef(namespace, "a"));
    await stack.refresh();
    expect(stack.entries).toEqual([]);
  });

  it("lets a destroy find objects whose inventory has gone", async () => {
    const { namespace, stack, program } = await setUp({ set: "s" });
    await stack.up(program());
    await local.api.delete(configMapRef(namespace, "kubewright-set-s"));
    await stack.destroy();
    expect(await namesIn(local, namespace)).toEqual([]);
  });

  it("forgets no ENIConfig during an outage of discovery", async () => {
    const group = "crd.k8s.amazonaws.com";
    await local.api.create(crd(group, "ENIConfig"));
    const proxy = await local.proxy();
    const manifests = { apiVersion: `${group}/v1`, kind: "ENIConfig", metadata: { name: "zone" } };
    const { stack, program } = await setUp({ kubeconfig: proxy.kubeconfig, manifests });
    const forgetful = program({ forgetLostCluster: true, outageTimeoutMs: 200 });
    await stack.up(forgetful);
    proxy.setRule(({ path }) =>
      path.startsWith("/apis") ? statusReply(503, "ServiceUnavailable", "down") : undefined,
    );
    await Promise.all([
      expect(stack.refresh()).rejects.toThrow(/503|down/),
      expect(stack.destroy()).rejects.toThrow(/503|down/),
    ]);
    proxy.setRule();
    await stack.refresh();
    expect(await stack.up(forgetful)).toEqual(["same"]);
  });
});

describe.concurrent("a cluster's identity", () => {
  it("outlasts new credentials and a new address", async () => {
    const { stack, program, live } = await setUp();
    await stack.up(program());
    const { metadata } = (await live())!;
    const credentials = await local.ca.issueClient("rotated", ["system:masters"]);
    const proxy = await local.proxy();
    for (const kubeconfig of [local.kubeconfigWith({ credentials }), proxy.kubeconfig]) {
      expect(await stack.up(program({ kubeconfig }))).toEqual(["update"]);
    }
    expect((await live())!.metadata).toEqual(metadata);
  });

  it("makes a move to another cluster a replacement", async () => {
    const { stack, program, live } = await setUp();
    await stack.up(program());
    const namespace = await other.namespace();
    const moved = program({ kubeconfig: other.kubeconfig, namespace });
    const forgetful = program({ kubeconfig: other.kubeconfig, forgetLostCluster: true });
    expect(await stack.preview(forgetful)).toEqual(["replace"]);
    expect(await stack.up(moved)).toEqual(["replace"]);
    expect(await live()).toBeUndefined();
    expect(await namesIn(other, namespace)).toContain("a");
  });

  it("keeps another cluster behind the same path from being read, written or emptied", async () => {
    const kubeconfigPath = tempFile("kubeconfig", local.kubeconfig);
    const args = { kubeconfigPath, namespace: "default", set: "twin" };
    const { stack, program } = await setUp({ ...args, manifests: configMap("twin") });
    await stack.up(program());
    writeFileSync(kubeconfigPath, other.kubeconfig);
    await expect(stack.refresh()).rejects.toThrow("not the cluster");

    await expect(stack.up(program({ requestTimeoutMs: 50_000 }))).rejects.toThrow(
      "not the cluster",
    );

    await engine.stack().up(program());
    await expect(stack.destroy()).rejects.toThrow("not the cluster");
    const edited = program({ manifests: configMap("twin", { key: "two" }) });
    await expect(stack.up(edited)).rejects.toThrow("not the cluster");
    const twin = await other.api.get(configMapRef("default", "twin"));
    expect(twin).toMatchObject({ data: { key: "one" } });
  });

  it("lets forgetLostCluster start over on a cluster that was made anew", async () => {
    const kubeconfigPath = tempFile("kubeconfig", local.kubeconfig);
    const args = { kubeconfigPath, namespace: "default", forgetLostCluster: true };
    const { stack, program } = await setUp({ ...args, manifests: configMap("old") });
    await stack.up(program());
    writeFileSync(kubeconfigPath, other.kubeconfig);
    await stack.up(program({ manifests: configMap("anew") }));
    await stack.refresh();
    expect(stack.outputs.state.status).toBe("ready");
    expect(await namesIn(other, "default")).toContain("anew");
  });

  it("is held to expectUid, which may move on with a cluster that was made anew", async () => {
    const [first, second] = await Promise.all(
      [local, other].map(async ({ api }) => {
        return (await api.get("/api/v1/namespaces/kube-system"))!.metadata.uid;
      }),
    );
    const kubeconfigPath = tempFile("kubeconfig", local.kubeconfig);
    const args = { kubeconfigPath, namespace: "default", forgetLostCluster: true };
    const { stack, program } = await setUp({ ...args, manifests: configMap("expected") });
    const expecting = (expectUid: string | undefined) => stack.up(program({ expectUid }));
    await expect(expecting(undefined)).rejects.toThrow(/^check .*expectUid is undefined/);
    await expect(expecting(second)).rejects.toThrow("not the expected one");
    expect(stack.entries).toEqual([]);
    await expecting(first);
    await expect(expecting(second)).rejects.toThrow("not the expected one");

    writeFileSync(kubeconfigPath, other.kubeconfig);
    const edited = program({ expectUid: first, manifests: configMap("unexpected") });
    await expect(stack.up(edited)).rejects.toThrow("not the expected one");
    expect(await namesIn(other, "default")).not.toContain("unexpected");
    await expecting(second);
    expect(await namesIn(other, "default")).toContain("expected");

    writeFileSync(kubeconfigPath, local.kubeconfig);
    await stack.refresh();
    expect(stack.entries).toEqual([]);
  });

  it("stores no credentials that it could not try", async () => {
    const { stack, program, live } = await setUp();
    await stack.up(program());
    const kubeconfig = local.kubeconfigWith({ credentials: { token: "wrong" } });
    await expect(stack.up(program({ kubeconfig }))).rejects.toThrow();
    await stack.destroy();
    expect(await live()).toBeUndefined();
  });

  it("can be read from an object of the user's choice", async () => {
    const { namespace, stack, program, live } = await setUp();
    const token = await local.serviceAccountToken(namespace, "deployer");
    const run = (command: string) => local.kubectl([...command.split(" "), "-n", namespace]);
    await run("create role deployer --verb=* --resource=configmaps,namespaces");
    await run(`create rolebinding deployer --role=deployer --serviceaccount=${namespace}:deployer`);
    // The authorizer learns of a binding a moment after it is stored.
    await vi.waitFor(() => run(`get configmaps --token=${token}`), 30_000);
    const kubeconfig = local.kubeconfigWith({ credentials: { token } });
    await expect(stack.up(program({ kubeconfig }))).rejects.toThrow("set identifyBy");

    const identifyBy = { apiVersion: "v1", kind: "Namespace", name: namespace };
    await stack.up(program());
    expect(await stack.up(program({ identifyBy }))).toEqual(["update"]);
    expect(await stack.up(program({ identifyBy, kubeconfig }))).toEqual(["update"]);
    await stack.destroy();
    expect(await live()).toBeUndefined();
  });

  it("is never the ambient cluster's when a source has resolved to undefined", async () => {
    const { program } = await setUp({ kubeconfig: pulumi.output(undefined), waitForClusterMs: 0 });
    const [registration] = await register(program());
    await expect(engine.host.create(toWire(registration!.inputs))).rejects.toThrow(
      /kubeconfig.* undefined/,
    );
  });

  it("is awaited by a create", async () => {
    const proxy = await local.proxy({ rule: () => statusReply(503, "ServiceUnavailable", "wait") });
    const { stack, program } = await setUp({ kubeconfig: proxy.kubeconfig, outageTimeoutMs: 1 });
    const up = stack.up(program());
    await vi.waitUntil(() => proxy.requests.length > 1, { timeout: 30_000 });
    proxy.setRule();
    expect(await up).toEqual(["create"]);
  });

  it.each([
    [300, /Timed out after 300 ms/],
    [0, /503/],
  ])("is awaited for no longer than waitForClusterMs: %d", async (waitForClusterMs, message) => {
    const proxy = await local.proxy({ rule: () => statusReply(503, "ServiceUnavailable", "wait") });
    const { kubeconfig } = proxy;
    const { stack, program } = await setUp({ kubeconfig, outageTimeoutMs: 1, waitForClusterMs });
    await expect(stack.up(program())).rejects.toThrow(message);
    expect(stack.entries).toEqual([]);
  });
});

describe.concurrent("a resource's identity", () => {
  it.each([undefined, "named"])("outlasts a rename, with set: %s", async (set) => {
    const { namespace, stack, program, live } = await setUp({ set });
    await stack.up(program());
    const before = await live();
    expect(await stack.up(program({}, "renamed"))).toEqual(["create"]);
    expect(await live()).toEqual(before);
    await stack.destroy();
    expect(await namesIn(local, namespace)).toEqual([]);
  });

  it("outlasts a rename that fails and is taken back", async () => {
    const { stack, program, live } = await setUp({ set: "named" });
    await stack.up(program());
    const manifests = [configMap("a", { key: "two" }), INVALID];
    await expect(stack.up(program({ manifests }, "renamed"))).rejects.toThrow("not a key");
    expect(stack.entries).toHaveLength(2);
    await stack.up(program());
    expect(await live()).toBeDefined();
  });

  it("outlasts a forced replacement", async () => {
    const { stack, program, live } = await setUp();
    await stack.up(program());
    const [old] = stack.entries;
    const { id, outputs } = await engine.host.create(toWire(old!.inputs));
    await engine.host.delete(old!.id, old!.outputs);
    expect(await live()).toBeDefined();
    await engine.host.delete(id, outputs);
    expect(await live()).toBeUndefined();
  });

  it("asks for an alias when a rename also changes the members", async () => {
    const { stack, program, live } = await setUp();
    await stack.up(program());
    const args = { manifests: [configMap("a"), configMap("b")] };
    await expect(stack.up(program(args, "renamed"))).rejects.toThrow("aliases");
    const renamed = program(args, "renamed", { aliases: [{ name: "app" }] });
    expect(await stack.up(renamed)).toEqual(["update"]);

    // The first name is free again, but its set is not.
    await stack.up(() => [renamed(), program({ manifests: configMap("c") })()]);
    expect(await Promise.all(["a", "b", "c"].map(live))).not.toContain(undefined);
  });

  it("differs between two stacks, and between two parents", async () => {
    const { stack, program, live } = await setUp();
    const second = engine.stack();
    await stack.up(program());
    await expect(second.up(program())).rejects.toThrow("belongs to the set");
    await second.up(() =>
      ["b", "c"].map((name) => {
        const parent = new pulumi.ComponentResource(`test:index:${name}`, name);
        return program({ manifests: configMap(name) }, "app", { parent })();
      }),
    );
    expect(await live("b")).toBeDefined();
    await second.destroy();
    expect(await live()).toBeDefined();
  });

  it("stays for a twin that was made while the claims were being read", async () => {
    const { stack, program, live } = await setUp({ set: "shared" });
    const twin = engine.stack(stack.name);
    let makingTwin;
    const proxy = await local.proxy({
      async rule({ path }) {
        if (!path.endsWith("/kubewright-pulumi-shared")) return undefined;
        await (makingTwin ??= twin.up(program({}, "twin")));
        return undefined;
      },
    });
    await stack.up(program({ kubeconfig: proxy.kubeconfig }));
    await stack.destroy();
    expect(await live()).toBeDefined();
  });

  it("passes to another stack only with adopt", async () => {
    const { stack, program, live } = await setUp({ set: "named" });
    const second = engine.stack();
    await stack.up(program());
    await expect(second.up(program())).rejects.toThrow(`urn:pulumi:${stack.name}::`);
    await second.up(program({ adopt: true }));
    await expect(stack.up(program({ force: true }))).rejects.toThrow("Another stack");
    await stack.destroy();
    expect(await live()).toBeDefined();
    await second.destroy();
    expect(await live()).toBeUndefined();
  });
});

describe.concurrent("the state", () => {
  it("shows no credentials and no Secret data, after a failure either", async () => {
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" } };
    const manifests = [{ ...secret, stringData: { key: "sentinel" } }];
    const { stack, program } = await setUp({ manifests });
    const expectHidden = () => {
      for (const text of [local.token, "sentinel", btoa("sentinel")]) {
        expect(stack.plaintext()).not.toContain(text);
      }
    };
    await stack.up(program());
    expect(JSON.stringify(stack.entries)).toContain("sentinel");
    expectHidden();
    await expect(stack.up(program({ manifests: [...manifests, INVALID] }))).rejects.toThrow();
    expectHidden();
  });

  it("is written and read as in the fixture of format 1", async () => {
    await local.api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: "shop" } });
    const { metadata } = (await local.api.get("/api/v1/namespaces/kube-system"))!;
    const fixture = JSON.parse(
      readFileSync(new URL("fixtures/state-1.json", import.meta.url), "utf8")
        .replace('"KUBECONFIG"', JSON.stringify(local.kubeconfig))
        .replace("CLUSTER_UID", metadata.uid!),
    );
    const { program } = await setUp({ namespace: "shop" });
    const stack = engine.stack("prod");
    await stack.up(program());
    expect(stack.outputs).toStrictEqual(fixture);

    const { id } = stack.entries[0]!;
    const future = { ...fixture, state: { ...fixture.state, formatVersion: 2 } };
    await expect(engine.host.delete(id, future)).rejects.toThrow("Upgrade kubewright");
    await engine.host.delete(id, fixture);
    expect(await namesIn(local, "shop")).toEqual([]);
  });

  it("leads a destroy to today's credentials, through a path or a plugin", async () => {
    const proxy = await local.proxy();
    let accepted = "first";
    proxy.setRule(({ headers }) => {
      if (headers.authorization !== `Bearer ${accepted}`) return statusReply(401, "", "expired");
      headers.authorization = `Bearer ${local.token}`;
      return undefined;
    });
    const [kubeconfigPath, answer] = [tempFile("kubeconfig", ""), tempFile("answer.json", "")];
    const issue = (token: string) => {
      accepted = token;
      const access = { server: proxy.server, credentials: { token } };
      writeFileSync(kubeconfigPath, local.kubeconfigWith(access));
      const apiVersion = "client.authentication.k8s.io/v1beta1";
      writeFileSync(
        answer,
        JSON.stringify({ apiVersion, kind: "ExecCredential", status: { token } }),
      );
    };
    const exec = { command: "cat", args: [answer] };
    const kubeconfig = { server: proxy.server, certificateAuthorityData: local.ca.cert, exec };
    const cases = await Promise.all([setUp({ kubeconfigPath }), setUp({ kubeconfig })]);
    issue("first");
    for (const { stack, program } of cases) await stack.up(program());
    issue("second");
    for (const { stack, live } of cases) {
      await stack.destroy();
      expect(await live()).toBeUndefined();
    }
  });
});

describe("a cluster that has stopped", () => {
  const forgetLostCluster = true;
  const stacks = {} as Record<"ready" | "edited" | "drifted" | "failed" | "rebuilt", Stack>;
  const program =
    (name: keyof typeof stacks, args: ManifestsArgs = {}) =>
    () => {
      const manifests = [configMap(name), ...(name === "failed" ? [INVALID] : [])];
      return new Manifests("app", { kubeconfig: other.kubeconfig, manifests, ...args });
    };

  beforeAll(async () => {
    for (const name of ["ready", "edited", "drifted", "rebuilt"] as const) {
      await (stacks[name] = engine.stack()).up(program(name));
    }
    await expect((stacks.failed = engine.stack()).up(program("failed"))).rejects.toThrow();
    await other.api.delete(configMapRef("default", "drifted"));
    await stacks.drifted.refresh();
    await other.stopApiServer();
  });

  it.concurrent.each(["ready", "drifted", "failed"] as const)(
    "is an error for a %s resource until forgetLostCluster is set, which needs no cluster",
    async (status) => {
      const stack = stacks[status];
      await Promise.all([
        expect(stack.refresh()).rejects.toThrow("forgetLostCluster"),
        expect(stack.destroy()).rejects.toThrow("pulumi state delete"),
      ]);
      expect(await stack.up(program(status, { forgetLostCluster }))).toEqual(["update"]);
      expect(stack.outputs.state.status).toBe(status);
      await stack.refresh();
      expect(stack.entries).toEqual([]);
    },
  );

  it.concurrent("fails an update with other changes, which still records the option", async () => {
    const stack = stacks.edited;
    await expect(stack.up(program("edited", { forgetLostCluster, force: true }))).rejects.toThrow();
    await stack.destroy();
    expect(stack.entries).toEqual([]);
  });

  it.concurrent("is left behind by an update that starts over on its successor", async () => {
    const stack = stacks.rebuilt;
    const { kubeconfig } = local;
    expect(await stack.preview(program("rebuilt", { kubeconfig }))).toEqual(["replace"]);
    expect(await stack.up(program("rebuilt", { kubeconfig, forgetLostCluster }))).toEqual([
      "update",
    ]);
    expect(await namesIn(local, "default")).toContain("rebuilt");
    await stack.destroy();
    expect(await namesIn(local, "default")).not.toContain("rebuilt");
  });
});
