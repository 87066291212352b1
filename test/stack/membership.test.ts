import { readFileSync } from "node:fs";
import { describe, expect, it, onTestFinished } from "vitest";
import { Applier, connect } from "kubewright";
import { Helm } from "kubewright/helm";
import { Stack } from "kubewright/stack";
import { statusReply } from "../../tools/local-cluster/faults.js";
import { useSharedCluster } from "../support/cluster.js";
import { tempFolder } from "../support/temp.js";
import {
  changed,
  chartFrom,
  chartOf,
  configMap,
  failureOf,
  REFUSED,
  stackFailureOf,
  statuses,
  useStacks,
} from "./support.js";

const local = useSharedCluster();
const setUp = useStacks(local);
const [a, b, c, x] = [configMap("a"), configMap("b"), configMap("c"), configMap("x", { k: "v" })];

describe.concurrent("a stack", () => {
  it("plans, applies and destroys ordinary sets and releases", async () => {
    const { cluster, namespace, stack, set, release, live } = await setUp();
    const files = tempFolder({ "c.json": JSON.stringify(c) });
    const whole = stack({
      one: set(a),
      two: { ...release(b), needs: ["three"] },
      three: { files, namespace },
    });
    const created = [
      "one: create ConfigMap a",
      "three: create ConfigMap c",
      "two: create ConfigMap b",
    ];
    const plan = await whole.plan();
    expect(changed(plan)).toEqual(created);
    expect(await live("a")).toBeUndefined();

    const sources = new Set<string>();
    const stop = cluster.on("change", ({ source }) => {
      if (source?.namespace === namespace) sources.add(`${source.part} ${source.type}`);
    });
    const result = await whole.apply({ plan: JSON.parse(JSON.stringify(plan)) as typeof plan });
    stop();
    expect(changed(result)).toEqual(created);
    expect([...sources].sort()).toEqual(["one set", "three set", "two release"]);
    expect(
      (await new Applier(cluster).getSet({ set: `${namespace}.one`, namespace }))?.members,
    ).toHaveLength(1);
    expect((await local.helm(["get", "manifest", "two", "-n", namespace])).stdout).toContain('"b"');
    expect(await whole.plan()).toMatchObject({ hasChanges: false, warnings: [] });
    expect(await whole.apply()).toMatchObject({ hasChanges: false, warnings: [] });

    const bare = new Stack(cluster, { name: namespace });
    const teardown = await bare.planDestroy();
    const deleted = created.map((line) => line.replace("create", "delete"));
    expect(changed(teardown).sort()).toEqual(deleted);
    expect(changed(await bare.destroy({ plan: teardown }))).toEqual(changed(teardown));
    expect(await local.api.list(`/api/v1/namespaces/${namespace}/configmaps`)).toEqual([]);
    expect(await bare.destroy()).toMatchObject({
      hasChanges: false,
      warnings: [expect.stringContaining("no stack")],
    });
  });

  it("says how every part ended, prunes nothing after a failure, and converges", async () => {
    const { stack, set, release, live } = await setUp();
    await stack({
      free: set(a, configMap("old")),
      chart: release(c, configMap("older")),
      gone: set(x),
    }).apply();
    const parts = { free: set(a), chart: release(c), next: { ...set(b), needs: ["base"] } };
    const error = await stackFailureOf(stack({ ...parts, base: set(REFUSED) }).apply());
    expect(error.code).toBe("STACK_FAILED");
    expect(statuses(error)).toEqual({
      free: "applied",
      chart: "applied",
      base: "failed",
      next: "skipped",
      gone: "skipped",
    });
    expect(error.parts.find(({ name }) => name === "base")?.error).toMatchObject({
      code: "INVALID_OBJECT",
    });
    expect(error.message).toContain("next was skipped, since base failed.");
    expect(await live("b")).toBeUndefined();
    for (const name of ["old", "older", "x"]) expect(await live(name)).toBeDefined();

    const mended = stack({ ...parts, base: set(configMap("good")) });
    const plan = await mended.plan();
    expect(changed(await mended.apply())).toEqual(changed(plan));
    for (const name of ["old", "older", "x"]) expect(await live(name)).toBeUndefined();
    expect((await mended.plan()).hasChanges).toBe(false);
  });

  it("writes nothing if any part's input is at fault", async () => {
    const { namespace, stack, set, release, live } = await setUp();
    const broken = { ...release(configMap("{{ fail `no` }}")), needs: ["one"] };
    expect((await failureOf(stack({ one: set(a), broken }).apply())).code).toBe("RENDER_FAILED");
    expect(await live("a")).toBeUndefined();
    expect(
      await local.api.get(
        `/api/v1/namespaces/kube-system/configmaps/kubewright-stack-${namespace}`,
      ),
    ).toBeUndefined();
  });

  it("removes a part that the program has dropped, unless only leaves it out", async () => {
    const { stack, set, release, live } = await setUp();
    await stack({ one: set(a), two: release(b), three: set(c) }).apply();
    const less = stack({ one: set(a) });
    expect(changed(await less.apply({ only: ["one"] }))).toEqual([]);
    expect(changed(await less.apply({ only: ["three"] }))).toEqual(["three: delete ConfigMap c"]);
    const plan = await less.plan();
    expect(changed(plan)).toEqual(["two: delete ConfigMap b"]);
    expect(statuses(await less.apply({ plan }))).toEqual({ one: "applied", two: "removed" });
    expect(await live("b")).toBeUndefined();
    expect((await less.plan()).parts).toHaveLength(1);
  });

  it("deletes nothing under only while a part that is left out cannot be rendered", async () => {
    const { namespace, stack, set, live } = await setUp();
    await stack({ one: set(a, x) }).apply();
    const needy = `{{ if not (lookup "v1" "Secret" "${namespace}" "late") }}{{ fail "too early" }}{{ end }}`;
    const app = {
      helm: { chart: chartOf({ "x.yaml": x, "check.yaml": needy }), namespace },
      needs: ["one"],
    };
    const error = await failureOf(stack({ one: set(a), app }).apply({ only: ["one"] }));
    expect(error.message).toContain("may be moving to the part app");
    expect(await live("x")).toBeDefined();
  });

  it("lets one of two runs go first, and the other build on it", async () => {
    const { stack, set, release } = await setUp();
    const whole = stack({ one: set(a), two: release(b) });
    const results = await Promise.all([whole.apply(), whole.apply()]);
    expect(results.map((result) => changed(result).length).sort()).toEqual([0, 2]);
  });

  it("restores what was deleted behind its back", async () => {
    const { namespace, stack, set, release } = await setUp();
    const whole = stack({ one: set(a), two: release(b) });
    await whole.apply();
    await local.kubectl(["delete", "configmap", "a", "b", "-n", namespace]);
    const restored = ["one: create ConfigMap a", "two: create ConfigMap b"];
    expect(changed(await whole.plan())).toEqual(restored);
    expect(changed(await whole.apply())).toEqual(restored);
  });

  it("reads a release's objects only once the parts that it needs have ended", async (context) => {
    const { namespace, stack, set, release } = await setUp();
    const parts = { one: set(a), two: { ...release(b), needs: ["one"] } };
    await stack(parts).apply();
    const proxy = await local.proxy();
    proxy.setRule(async ({ path, isWrite }) => {
      if (isWrite && path.endsWith("/configmaps/a")) {
        await local.api.delete({ apiVersion: "v1", kind: "ConfigMap", name: "b", namespace });
      }
      return undefined;
    });
    const cluster = connect({ kubeconfig: proxy.kubeconfig });
    context.onTestFinished(() => cluster.close());
    expect(changed(await stack(parts, cluster).apply())).toEqual(["two: create ConfigMap b"]);
  });

  it("keeps to its plan although a chart generates values", async () => {
    const { stack, release } = await setUp();
    const secret = {
      apiVersion: "v1",
      kind: "Secret",
      metadata: { name: "s" },
      stringData: { k: "{{ randAlphaNum 20 }}" },
    };
    const whole = stack({ db: release(secret) });
    expect(changed(await whole.apply({ plan: await whole.plan() }))).toEqual([
      "db: create Secret s",
    ]);
    expect((await whole.plan()).hasChanges).toBe(false);
  });

  it("writes nothing but locks on a repeat, and fetches a release's record once", async () => {
    const { stack, set, release } = await setUp();
    const parts = { one: set(a), two: release(b, c) };
    await stack({ one: set(a, x), two: release(b, c, configMap("y")) }).apply();
    await stack(parts).apply();
    const proxy = await local.proxy();
    const cluster = connect({ kubeconfig: proxy.kubeconfig });
    await stack(parts, cluster)
      .apply()
      .finally(() => cluster.close());
    const written = proxy.requests.filter(({ isWrite }) => isWrite).map(({ path }) => path);
    const wholeRecords = proxy.requests.filter(
      ({ path, headers }) => path.includes("/secrets") && !headers.accept?.includes("Partial"),
    );
    expect(wholeRecords).toHaveLength(1);
    // A set applies its objects unchanged, which the server does not store.
    expect(written.filter((path) => !/kubewright-(set|stack)-|configmaps\/a$/.test(path))).toEqual(
      [],
    );
  });
});

