import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import type { Change } from "kubewright";
import { describe, expect, it } from "vitest";
import { encodeInventory } from "../../../src/apply/set/inventory.js";
import type { RawObject } from "../../../tools/local-cluster/raw-client.js";
import { useSharedCluster } from "../../support/cluster.js";
import {
  annotationsOf,
  client,
  configMap,
  configMaps,
  crd,
  isInventoryWrite,
  KEEP,
  namespaceObject,
  recorded,
  scene,
  summary,
  userWith,
  widget,
  writes,
} from "./support.js";

const local = useSharedCluster();

const HELM_MARKS = { "meta.helm.sh/release-name": "db", "meta.helm.sh/release-namespace": "data" };

describe.concurrent("a set", () => {
  it("records each member, and does not list its inventory among the changes", async () => {
    const { applier, options, namespace, get } = await scene(local);
    const role = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: namespace },
    };
    const result = await applier.apply([configMap("a"), role], options);
    expect(summary(result)).toEqual(["create a", `create ${namespace}`]);
    const a = await get("a");
    expect(annotationsOf(a)).toEqual({ "kubewright.dev/set": `${namespace}/app` });
    const inventory = {
      name: "app",
      namespace,
      members: [
        { group: "", kind: "ConfigMap", namespace, name: "a", uid: a?.metadata.uid },
        {
          group: "rbac.authorization.k8s.io",
          kind: "ClusterRole",
          name: namespace,
          uid: (await local.api.get(role))?.metadata.uid,
        },
      ],
    };
    expect(await applier.getSet(options)).toEqual(inventory);
    expect(await applier.listSets({ namespace })).toEqual([inventory]);
    expect(await applier.getSet({ set: "other", namespace })).toBeUndefined();
    expect(annotationsOf(await get("kubewright-set-app"))).toEqual({});
  });

  it("lives in setNamespace, else namespace, else the context's", async () => {
    const [context, given, home] = await Promise.all([
      local.namespace(),
      local.namespace(),
      local.namespace(),
    ]);
    const { applier } = client(local.kubeconfigWith({ namespace: context }));
    await applier.apply(configMap("a"), { set: "homes" });
    await applier.apply(configMap("b"), { set: "homes", namespace: given });
    await applier.apply(configMap("c"), { set: "homes", namespace: given, setNamespace: home });
    const path = "/api/v1/configmaps?fieldSelector=metadata.name=kubewright-set-homes";
    const homes = (await local.api.list(path)).map(({ metadata }) => metadata.namespace);
    expect(homes.sort()).toEqual([context, given, home].sort());
    expect((await applier.getSet({ set: "homes" }))?.members).toMatchObject([
      { namespace: context, name: "a" },
    ]);
    await expect(applier.apply(configMap("c"), { set: "homes", namespace: given })).rejects.toThrow(
      `belongs to the set ${home}/homes`,
    );
  });

  it("creates its own namespace first, and then records before any other write", async () => {
    const { applier, proxy } = await scene(local);
    const options = { set: "app", namespace: "fresh" };
    await expect(applier.apply(configMap("a"), options)).rejects.toThrow(/Add that Namespace/);
    proxy.requests.length = 0;
    const result = await applier.apply([configMap("a"), namespaceObject("fresh")], options);
    expect(summary(result)).toEqual(["create a", "create fresh"]);
    expect(writes(proxy).slice(0, 2)).toEqual([
      "PATCH /api/v1/namespaces/fresh",
      "POST /api/v1/namespaces/fresh/configmaps",
    ]);
    expect(await recorded(applier, options)).toEqual(["a", "fresh"]);
  });

  it("keeps old and new members on record when an apply fails, and prunes both later", async () => {
    const { applier, options, names } = await scene(local);
    await applier.apply(configMap("old"), options);
    const broken = [configMap("new"), configMap("bad", {}, { "no spaces": "" })];
    await expect(applier.apply(broken, options)).rejects.toMatchObject({ code: "INVALID_OBJECT" });
    expect(await names()).toEqual(["new", "old"]);
    expect(await recorded(applier, options)).toEqual(["bad", "new", "old"]);
    expect(summary(await applier.apply(configMap("z"), options))).toEqual([
      "create z",
      "delete new",
      "delete old",
    ]);
    expect(await recorded(applier, options)).toEqual(["z"]);
  });

  it("remembers what it was told not to prune", async () => {
    const { applier, options } = await scene(local);
    await applier.apply(configMap("a"), options);
    const unpruned = { ...options, prune: false };
    expect(summary(await applier.plan(configMap("b"), unpruned))).toEqual(["create b"]);
    expect(summary(await applier.apply(configMap("b"), unpruned))).toEqual(["create b"]);
    expect(summary(await applier.apply(configMap("b"), options))).toEqual([
      "unchanged b",
      "delete a",
    ]);
  });

  it("prunes once a cluster-scoped object that was recorded before its kind was known", async () => {
    const { applier, options } = await scene(local);
    const input = [widget("late.test", "w")];
    await expect(applier.apply(input, { ...options, kindGraceMs: 0 })).rejects.toMatchObject({
      code: "UNKNOWN_KIND",
    });
    await applier.apply(crd("late.test", { scope: "Cluster" }));
    await applier.apply(input, { ...options, prune: false });
    expect(summary(await applier.apply(configMap("a"), options))).toEqual(["create a", "delete w"]);
    expect(await recorded(applier, options)).toEqual(["a"]);
  });

  it("refuses bad input before any write", async () => {
    const { applier, options, namespace, proxy } = await scene(local);
    for (const empty of [[], "", "---\n# nothing\n"]) {
      await expect(applier.apply(empty, options)).rejects.toThrow(/input is empty/);
      await expect(applier.plan(empty, options)).rejects.toThrow(/input is empty/);
    }
    await expect(applier.apply(configMap("a"), { namespace, prune: true })).rejects.toThrow(
      /needs a set/,
    );
    await expect(applier.apply(configMap("a"), { namespace, set: "My Set" })).rejects.toMatchObject(
      { code: "INVALID_OPTION" },
    );
    await expect(applier.apply(configMap("kubewright-set-app"), options)).rejects.toThrow(
      /This is the inventory/,
    );
    expect(writes(proxy)).toEqual([]);
  });

  it("takes a name of 200 characters, and not of 201", async () => {
    const { applier, namespace } = await scene(local);
    const apply = (length: number) =>
      applier.apply(configMap("a"), { namespace, set: "s".repeat(length) });
    await expect(apply(201)).rejects.toMatchObject({ code: "INVALID_OPTION" });
    expect(summary(await apply(200))).toEqual(["create a"]);
  });

  it("needs only one Role, even without list and watch", async () => {
    const { namespace, options, names } = await scene(local);
    const verbs = ["get", "create", "patch", "delete"];
    const { applier } = client(await userWith(local, { namespace, verbs }));
    const apiVersion = "rbac.authorization.k8s.io/v1";
    const binding = {
      apiVersion,
      kind: "RoleBinding",
      metadata: { name: "reader" },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "reader" },
    };
    const role = {
      apiVersion,
      kind: "Role",
      metadata: { name: "reader" },
      rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }],
    };
    const many = configMaps(...Array.from({ length: 33 }, (_, index) => `map-${index}`));
    const input = [binding, role, ...many];
    const plan = await applier.plan(input, options);
    expect(plan.unchecked).toMatchObject([
      { ref: { kind: "RoleBinding" }, cause: "pending-dependency" },
    ]);
    expect(summary(await applier.apply(input, options))).toEqual(summary(plan));
    expect((await applier.plan(input, options)).hasChanges).toBe(false);
    await applier.apply(configMap("last"), options);
    expect(await names()).toEqual(["last"]);
    expect(summary(await applier.delete(options))).toEqual(["delete last"]);
    await expect(applier.apply(configMap("a", { namespace }), { set: "app" })).rejects.toThrow(
      /choose another setNamespace/,
    );
  });
});

