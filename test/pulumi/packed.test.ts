import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CiliumInstall, CiliumMeshConnection } from "kubewright/pulumi";
import ts from "typescript";
import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import type { FaultProxy } from "../../tools/local-cluster/fault-proxy.js";
import { statusReply } from "../../tools/local-cluster/faults.js";
import { useCluster } from "../support/cluster.js";
import { describeWithCorpus } from "../support/corpus.js";
import { tempFolder } from "../support/temp.js";
import { configMap, configMapRef, namesIn } from "./harness/objects.js";
import { openProject, PROJECT_KINDS } from "./harness/project.js";
import { type Registration, Stack, unknown } from "./harness/stack.js";
import { ciliumArgs, peersOf } from "./harness/cilium.js";

const east = useCluster({ controllers: false, nodes: 1 });

const read = (path: string) => readFileSync(new URL(path, import.meta.url), "utf8");

const resource = (type: string, args: object, name = type) =>
  `new kubewright.${type}("${name}", ${JSON.stringify(args)})`;

const projects: Awaited<ReturnType<typeof openProject>>[] = [];
beforeAll(async () => {
  for (const kind of PROJECT_KINDS) projects.push(await openProject(kind));
});
afterAll(() => Promise.all(projects.map(({ host }) => host.stop())));

describe.each(PROJECT_KINDS)("a $type project in the $layout layout", (kind) => {
  const index = PROJECT_KINDS.indexOf(kind);

  it("stores the stubs of the fixture, and can run them", async () => {
    const { register, host } = projects[index]!;
    const stubs: Record<string, string> = JSON.parse(read("fixtures/stubs.json"));
    const resources = Object.keys(stubs).map((name) => `new kubewright.${name}("a", {})`);
    const [registrations] = await register([`[${resources.join()}]`]);
    expect(registrations!.map(({ inputs }) => inputs.__provider)).toEqual(Object.values(stubs));
    for (const __provider of Object.values(stubs)) {
      const { failures } = await host.check({}, { __provider, namespace: "Bad" });
      expect(failures.map(({ property }) => property)).toContain("namespace");
    }
  });

  it("loads Pulumi through no other entry point", async () => {
    const modules = { a: "kubewright", b: "kubewright/helm", c: "kubewright/cilium" };
    const script = `
      const cache = nodeModule.createRequire(process.cwd() + "/").cache;
      const hasPulumi = () => Object.keys(cache).some((path) => path.includes("@pulumi"));
      const before = hasPulumi();
      import("kubewright/pulumi").then(() => console.log(JSON.stringify([before, hasPulumi()])));`;
    const loaded = await projects[index]!.run({ ...modules, nodeModule: "node:module" }, script);
    expect(loaded).toEqual([false, true]);
  });

  it("runs the manual's own provider through Pulumi's closure serialiser", async () => {
    const { folder, register, host } = projects[index]!;
    const [, source] = /## Your own provider.*?```ts\n(.*?)```/s.exec(
      read("../../docs/pulumi.md"),
    )!;
    const module = kind.type === "module" ? ts.ModuleKind.ESNext : ts.ModuleKind.CommonJS;
    const compilerOptions = { module, target: ts.ScriptTarget.ES2022 };
    writeFileSync(join(folder, "own.js"), ts.transpile(source!, compilerOptions));
    const namespace = await east.namespace();
    const args = JSON.stringify({ kubeconfigPath: east.kubeconfigPath, namespace });
    const [program] = await register([`new own.Quota("q", ${args})`], { own: "./own.js" });
    expect(program![0]!.inputs.__provider).not.toContain(folder);

    const stack = new Stack(host, "dev");
    await stack.up(program!);
    expect(await namesIn(east, namespace, "resourcequotas")).toEqual(["pods"]);
    await stack.destroy();
    expect(await namesIn(east, namespace, "resourcequotas")).toEqual([]);
  });

  it("takes manifests and a release through their life, and hands them to another project", async () => {
    const namespace = await east.namespace();
    const { kubeconfig } = east;
    const chart = tempFolder({
      "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
      "templates/b.yaml": JSON.stringify(configMap("b", { key: "{{ .Values.key }}" })),
    });
    const program = (key: string) =>
      `[${resource("Manifests", { kubeconfig, namespace, manifests: configMap("a", { key }) })},
        ${resource("HelmRelease", { kubeconfig, namespace, name: "web", chart, values: { key } })}]`;
    const [project, successor] = [projects[index]!, projects[1 - index]!];
    const [first, second] = await project.register([program("one"), program("two")]);

    const stack = new Stack(project.host, "dev");
    expect(await stack.up(first!)).toEqual(["create", "create"]);
    await stack.refresh();
    expect(stack.entries.flatMap(({ outputs }) => outputs.drift)).toEqual([]);
    expect(await stack.up(second!)).toEqual(["update", "update"]);
    for (const name of ["a", "b"]) {
      const live = await east.api.get(configMapRef(namespace, name));
      expect(live).toMatchObject({ data: { key: "two" } });
    }

    // Another folder, module format and installed copy: nothing stored leads back to the first.
    expect(JSON.stringify(stack.entries)).not.toContain(project.folder);
    stack.host = successor.host;
    expect(await stack.up(second!)).toEqual(["same", "same"]);
    await stack.destroy();
    expect(await namesIn(east, namespace)).toEqual([]);
  });
});

