import { describe, expect, it, vi } from "vitest";
import { type ClusterEvent, connect } from "kubewright";
import { Stack, type StackPlan } from "kubewright/stack";
import { useCluster } from "../support/cluster.js";
import { describeWithCorpus } from "../support/corpus.js";
import {
  changed,
  chartFrom,
  configMap,
  crd,
  deployment,
  namespaceOf,
  stackFailureOf,
  statuses,
  useStacks,
  widget,
} from "./support.js";

const local = useCluster();
const setUp = useStacks(local);

function needsIn({ parts }: StackPlan, key: "needs" | "brokenNeeds" = "needs") {
  return parts.flatMap((part) =>
    part[key].map((need) => `${part.name} > ${need.part} (${need.cause})`),
  );
}

/** The changes that the stack's parts make from now on, in the order of their events. */
function follow(
  cluster: { on(listener: (event: ClusterEvent) => void): unknown },
  ...parts: string[]
) {
  const seen: string[] = [];
  cluster.on((event) => {
    const part = event.source?.part;
    if (event.type === "change" && part && parts.includes(part))
      seen.push(...changed({ changes: [{ ...event.change, part }] }));
  });
  return seen;
}

describe.concurrent("the order of parts", () => {
  it("follows CRDs and Namespaces across kinds of part, in a plan with or without the cluster, and in reverse", async () => {
    const { cluster, namespace, stack } = await setUp();
    const [group, home] = [`${namespace}.example.com`, `${namespace}-home`];
    const parts = {
      things: { manifests: widget(group, "w"), namespace: home },
      operator: {
        helm: { chart: chartFrom([crd(group), configMap("operator")]), namespace: home },
      },
      spaces: { helm: { chart: chartFrom([namespaceOf(home)]), namespace } },
    };
    const nowhere = connect({ kubeconfigPath: "/no/such/kubeconfig" });
    const offline = await stack(parts, nowhere).plan({ allowUnreachable: true });
    for (const plan of [offline, await stack(parts).plan()]) {
      expect(needsIn(plan)).toEqual([
        "operator > spaces (namespace)",
        "things > operator (crd)",
        "things > spaces (namespace)",
      ]);
      expect(plan.warnings).toEqual([]);
      expect(plan.unchecked.filter(({ cause }) => cause === "unknown-kind")).toEqual([]);
    }
    await stack(parts).apply({ plan: offline });

    const seen = follow(cluster, ...Object.keys(parts));
    const allowDelete = ["CustomResourceDefinition"] as const;
    const plan = await stack({}).planDestroy({ allowDelete });
    await stack({}).destroy({ allowDelete, plan });
    expect(seen).toEqual(changed(plan));
    expect(seen).toEqual([
      "things: delete Widget w",
      "operator: delete ConfigMap operator",
      `operator: delete CustomResourceDefinition widgets.${group}`,
      `spaces: delete Namespace ${home}`,
    ]);
  });

  it("waits for a needed part's new revision, and for no other part", async () => {
    const { namespace, stack, set, live } = await setUp();
    const db = (image: string) =>
      JSON.parse(JSON.stringify(deployment("db")).replace("app:1", image)) as object;
    const parts = (version: string) => ({
      db: set(db(`db:${version}`)),
      app: { ...set(configMap("app", { version })), needs: ["db"] },
      free: set(configMap("free", { version })),
    });
    await stack(parts("1")).apply();
    const release = local.kubelet.addRule((pod) =>
      pod.metadata.namespace === namespace && JSON.stringify(pod).includes("db:2")
        ? "unready"
        : undefined,
    );
    const error = await stackFailureOf(
      stack({ ...parts("2"), db: { ...parts("2").db, timeoutMs: 3000 } }).apply(),
    );
    expect(statuses(error)).toEqual({ db: "failed", app: "skipped", free: "applied" });
    expect((await live("app"))?.data).toEqual({ version: "1" });
    expect(changed(await stack(parts("2")).apply({ waitForRollout: false }))).toEqual([
      "app: update ConfigMap app",
    ]);
    release();
  });

  it("keeps an operator until its resources have gone, when both are dropped", async () => {
    const { namespace, stack, set, live } = await setUp();
    const group = `${namespace}.example.com`;
    const held = widget(group, "w", { finalizers: ["example.com/hold"] });
    await stack({
      controller: set(crd(group), configMap("controller")),
      app: set(configMap("app"), held),
    }).apply();
    const applying = stack({ app: set(configMap("app")) }).apply();
    const read = () => live("w", "Widget", `${group}/v1`);
    await vi.waitUntil(async () => (await read())?.metadata.deletionTimestamp, { timeout: 30_000 });
    expect(await live("controller")).toBeDefined();
    await local.api.patch(
      { apiVersion: held.apiVersion, kind: "Widget", name: "w", namespace },
      { metadata: { finalizers: null } },
    );
    expect(changed(await applying)).toEqual([
      "app: delete Widget w",
      "controller: delete ConfigMap controller",
      `controller: skip CustomResourceDefinition widgets.${group}`,
    ]);
  });

  it("breaks a cycle of CRDs, going up and coming down", async () => {
    const { cluster, namespace, stack, set, release } = await setUp();
    const [left, right] = [`left.${namespace}.example.com`, `right.${namespace}.example.com`];
    const whole = stack({
      left: set(crd(left), widget(right, "l"), configMap("left")),
      right: release(crd(right), widget(left, "r"), configMap("right")),
    });
    const plan = await whole.plan();
    expect([needsIn(plan), needsIn(plan, "brokenNeeds")]).toEqual([
      ["left > right (crd)"],
      ["right > left (crd)"],
    ]);
    expect(changed(await whole.apply({ plan }))).toEqual(changed(plan));
    expect((await whole.plan()).hasChanges).toBe(false);

    const seen = follow(cluster, "left", "right");
    const allowDelete = ["CustomResourceDefinition"] as const;
    await whole.destroy({ allowDelete, plan: await whole.planDestroy({ allowDelete }) });
    expect(seen.slice(0, 2).map((line) => line.split(" ")[2])).toEqual(["Widget", "Widget"]);
    expect(seen.filter((line) => line.includes("delete"))).toHaveLength(6);
  });

  it("plans the prune of a Namespace that another part's prune empties", async () => {
    const { namespace, stack, set, release } = await setUp();
    const home = `${namespace}-home`;
    const guest = { ...configMap("guest"), metadata: { name: "guest", namespace: home } };
    await stack({
      host: release(configMap("a"), namespaceOf(home)),
      app: set(configMap("b"), guest),
    }).apply();
    const less = stack({ host: release(configMap("a")), app: set(configMap("b")) });
    const plan = await less.plan();
    expect(changed(plan)).toEqual([
      `host: delete Namespace ${home}`,
      "app: delete ConfigMap guest",
    ]);
    expect(changed(await less.apply({ plan }))).toEqual(changed(plan));
  });

  it("destroys a Namespace last if it holds a part that its own part needs", async () => {
    const { namespace, stack, set, release } = await setUp();
    const home = `${namespace}-home`;
    const platform = stack({
      base: { manifests: configMap("base"), namespace: home },
      host: { ...release(namespaceOf(home)), needs: ["base"] },
      other: set(configMap("other")),
    });
    await platform.apply();
    const allowed = { allowDelete: ["Namespace"] } as const;
    const plan = await platform.planDestroy(allowed);
    const planned = plan.changes.find(({ ref }) => ref.name === home);
    expect(planned).toMatchObject({ action: "delete", part: "host" });
    expect(planned?.contents?.objects.map(({ name }) => name)).not.toContain("base");
    expect(changed(await platform.destroy({ ...allowed, plan }))).toEqual(changed(plan));
    expect(await local.api.get(namespaceOf(home))).toBeUndefined();
  });

  it("keeps its record in a Namespace that a part brings", async () => {
    const { cluster, namespace, set } = await setUp();
    const home = `${namespace}-home`;
    const stack = new Stack(cluster, {
      name: "own",
      namespace: home,
      parts: { base: set(namespaceOf(home)) },
    });
    expect(changed(await stack.apply())).toEqual([`base: create Namespace ${home}`]);
    expect((await stack.apply()).hasChanges).toBe(false);
    expect(changed(await stack.destroy({ allowDelete: ["Namespace"] }))).toEqual([
      `base: skip Namespace ${home}`,
    ]);
  });
});

