import { CiliumInstall, CiliumMeshConnection } from "kubewright/pulumi";
import { afterAll, beforeAll, expect, it, vi } from "vitest";
import type { FaultProxy } from "../../tools/local-cluster/fault-proxy.js";
import { statusReply } from "../../tools/local-cluster/faults.js";
import { useCluster } from "../support/cluster.js";
import { describeWithCorpus } from "../support/corpus.js";
import { namesIn } from "./harness/objects.js";
import { openProject, PROJECT_KINDS } from "./harness/project.js";
import { type Registration, Stack, unknown } from "./harness/stack.js";
import { ciliumArgs, peersOf } from "./harness/cilium.js";

const east = useCluster({ controllers: false, nodes: 1 });

const resource = (type: string, args: object, name = type) =>
  `new kubewright.${type}("${name}", ${JSON.stringify(args)})`;

const projects: Awaited<ReturnType<typeof openProject>>[] = [];
beforeAll(async () => {
  for (const kind of PROJECT_KINDS) projects.push(await openProject(kind));
});
afterAll(() => Promise.all(projects.map(({ host }) => host.stop())));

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
