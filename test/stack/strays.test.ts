import { readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { Stack } from "kubewright/stack";
import { useSharedCluster } from "../support/cluster.js";
import {
  changed,
  configMap,
  crd,
  namespaceOf,
  REFUSED,
  stackFailureOf,
  statuses,
  useStacks,
  widget,
} from "./support.js";

const local = useSharedCluster();
const setUp = useStacks(local);
const options = { allowDelete: ["CustomResourceDefinition"] } as const;

describe.concurrent.each(["set", "release"] as const)("a CRD written ahead for a %s", (type) => {
  /** The part that brings the CRD never starts, since the one that it needs fails. */
  async function stopped() {
    const tools = await setUp();
    const group = `${tools.namespace}.test`;
    const definition = crd(group);
    const operator = (...objects: object[]) => ({ ...tools[type](...objects), needs: ["base"] });
    const parts = { base: tools.set(widget(group, "a"), REFUSED), operator: operator(definition) };
    const error = await stackFailureOf(tools.stack(parts).apply());
    expect(statuses(error)).toEqual({ base: "failed", operator: "skipped" });
    const exists = async () => !!(await local.api.get(definition));
    expect(await exists()).toBe(true);
    const deletion = `operator: delete CustomResourceDefinition widgets.${group}`;
    return { ...tools, base: tools.set(configMap("base")), operator, definition, exists, deletion };
  }

  async function planAndApply(stack: Stack, only?: string[]) {
    const plan = await stack.plan({ ...options, only });
    const done = changed(await stack.apply({ ...options, only, plan }));
    expect(done).toEqual(changed(plan));
    return done;
  }

  it("goes when its part drops it", async () => {
    const { stack, base, operator, exists, deletion } = await stopped();
    const next = stack({ base, operator: operator(configMap("other")) });
    expect(await planAndApply(next)).toContain(deletion);
    expect(await exists()).toBe(false);
  });

  it("goes with the stack", async () => {
    const { stack, exists, deletion } = await stopped();
    const plan = await stack({}).planDestroy(options);
    expect(changed(plan)).toContain(deletion);
    await stack({}).destroy({ ...options, plan });
    expect(await exists()).toBe(false);
  });

  it("stays when its part is dropped without allowDelete", async () => {
    const { stack, base, exists, deletion } = await stopped();
    expect(changed(await stack({ base }).apply())).toContain(deletion.replace("delete", "skip"));
    expect(await exists()).toBe(true);
  });

  it("waits on record for a part that only leaves out", async () => {
    const { stack, set, base, operator, definition, exists } = await stopped();
    const next = stack({ base, operator: operator(configMap("other")), heir: set(definition) });
    await planAndApply(next, ["base", "operator"]);
    expect(await exists()).toBe(true);
    await next.destroy(options);
    expect(await exists()).toBe(false);
  });
});

it("writes nothing but the record's Namespace before the record", async () => {
  const { cluster, namespace, set } = await setUp();
  const home = `${namespace}-home`;
  const definition = crd(`${home}.test`);
  const parts = {
    base: set(REFUSED),
    host: { ...set(namespaceOf(home), definition), needs: ["base"] },
  };
  await stackFailureOf(new Stack(cluster, { name: "hosted", namespace: home, parts }).apply());
  expect(await local.api.get(namespaceOf(home))).toBeDefined();
  expect(await local.api.get(definition)).toBeUndefined();
});

it("opens a stored record that lists one, and deletes it only if it has the part's marks", async () => {
  const { cluster } = await setUp();
  const fixture = new URL("fixtures/record-1-strays.json", import.meta.url);
  await local.api.create(JSON.parse(readFileSync(fixture, "utf8")));
  const definition = crd("stored-strays.test");
  await local.api.create(definition);
  const stack = new Stack(cluster, { name: "strays" });
  expect(changed(await stack.planDestroy(options))).toEqual([]);

  const annotations = { "kubewright.dev/set": "default/strays.operator" };
  await local.api.patch(definition, { metadata: { annotations } });
  expect(changed(await stack.destroy(options))).toEqual([
    "operator: delete CustomResourceDefinition widgets.stored-strays.test",
  ]);
});