describe.concurrent.each([
  ["set", "set"],
  ["set", "release"],
  ["release", "set"],
  ["release", "release"],
] as const)("an object that moves from a %s to a %s", (from, to) => {
  async function moving() {
    const made = await setUp();
    await made.stack({ from: made[from](a, x), to: made[to](b) }).apply();
    const parts = { from: made[from](a), to: made[to](b, configMap("x", { other: "v" })) };
    return { ...made, parts, uid: await made.uidOf("x") };
  }

  it("is handed over", async () => {
    const { stack, parts, uid, live } = await moving();
    const plan = await stack(parts).plan();
    expect(changed(plan)).toEqual(["to: update ConfigMap x"]);
    expect(changed(await stack(parts).apply({ plan }))).toEqual(changed(plan));
    const moved = await live("x");
    expect([moved?.metadata.uid, moved?.data]).toEqual([uid, { other: "v" }]);
    expect((await stack(parts).plan()).hasChanges).toBe(false);
    expect(changed(await stack({ to: parts.to }).apply())).toEqual(["from: delete ConfigMap a"]);
    expect(changed(await stack({}).destroy())).toContain("to: delete ConfigMap x");
  });

  it.each(["from", "to"])("outlasts a call for only the part %s", async (only) => {
    const { stack, parts, uid, uidOf } = await moving();
    await stack(parts).apply({ only: [only] });
    expect(await uidOf("x")).toBe(uid);
    await stack(parts).apply();
    expect(await uidOf("x")).toBe(uid);
  });

  it("is not lost to a part that fails, or that undoes its failure", async () => {
    const made = await moving();
    const failing = made[to](b, x, REFUSED);
    const undoing =
      "helm" in failing ? { helm: { ...failing.helm, rollbackOnFailure: true } } : failing;
    await stackFailureOf(made.stack({ ...made.parts, to: undoing }).apply());
    await made.stack(made.parts).apply();
    expect(await made.uidOf("x")).toBe(made.uid);
  });

  it("is still pruned if the move is called off half-way", async () => {
    const made = await moving();
    await made.stack(made.parts).apply({ only: ["from"] });
    expect(changed(await made.stack({ ...made.parts, to: made[to](b) }).apply())).toEqual([
      "from: delete ConfigMap x",
    ]);
  });
});