// A render of Cilium is costly, so each test goes on from the one before, and the two projects
// share one lifecycle.
describeWithCorpus("Cilium on two clusters", ({ charts }) => {
  const west = useCluster({ controllers: false, nodes: 1 });
  const AGENT = "/apis/apps/v1/namespaces/kube-system/daemonsets/cilium";
  let eastern: Stack, western: Stack, mesh: Stack;
  let programs: Record<string, Registration[]>;
  let writer: FaultProxy, reader: FaultProxy;

  const linkArgs = (args = {}) => ({
    kubeconfig: reader.kubeconfig,
    remote: { kubeconfig: west.kubeconfig },
    allowMismatchingCa: true,
    waitForRollout: false,
    ...args,
  });
  const peers = async () =>
    (await Promise.all([east, west].map(peersOf))).map((list) => list.map(({ name }) => name));

  beforeAll(async () => {
    const [commonjs, esm] = [projects[0]!, projects[1]!];
    [writer, reader] = [await east.proxy(), await east.proxy()];
    const link = (args = {}, name?: string) =>
      resource("CiliumMeshConnection", linkArgs(args), name);
    const fromCommonjs = {
      east: resource("CiliumInstall", ciliumArgs(east, charts, "east", 1)),
      link: link(),
      unicast: link({ mode: "unicast" }),
    };
    const fromEsm = {
      west: resource("CiliumInstall", ciliumArgs(west, charts, "west", 2)),
      relabelled: resource("CiliumInstall", {
        ...ciliumArgs(east, charts, "east", 1, { podLabels: { key: "two" } }),
        kubeconfig: writer.kubeconfig,
        outageTimeoutMs: 200_000,
      }),
      twin: link({ kubeconfig: west.kubeconfig, remote: { kubeconfig: east.kubeconfig } }, "twin"),
      rewired: link({
        enable: { serviceType: "NodePort" },
        endpoints: { west: ["127.0.0.2:2"] },
        forgetLostCluster: true,
      }),
    };
    const registered = await Promise.all([
      commonjs.register(Object.values(fromCommonjs)),
      esm.register(Object.values(fromEsm)),
    ]);
    const names = Object.keys({ ...fromCommonjs, ...fromEsm });
    programs = Object.fromEntries(registered.flat().map((program, at) => [names[at], program]));
    eastern = new Stack(commonjs.host, "dev");
    western = new Stack(esm.host, "dev");
    mesh = new Stack(commonjs.host, "dev");
  });

  it("is checked with no cluster", async () => {
    const bad = { kubeconfig: unknown(), version: "latest", datapathMode: "fast" as never };
    await expect(eastern.preview(() => new CiliumInstall("cilium", bad))).rejects.toThrow(
      /^check version: .*check datapathMode: /s,
    );
  });

  it("never takes the ambient cluster for a mesh's remote", async () => {
    const link = (remote: object) => () => new CiliumMeshConnection("link", linkArgs({ remote }));
    for (const remote of [{}, { kubeconfig: undefined }, { context: undefined }]) {
      await expect(mesh.preview(link(remote))).rejects.toThrow(/^check remote: /);
    }
    expect(await mesh.preview(link({ kubeconfig: unknown() }))).toEqual(["create"]);
  });

  it("is installed, but records no connection while the remote has no Cilium", async () => {
    expect(await eastern.up(programs.east!)).toEqual(["create"]);
    expect(eastern.outputs).toMatchObject({ installedVersion: "1.19.6", revision: 1 });
    await expect(mesh.up(programs.link!)).rejects.toThrow("The remote cluster has no Cilium");
    expect(mesh.entries).toEqual([]);
  }, 180_000);

  it("connects once an update has ended, beside a twin that it outlasts", async () => {
    await western.up(programs.west!);
    let isHeld = false;
    writer.setRule(({ isWrite, path }) => {
      if (!isWrite || path !== AGENT) return undefined;
      isHeld = true;
      return statusReply(503, "ServiceUnavailable", "wait");
    });
    eastern.host = western.host;
    const updating = eastern.up(programs.relabelled!);
    await Promise.race([updating, vi.waitUntil(() => isHeld, { timeout: 100_000 })]);

    // One stack's two resources, made side by side as the engine would.
    const twin = new Stack(western.host, "dev");
    const linking = Promise.all([mesh.up(programs.link!), twin.up(programs.twin!)]);
    const looks = () => reader.requests.filter(({ path }) => path.endsWith(".cilium.v2")).length;
    await Promise.race([linking, vi.waitUntil(() => looks() > 3, { timeout: 100_000 })]);
    writer.setRule();
    expect(await updating).toEqual(["update"]);
    await linking;

    await twin.destroy();
    expect(await peers()).toEqual([["west"], ["east"]]);
    expect(mesh.outputs.clusterNames).toEqual(["east", "west"]);
  }, 400_000);

  it("shows no drift and no credentials", async () => {
    for (const stack of [eastern, mesh]) {
      await stack.refresh();
      expect(stack.outputs.drift).toEqual([]);
      for (const { token } of [east, west]) expect(stack.plaintext()).not.toContain(token);
    }
  }, 180_000);

  it("updates a connection, and would replace it for another mode", async () => {
    expect(await mesh.preview(programs.unicast!)).toEqual(["replace"]);
    mesh.host = western.host;
    expect(await mesh.up(programs.rewired!)).toEqual(["update"]);
    expect(await peersOf(east)).toMatchObject([{ name: "west", port: 2 }]);
  }, 180_000);

  it("leaves the state when someone has removed it with helm", async () => {
    await west.helm(["uninstall", "cilium", "-n", "kube-system", "--wait=hookOnly"]);
    await western.refresh();
    expect(western.entries).toEqual([]);
  });

  it("takes a connection out of the cluster that is left when the other is lost", async () => {
    await west.stopApiServer();
    await mesh.refresh();
    expect(mesh.outputs.drift).toEqual(["one of the two clusters is lost"]);
    await mesh.destroy();
    expect(await peersOf(east)).toEqual([]);
  }, 180_000);

  it("is destroyed without a trace", async () => {
    await eastern.destroy();
    expect(await east.api.get(AGENT)).toBeUndefined();
    expect(await namesIn(east, "kube-system", "secrets")).toEqual([]);
  });
});