describe.concurrent("ownership", () => {
  it.for(["set", "Helm release"])(
    "refuses what belongs to another %s before the first write",
    async (owner) => {
      const { applier, options, namespace, proxy, get } = await scene(local);
      if (owner === "set") await applier.apply(configMap("x"), { namespace, set: "other" });
      else await local.api.apply(configMap("x", { namespace, annotations: HELM_MARKS }), "helm");
      await local.api.create(configMap("free", { namespace }));
      proxy.requests.length = 0;
      const input = configMaps("free", "x");
      const refusal = {
        code: "OWNED_BY_OTHER",
        ref: { name: "x" },
        message: expect.stringContaining(`belongs to the ${owner}`),
      };
      await expect(applier.plan(input, options)).rejects.toMatchObject(refusal);
      await expect(applier.apply(input, options)).rejects.toMatchObject(refusal);
      await expect(applier.apply(input, { namespace })).rejects.toMatchObject(refusal);
      await expect(applier.delete(input, { namespace })).rejects.toMatchObject(refusal);
      expect(writes(proxy)).toEqual([]);

      const { changes } = await applier.apply(configMap("x"), { ...options, adopt: true });
      expect(changes).toMatchObject([{ action: "update", ownership: "adopted" }]);
      expect(annotationsOf(await get("x"))).toEqual({ "kubewright.dev/set": `${namespace}/app` });
      expect(summary(await applier.delete(options))).toEqual(["delete x"]);
    },
  );

  it("leaves an object that has moved to another set", async () => {
    const { applier, options, namespace, names } = await scene(local);
    await applier.apply(configMaps("a", "x"), options);
    await applier.apply(configMap("x"), { namespace, set: "b", adopt: true, fieldManager: "b" });
    const { changes } = await applier.apply(configMap("a"), options);
    expect(changes[1]).toMatchObject({
      action: "skip",
      reason: `it belongs to the set ${namespace}/b`,
    });
    expect(await names()).toEqual(["a", "x"]);
    expect(await recorded(applier, options)).toEqual(["a"]);
  });

  it("borrows what nobody owns, says so, and releases it instead of deleting it", async () => {
    const { applier, options, namespace, get } = await scene(local);
    await local.api.create(configMap("aws-auth", { namespace }, { theirs: "1" }));
    const input = configMaps("aws-auth", "a");
    for (const drop of [
      () => applier.apply(configMap("a"), options),
      () => applier.delete(options),
    ]) {
      expect((await applier.plan(input, options)).changes[0]).toMatchObject({
        action: "update",
        ownership: "borrowed",
      });
      await applier.apply(input, options);
      expect(summary(await applier.apply(input, options))).toEqual([
        "unchanged aws-auth",
        "unchanged a",
      ]);
      expect((await drop()).changes[1]).toMatchObject({
        action: "skip",
        reason: "it existed before the set did",
      });
      const released = await get("aws-auth");
      expect(released?.data).toEqual({ theirs: "1", a: "1" });
      expect(annotationsOf(released)).toEqual({});
    }
    await applier.apply(input, options);
    await applier.apply(input, { ...options, adopt: true });
    expect(summary(await applier.delete(options))).toEqual(["delete a", "delete aws-auth"]);
  });

  it("refuses an object that another set creates just before it does", async () => {
    const { applier, options, namespace, proxy, get } = await scene(local);
    const { applier: rival } = client(local.kubeconfig);
    proxy.setRule(async ({ isWrite, path }) => {
      if (isWrite && path.endsWith("/x"))
        await rival.apply(configMap("x"), { namespace, set: "b" });
      return undefined;
    });
    await expect(applier.apply(configMap("x"), options)).rejects.toMatchObject({
      code: "OWNED_BY_OTHER",
    });
    expect(summary(await applier.delete(options))).toEqual(["skip x"]);
    expect(annotationsOf(await get("x"))).toEqual({ "kubewright.dev/set": `${namespace}/b` });
  });

  it("owns again what it once created and kept", async () => {
    const { applier, options } = await scene(local);
    await applier.apply(configMap("a", { annotations: KEEP }), options);
    expect(summary(await applier.delete(options))).toEqual(["skip a"]);
    await applier.apply(configMap("a"), options);
    expect(summary(await applier.delete(options))).toEqual(["delete a"]);
  });
});