describe.concurrent("a part", () => {
  it("hands over all that it holds when it is renamed", async () => {
    const { cluster, namespace, stack, set, uidOf } = await setUp();
    await stack({ old: set(x) }).apply();
    const uid = await uidOf("x");
    const renamed = stack({ new: set(x) });
    expect((await failureOf(renamed.apply({ only: ["old"] }))).message).toContain(
      "Add new to only",
    );
    expect(changed(await renamed.apply())).toEqual(["new: update ConfigMap x"]);
    expect(await uidOf("x")).toBe(uid);
    expect((await new Applier(cluster).listSets({ namespace })).map(({ name }) => name)).toEqual([
      `${namespace}.new`,
    ]);
  });

  it("runs no delete hook when it becomes a set", async () => {
    const { stack, set, release, uidOf, live } = await setUp();
    await stack({
      app: release(x, configMap("wipe", {}, { "helm.sh/hook": "pre-delete" })),
    }).apply();
    const uid = await uidOf("x");
    expect(changed(await stack({ app: set(x) }).apply())).toEqual(["app: update ConfigMap x"]);
    expect([await uidOf("x"), await live("wipe")]).toEqual([uid, undefined]);
  });

  it("passes on a borrowed object as borrowed, and never to a release", async () => {
    const { namespace, stack, set, release, live } = await setUp();
    await local.api.create({ ...x, metadata: { name: "x", namespace } });
    await stack({ one: set(x) }).apply();
    await stack({ two: set(x) }).apply();
    expect((await failureOf(stack({ three: release(x) }).plan())).code).toBe("OWNED_BY_OTHER");
    await stack({}).destroy();
    expect(await live("x")).toBeDefined();
  });

  it("takes nothing from a set outside the stack", async () => {
    const { cluster, namespace, stack, set } = await setUp();
    await new Applier(cluster).apply(x, { set: "other", namespace });
    expect((await failureOf(stack({ one: set(x) }).plan())).code).toBe("OWNED_BY_OTHER");
  });

  it("keeps its release under a new name only by stating it", async () => {
    const { stack, release } = await setUp();
    const { helm } = release(configMap("{{ .Release.Name }}"));
    await stack({ db: { helm } }).apply();
    const error = await failureOf(stack({ store: { helm } }).apply());
    expect([error.code, error.message]).toEqual([
      "UNSAFE_CHANGE",
      expect.stringContaining('name: "db"'),
    ]);
    expect((await stack({ store: { helm: { ...helm, name: "db" } } }).apply()).hasChanges).toBe(
      false,
    );
    expect(changed(await stack({}).destroy())).toEqual(["store: delete ConfigMap db"]);
  });

  it("joins in place", async () => {
    const { cluster, namespace, stack, set } = await setUp();
    const helm = { chart: chartFrom([b]), namespace };
    await new Applier(cluster).apply(a, { set: "mine", namespace });
    await new Helm(cluster).install({ ...helm, name: "db" });
    const whole = stack({ one: { ...set(a), set: "mine" }, db: { helm } });
    expect((await whole.apply()).hasChanges).toBe(false);
    expect(changed(await whole.destroy())).toHaveLength(2);
  });

  it("does not join through a call that never reached it", async () => {
    const { cluster, namespace, stack, set, live } = await setUp();
    const helm = { chart: chartFrom([b]), namespace };
    await new Helm(cluster).install({ ...helm, name: "db" });
    await stackFailureOf(stack({ one: set(REFUSED), db: { helm, needs: ["one"] } }).apply());
    await stack({}).destroy();
    expect(await live("b")).toBeDefined();
  });

  it("moves to another stack only with adopt, and is then not removed by the first", async () => {
    const { cluster, namespace, stack, set, release, live } = await setUp();
    const db = release(b);
    await stack({ one: set(a), db }).apply();
    const second = new Stack(cluster, { name: "second", namespace, parts: { db } });
    expect((await failureOf(second.apply())).code).toBe("OWNED_BY_OTHER");
    await second.apply({ adopt: true });
    expect((await stack({ one: set(a) }).apply()).warnings).toEqual([
      expect.stringContaining("second has it too"),
    ]);
    expect(await live("b")).toBeDefined();
    expect(changed(await second.destroy())).toEqual(["db: delete ConfigMap b"]);
  });
});

