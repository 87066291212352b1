import {
  CiliumInstall,
  type CiliumInstallArgs,
  CiliumMeshConnection,
  type CiliumMeshConnectionArgs,
} from "kubewright/pulumi";
import { beforeAll, describe, expect, it } from "vitest";
import { useCluster } from "../support/cluster.js";
import { describeWithCorpus } from "../support/corpus.js";
import { ciliumArgs, peersOf } from "./harness/cilium.js";
import { type Stack, unknown, useHost } from "./harness/stack.js";

const AGENT = "/apis/apps/v1/namespaces/kube-system/daemonsets/cilium";

// Each test goes on from the one before, since an install is costly.
describeWithCorpus("Cilium on two clusters", ({ charts }) => {
  const east = useCluster({ controllers: false, nodes: 1 });
  const west = useCluster({ controllers: false, nodes: 1 });
  const engine = useHost();
  let eastern: Stack, western: Stack, mesh: Stack;
  beforeAll(() => {
    [eastern, western, mesh] = [engine.stack(), engine.stack(), engine.stack()];
  });

  const install =
    (args: CiliumInstallArgs = {}, name = "cilium") =>
    () =>
      new CiliumInstall(name, { ...ciliumArgs(east, charts, "east", 1), ...args });
  const link =
    (args: Partial<CiliumMeshConnectionArgs> = {}, name = "link") =>
    () =>
      new CiliumMeshConnection(name, {
        kubeconfig: east.kubeconfig,
        remote: { kubeconfig: west.kubeconfig },
        allowMismatchingCa: true,
        waitForRollout: false,
        ...args,
      });
  const peers = async () =>
    (await Promise.all([east, west].map(peersOf))).map((list) => list.map(({ name }) => name));

  describe("a CiliumInstall", () => {
    it("is checked with no cluster", async () => {
      const bad = { kubeconfig: unknown(), version: "latest", datapathMode: "fast" as never };
      await expect(eastern.preview(install(bad))).rejects.toThrow(
        /^check version: .*check datapathMode: /s,
      );
    });

    it("outlasts a rename", async () => {
      await eastern.up(install({}, "first"));
      const { metadata } = (await east.api.get(AGENT))!;
      expect(await eastern.up(install())).toEqual(["create"]);
      expect((await east.api.get(AGENT))!.metadata.uid).toBe(metadata.uid);
      expect(eastern.outputs).toMatchObject({ installedVersion: "1.19.6", revision: 1 });
    });

    it("leaves the state when someone has removed it with helm, and comes back", async () => {
      await east.helm(["uninstall", "cilium", "-n", "kube-system", "--wait=hookOnly"]);
      await eastern.refresh();
      expect(eastern.entries).toEqual([]);
      expect(await eastern.up(install())).toEqual(["create"]);
      expect(await east.api.get(AGENT)).toBeDefined();
    });
  });

  describe("a CiliumMeshConnection", () => {
    it("never takes the ambient cluster for its remote", async () => {
      const cases = [{}, { kubeconfig: undefined }, { context: undefined }];
      for (const remote of cases) {
        await expect(mesh.preview(link({ remote }))).rejects.toThrow(/^check remote: /);
      }
      expect(await mesh.preview(link({ remote: { kubeconfig: unknown() } }))).toEqual(["create"]);
    });

    it("is not recorded while the remote has no Cilium", async () => {
      await expect(mesh.up(link())).rejects.toThrow("The remote cluster has no Cilium");
      expect(mesh.entries).toEqual([]);
    });

    it("enables the mesh beside another that edits the same releases, and outlasts it", async () => {
      const clustermesh = { apiserver: { tls: { auto: { method: "helm" } } } };
      await western.up(install(ciliumArgs(west, charts, "west", 2, { clustermesh })));
      const swapped = { kubeconfig: west.kubeconfig, remote: { kubeconfig: east.kubeconfig } };
      const enable = { serviceType: "NodePort" } as const;
      // One stack's two resources, made side by side as the engine would. Then the first goes.
      const first = engine.stack(mesh.name);
      await Promise.all([
        first.up(link({ ...swapped, enable }, "first")),
        mesh.up(link({ enable })),
      ]);
      await first.destroy();
      expect(await peers()).toEqual([["west"], ["east"]]);
      expect(mesh.outputs.clusterNames).toEqual(["east", "west"]);
    }, 180_000);

    it("outlasts a rename", async () => {
      expect(await mesh.up(link({}, "renamed"))).toEqual(["create"]);
      expect(await peers()).toEqual([["west"], ["east"]]);
    });

    it("loses only the other direction when it becomes unicast", async () => {
      expect(await mesh.up(link({ mode: "unicast" }, "renamed"))).toEqual(["replace"]);
      expect(await peers()).toEqual([["west"], []]);
    });

    it("is taken out of the cluster that is left when the other is lost", async () => {
      await mesh.up(link({ mode: "unicast", forgetLostCluster: true }, "renamed"));
      await west.stopApiServer();
      await mesh.refresh();
      expect(mesh.outputs.drift).toEqual(["one of the two clusters is lost"]);
      await mesh.destroy();
      expect(await peersOf(east)).toEqual([]);
    });
  });
});