describe("the inventory", () => {
  const fixture = JSON.parse(
    readFileSync(new URL("inventory-v1.json", import.meta.url), "utf8"),
  ) as RawObject;
  const rowsOf = (record: unknown) => {
    const { binaryData } = record as { binaryData: Record<string, string> };
    return gunzipSync(Buffer.from(binaryData["members.json.gz"]!, "base64")).toString();
  };

  it("is read and written in format 1", async () => {
    await local.api.create(namespaceObject("shop"));
    await local.api.create(fixture);
    const inventory = await client(local.kubeconfig).applier.getSet({
      set: "web",
      namespace: "shop",
    });
    expect(inventory?.members).toEqual([
      { group: "", kind: "ConfigMap", namespace: "shop", name: "unwritten" },
      { group: "", kind: "Namespace", name: "shop", uid: "0b1f6c52-7d0e-4a39-9a54-3f1c2e8d7a01" },
      {
        group: "apps",
        kind: "Deployment",
        namespace: "shop",
        name: "old",
        uid: "5e9a4d17-c3b8-4f62-8d05-b7a6e1f09c02",
        leaving: true,
      },
    ]);
    const written = encodeInventory(
      { type: "set", name: "web", namespace: "shop" },
      inventory!.members,
    );
    expect({ ...written, binaryData: rowsOf(written) }).toEqual({
      ...fixture,
      binaryData: rowsOf(fixture),
    });
  });

  it.for([
    ["of a later format", { data: { formatVersion: "2" } }, /Upgrade kubewright/],
    ["somebody's ConfigMap", { data: { a: "1" } }, /not the inventory/],
    [
      "damaged",
      { binaryData: { "members.json.gz": gzipSync("[[1]]").toString("base64") } },
      /damaged/,
    ],
  ] as const)("is left alone if it is %s", async ([, change, message]) => {
    const { applier, options, namespace, proxy } = await scene(local);
    await local.api.create({
      ...fixture,
      ...change,
      metadata: { name: "kubewright-set-app", namespace },
    });
    const refusal = { code: "UNREADABLE_RECORD", message: expect.stringMatching(message) };
    await expect(applier.apply(configMap("a"), options)).rejects.toMatchObject(refusal);
    await expect(applier.delete(options)).rejects.toMatchObject(refusal);
    expect(writes(proxy)).toEqual([]);
  });

  const ordinary = (length: number) =>
    configMaps(
      ...Array.from(
        { length },
        (_, index) => `tenant-${randomUUID().slice(0, 8)}-settings-${index}`,
      ),
    );

  it("holds 20,000 members with their UIDs", async () => {
    const { applier, options, namespace, proxy } = await scene(local);
    const input = ordinary(20_000);
    // Writing them all would take minutes, so the run ends once it has recorded them.
    const stop = new AbortController();
    proxy.setRule((request) =>
      isInventoryWrite(request) ? { after: () => void stop.abort() } : undefined,
    );
    await expect(applier.apply(input, { ...options, signal: stop.signal })).rejects.toMatchObject({
      code: "ABORTED",
    });
    const { members } = (await applier.getSet(options))!;
    expect(members).toHaveLength(20_000);
    const complete = members.map((member) => ({
      ...member,
      uid: randomUUID(),
      leaving: true as const,
    }));
    await local.api.apply(
      encodeInventory({ type: "set", name: "app", namespace }, complete) as RawObject,
    );
    expect(JSON.stringify((await applier.getSet(options))?.members)).toBe(JSON.stringify(complete));
  });

  it("refuses a larger set before the first write", async () => {
    const { applier, options, proxy } = await scene(local);
    await expect(applier.apply(ordinary(35_000), options)).rejects.toMatchObject({
      code: "LIMIT_EXCEEDED",
    });
    expect(writes(proxy)).toEqual([]);
  });
});