describe("a run that is killed", () => {
  it("is finished by the next, wherever it died", async () => {
    const proxy = await local.proxy();
    const [y, z] = [configMap("y"), configMap("z")];
    for (let lasts = 1, hasEnded = false; !hasEnded; lasts += 3) {
      const { namespace, stack, set, release, uidOf } = await setUp();
      await stack({ one: set(a, x), two: release(b, y), gone: set(c, z) }).apply();
      const uids = () => Promise.all(["x", "y", "z"].map(uidOf));
      const before = await uids();
      const parts = { one: set(y), two: release(x, z) };

      let writes = 0;
      const refusal = statusReply(403, "Forbidden", "The run is dead.");
      proxy.setRule(({ isWrite }) => (isWrite && ++writes > lasts ? refusal : undefined));
      const cluster = connect({ kubeconfig: proxy.kubeconfig });
      hasEnded = await stack(parts, cluster)
        .apply()
        .then(
          () => true,
          () => false,
        );
      await cluster.close();
      await expireLocks(namespace);

      await stack(parts).apply();
      expect(await uids()).toEqual(before);
      const left = await local.api.list(`/api/v1/namespaces/${namespace}/configmaps`);
      expect(left.map(({ metadata }) => metadata.name)).toEqual([
        `kubewright-set-${namespace}.one`,
        "x",
        "y",
        "z",
      ]);
    }
  }, 240_000);

  it("leaves an object that it was taking from a release to be taken by the next", async () => {
    const { stack, set, release } = await setUp();
    await stack({ two: release(b, x) }).apply();
    const parts = { one: set(x), two: release(b) };
    // The fields change hands in one write, and the marks in the next.
    const proxy = await local.proxy();
    const refusal = statusReply(403, "Forbidden", "The run is dead.");
    proxy.setRule(({ isWrite, path, query }) =>
      isWrite && path.endsWith("/x") && query.get("fieldManager") === "kubewright"
        ? refusal
        : undefined,
    );
    const cluster = connect({ kubeconfig: proxy.kubeconfig });
    await stackFailureOf(stack(parts, cluster).apply()).finally(() => cluster.close());
    expect((await stack(parts).apply()).changes).toContainEqual(
      expect.objectContaining({ ownership: "adopted" }),
    );
    expect(changed(await stack({}).destroy())).toContain("one: delete ConfigMap x");
  });

  it.each(["set", "release"] as const)(
    "leaves nothing behind that a failed release was taking from a %s",
    async (type) => {
      const tools = await setUp();
      const { stack, release, live } = tools;
      const giver = (...objects: object[]) => ({ ...tools[type](...objects), needs: ["one"] });
      await stack({ one: release(a), two: giver(b, x) }).apply();
      await stackFailureOf(stack({ one: release(a, x, REFUSED), two: giver(b) }).apply());
      const plan = await stack({}).planDestroy();
      expect(changed(plan)).toContain("one: delete ConfigMap x");
      await stack({}).destroy({ plan });
      expect(await live("x")).toBeUndefined();
    },
  );

  /** Saves the wait for the locks that the run has left. */
  async function expireLocks(namespace: string) {
    const renewed = "kubewright.dev/lock-renewed";
    const places = [
      `${namespace}/configmaps`,
      `${namespace}/secrets`,
      `kube-system/configmaps?fieldSelector=metadata.name=kubewright-stack-${namespace}`,
    ];
    for (const place of places) {
      for (const { metadata } of await local.api.list(`/api/v1/namespaces/${place}`)) {
        if (!metadata.annotations?.[renewed]) continue;
        const patch = { metadata: { annotations: { [renewed]: "2000-01-01T00:00:00Z" } } };
        await local.api.patch(`/api/v1/namespaces/${place.split("?")[0]}/${metadata.name}`, patch);
      }
    }
  }
});