describeWithCorpus("Cilium", (corpus) => {
  it("comes before pods and goes last, although it needs a CRD of theirs", async () => {
    const { cluster, namespace, stack, set } = await setUp();
    const monitors = crd("monitoring.coreos.com");
    monitors.metadata.name = "servicemonitors.monitoring.coreos.com";
    monitors.spec.names = { kind: "ServiceMonitor", plural: "servicemonitors" };
    const values = { prometheus: { enabled: true, serviceMonitor: { enabled: true } } };
    const whole = stack({
      metrics: set(monitors, deployment("prometheus")),
      network: { cilium: { chart: `${corpus.charts}/cilium-1.20.0.tgz`, values } },
      plain: set(configMap(namespace)),
    });
    const plan = await whole.plan();
    expect(needsIn(plan)).toEqual(["metrics > network (network)"]);
    expect(needsIn(plan, "brokenNeeds")).toContain("network > metrics (crd)");
    await whole.apply({ plan, minReadyMs: 0 });
    expect((await whole.plan()).hasChanges).toBe(false);

    const seen = follow(cluster, "metrics", "network", "plain");
    await whole.destroy({ allowDelete: ["CustomResourceDefinition"] });
    const at = (text: string) => seen.findIndex((line) => line.includes(text));
    const steps = [
      "delete ServiceMonitor",
      "delete Deployment prometheus",
      "delete CustomResourceDefinition",
      "delete DaemonSet",
    ].map(at);
    expect(steps).toEqual(steps.filter((index) => index >= 0).sort((x, y) => x - y));
    expect(at("plain:")).toBeLessThan(at("delete DaemonSet"));
  });
});
