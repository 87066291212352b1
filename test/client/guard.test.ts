import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Applier, connect } from "kubewright";
import { describe, expect, it } from "vitest";
import { useSharedCluster } from "../support/cluster.js";
import { tempFolder } from "../support/temp.js";

const local = useSharedCluster();
const map = (name, namespace) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace },
});
const namesIn = async (namespace) =>
  (await local.api.get(`/api/v1/namespaces/${namespace}/configmaps`)).items.map(
    ({ metadata }) => metadata.name,
  );
const wrongCluster = { code: "WRONG_CLUSTER" };

describe.concurrent("expectUid", () => {
  it("lets work through to the cluster that has it, even with a full queue", async () => {
    const { kubeconfig } = local;
    const { stdout } = await local.kubectl([
      "get",
      "ns",
      "kube-system",
      "-o=jsonpath={.metadata.uid}",
    ]);
    expect(await connect({ kubeconfig }).uid()).toBe(stdout);
    const namespace = await local.namespace();
    const applier = new Applier(connect({ kubeconfig, expectUid: stdout, concurrency: 1 }));
    await applier.apply([map("a"), map("b")], { namespace });
    expect(await namesIn(namespace)).toEqual(["a", "b"]);
  });

  it("refuses reads, plans and writes on another", async () => {
    const namespace = await local.namespace();
    const cluster = connect({ kubeconfig: local.kubeconfig, expectUid: "another" });
    const applier = new Applier(cluster);
    const kind = { apiVersion: "v1", kind: "ConfigMap", namespace };
    for (const call of [
      () => applier.apply([map("a")], { namespace, set: "s" }),
      () => applier.apply([map("a"), map("b")], { namespace }),
      () => applier.plan([map("a")], { namespace, allowUnreachable: true }),
      () => applier.delete({ set: "s", namespace }),
      () => cluster.patch({ ...kind, name: "a" }, map("a"), { type: "apply" }),
      () => cluster.watch(kind)[Symbol.asyncIterator]().next(),
    ]) {
      await expect(call()).rejects.toMatchObject(wrongCluster);
    }
    expect(await namesIn(namespace)).toEqual([]);
  });

  it("asks again after a reconnection, when the address may lead elsewhere", async () => {
    const namespace = await local.namespace();
    const marker = await local.api.create(map("marker", namespace));
    const proxy = await local.proxy();
    const identifyBy = { apiVersion: "v1", kind: "ConfigMap", name: "marker", namespace };
    const cluster = connect({
      kubeconfig: proxy.kubeconfig,
      identifyBy,
      expectUid: marker.metadata.uid,
    });
    await new Applier(cluster).apply([map("a")], { namespace });
    await cluster.delete(identifyBy);
    proxy.cutConnections();
    const write = cluster.patch({ ...identifyBy, name: "b" }, map("b"), { type: "apply" });
    await expect(write).rejects.toMatchObject(wrongCluster);
    expect(await namesIn(namespace)).toEqual(["a"]);
  });

  it("reads the kubeconfig again after a refusal", async () => {
    const [right, wrong] = [await local.namespace(), await local.namespace()];
    const marker = await local.api.create(map("marker", right));
    const kubeconfigPath = join(tempFolder(), "kubeconfig");
    const pointAt = async (namespace) => {
      writeFileSync(kubeconfigPath, local.kubeconfig);
      await local.kubectl(["config", "set-context", "--current", `--namespace=${namespace}`], {
        kubeconfigPath,
      });
    };
    const identifyBy = { apiVersion: "v1", kind: "ConfigMap", name: "marker" };
    const cluster = connect({ kubeconfigPath, identifyBy, expectUid: marker.metadata.uid });
    await pointAt(wrong);
    await expect(cluster.uid()).rejects.toMatchObject(wrongCluster);
    await pointAt(right);
    expect(await cluster.uid()).toBe(marker.metadata.uid);
  });

  it("must not be undefined, as an unset variable is", () => {
    expect(() => connect({ kubeconfig: "never read", expectUid: undefined })).toThrow(
      "any cluster would pass",
    );
  });
});