describe("the record", () => {
  it("is not followed to another context's namespace", async () => {
    const { namespace, stack, live } = await setUp();
    const on = (context: string) => {
      const cluster = connect({ kubeconfig: local.kubeconfigWith({ namespace: context }) });
      onTestFinished(() => cluster.close());
      return cluster;
    };
    const parts = { one: { manifests: a }, db: { helm: { chart: chartFrom([b]) } } };
    await stack(parts, on(namespace)).apply();
    const elsewhere = on(await local.namespace());
    expect((await failureOf(stack(parts, elsewhere).apply())).message).toContain(
      `namespace: "${namespace}"`,
    );
    expect((await failureOf(stack({ one: parts.one }, elsewhere).apply())).message).toContain(
      `namespace: "${namespace}"`,
    );
    expect([await live("a"), await live("b")]).not.toContain(undefined);
  });

  it("is read in format 1, and in no later one", async () => {
    const { cluster, namespace } = await setUp();
    const fixture = JSON.parse(
      readFileSync(new URL("fixtures/record-1.json", import.meta.url), "utf8"),
    ) as typeof a;
    const record = await local.api.create({
      ...fixture,
      metadata: { ...fixture.metadata, namespace },
    });
    onTestFinished(async () => void (await local.api.delete(record)));
    const stack = new Stack(cluster, { name: "platform", namespace });
    expect((await stack.planDestroy()).parts.map(({ name }) => name)).toEqual([
      "issuers",
      "certs",
      "network",
    ]);
    await local.api.patch(record, { data: { formatVersion: "2" } });
    expect((await failureOf(stack.destroy())).code).toBe("UNREADABLE_RECORD");
  });
});