it("does what it planned and deletes nothing foreign, in random sequences over two sets", async () => {
  const { applier } = client(local.kubeconfig);
  const set = fc.constantFrom("red", "blue");
  const NAMES = ["a", "b", "c", "d", "e"];
  const name = fc.constantFrom(...NAMES);
  const item = fc.record({
    name,
    value: fc.constantFrom("1", "2"),
    keep: fc.constantFrom(false, false, false, true),
  });
  const items = fc.uniqueArray(item, { selector: (each) => each.name, minLength: 1, maxLength: 3 });
  const step = fc.oneof(
    {
      weight: 6,
      arbitrary: fc.record({
        type: fc.constant("apply"),
        set,
        items,
        adopt: fc.boolean(),
        prune: fc.constantFrom(true, true, true, false),
      }),
    },
    { weight: 1, arbitrary: fc.record({ type: fc.constant("delete"), set }) },
    { weight: 1, arbitrary: fc.record({ type: fc.constant("foreign"), name }) },
  );
  const seen = new Set<string>();
  const comparable = (changes: readonly Change[]) =>
    changes.map((change) => ({ ...change, before: undefined, after: undefined }));

  const property = fc.asyncProperty(
    fc.array(step, { minLength: 12, maxLength: 16 }),
    async (steps) => {
      const namespace = await local.namespace();
      const path = `/api/v1/namespaces/${namespace}/configmaps`;
      /** What should exist, who holds it, and which set may delete it. */
      const model = new Map<string, { holder?: string; maker?: string; keep?: boolean }>();
      const makeForeign = async (name: string) => {
        await local.api.delete(`${path}/${name}`);
        await local.api.create(configMap(name, { namespace }, { theirs: "1" }));
        model.set(name, {});
      };
      const dropFrom = (set: string, staying: string[]) => {
        for (const [name, state] of model) {
          if (state.holder !== set || staying.includes(name)) continue;
          if (state.maker === set && !state.keep) model.delete(name);
          else state.holder = undefined;
        }
      };
      const uids = async () => {
        const objects = (await local.api.list(path)).filter((o) => NAMES.includes(o.metadata.name));
        return new Map(objects.map(({ metadata }) => [metadata.name, metadata.uid]));
      };
      await makeForeign("d");
      await makeForeign("e");

      for (const step of steps) {
        if (step.type === "foreign") {
          await makeForeign(step.name);
          continue;
        }
        const before = await uids();
        const { set } = step;
        if (step.type === "delete") {
          await applier.delete({ set, namespace });
          dropFrom(set, []);
        } else {
          const { adopt, prune, items } = step;
          const options = { set, namespace, adopt, prune };
          const input = items.map(({ name, value, keep }) =>
            configMap(name, keep ? { annotations: KEEP } : {}, { value }),
          );
          if (!adopt && items.some(({ name }) => (model.get(name)?.holder ?? set) !== set)) {
            await expect(applier.plan(input, options)).rejects.toMatchObject({
              code: "OWNED_BY_OTHER",
            });
            await expect(applier.apply(input, options)).rejects.toMatchObject({
              code: "OWNED_BY_OTHER",
            });
            seen.add("refusal");
          } else {
            const plan = await applier.plan(input, options);
            const { changes } = await applier.apply(input, options);
            expect(comparable(changes)).toEqual(comparable(plan.changes));
            for (const change of changes)
              seen.add(("ownership" in change && change.ownership) || change.action);
            for (const { name, keep } of items) {
              const known = model.get(name);
              const owns = !known || adopt || known.maker === set;
              model.set(name, { holder: set, maker: owns ? set : undefined, keep });
            }
            if (prune)
              dropFrom(
                set,
                items.map(({ name }) => name),
              );
          }
        }
        const after = await uids();
        expect([...after.keys()]).toEqual([...model.keys()].sort());
        for (const [name, uid] of after) expect(uid).toBe(before.get(name) ?? uid);
      }
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 10, endOnFailure: true });
  expect([...seen].sort()).toEqual([
    "adopted",
    "borrowed",
    "create",
    "delete",
    "refusal",
    "skip",
    "unchanged",
    "update",
  ]);
});
