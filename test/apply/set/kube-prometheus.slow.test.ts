import { type KubeObject, readManifests } from "kubewright";
import { expect, it } from "vitest";
import { useCluster } from "../../support/cluster.js";
import { describeWithCorpus } from "../../support/corpus.js";
import { client, scene, summary, userWith, writes } from "./support.js";

const local = useCluster();

describeWithCorpus("kube-prometheus", ({ manifests }) => {
  it("is planned, applied, edited and deleted as a set", { timeout: 300_000 }, async () => {
    const { applier, proxy, namespace } = await scene(local);
    const input = await readManifests(`${manifests}/kube-prometheus`);
    // No container runs here, so its APIService and its custom resources never become ready.
    const options = { set: "monitoring", namespace: "monitoring", waitForRollout: false };
    const changed = (result: Parameters<typeof summary>[0]) =>
      summary(result).filter((line) => !line.startsWith("unchanged"));

    const plan = await applier.plan(input, options);
    expect(plan.changes.map(({ action }) => action)).toEqual(Array(131).fill("create"));
    expect(writes(proxy)).toEqual([]);
    expect(summary(await applier.apply(input, options))).toEqual(summary(plan));
    expect(await applier.plan(input, options)).toMatchObject({ hasChanges: false, unchecked: [] });

    const reader = client(await userWith(local, { namespace, verbs: ["get"], clusterWide: true }));
    const estimate = await reader.applier.plan(input, { ...options, compare: "local" });
    expect(estimate.changes.flatMap((change) => ("fields" in change ? change.fields : []))).toEqual(
      [],
    );
    expect(estimate.hasChanges).toBe(false);

    const is = (object: KubeObject, kind: string) =>
      object.kind === kind && object.metadata.name === "grafana";
    const edited = input
      .filter((object) => !is(object, "ServiceMonitor"))
      .map((object) =>
        is(object, "Deployment")
          ? { ...object, spec: { ...(object.spec as object), replicas: 2 } }
          : object,
      );
    const second = await applier.plan(edited, options);
    const expected = [
      {
        action: "update",
        ref: { kind: "Deployment" },
        fields: [{ path: "spec.replicas", before: 1, after: 2 }],
      },
      { action: "delete", ref: { kind: "ServiceMonitor" } },
    ];
    expect(second.changes.filter(({ action }) => action !== "unchanged")).toMatchObject(expected);
    expect(changed(await applier.apply(edited, options))).toEqual([
      "update grafana",
      "delete grafana",
    ]);

    const { changes } = await applier.delete({ set: "monitoring", namespace: "monitoring" });
    expect(changes).toHaveLength(130);
    const left = await Promise.all(changes.map(({ ref }) => local.api.get(ref)));
    expect(left.map(Boolean)).toEqual(changes.map(({ action }) => action === "skip"));
    expect(new Set(left.flatMap((object) => object?.kind ?? []))).toEqual(
      new Set(["CustomResourceDefinition", "Namespace"]),
    );
    expect(await applier.getSet(options)).toBeUndefined();
  });
});
