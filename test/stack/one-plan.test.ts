import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { Applier, connect, type KubeObject, type Plan } from "kubewright";
import { Helm } from "kubewright/helm";
import { ASSUMED_APIS } from "../../src/helm/render/assumed-apis.js";
import { useSharedCluster } from "../support/cluster.js";
import { tempFolder } from "../support/temp.js";
import { createWebhook } from "../support/webhook.js";
import {
  changed,
  chartOf,
  configMap,
  crd,
  failureOf,
  namespaceOf,
  useStacks,
  widget,
} from "./support.js";

const local = useSharedCluster();
const setUp = useStacks(local);

const nowhere = () => connect({ kubeconfigPath: join(tempFolder(), "config") });
const doubts = ({ unchecked }: Plan) => unchecked.map(({ ref, cause }) => `${ref.name} ${cause}`);
const when = (condition: string, object: object) =>
  `{{ if ${condition} }}\n${JSON.stringify(object)}\n{{ end }}`;
const has = (group: string) => `(.Capabilities.APIVersions.Has "${group}/v1/Widget")`;

/** A CRD whose objects have a closed `spec`. */
function strictCrd(group: string, spec: object, scope = "Namespaced") {
  const plain = crd(group);
  const properties = { spec: { type: "object", ...spec } };
  const schema = { openAPIV3Schema: { type: "object", properties } };
  const versions = [{ name: "v1", served: true, storage: true, schema }];
  return { ...plain, spec: { ...plain.spec, scope, versions } };
}
const SIZED = { properties: { size: { type: "integer" } } };

describe.concurrent("a stack's plan", () => {
  it("sees kinds through a chain of charts, as the apply and the next plan do", async () => {
    const { namespace, stack } = await setUp();
    const [first, second] = [`first.${namespace}.test`, `second.${namespace}.test`];
    const chart = (files: Record<string, string | object>) => ({
      helm: { chart: chartOf(files), namespace },
    });
    const parts = {
      quiet: chart({ "a.yaml": when(has(second), widget(second, "quiet")) }),
      listing: chart({
        "a.yaml": when(`has "${second}/v1" .Capabilities.APIVersions`, configMap("listed")),
      }),
      loud: chart({
        "a.yaml": crd(second),
        "b.yaml": `{{ if not ${has(first)} }}{{ fail "no Widget" }}{{ end }}`,
      }),
      base: chart({ "a.yaml": crd(first) }),
    };
    const plan = await stack(parts).plan();
    expect(changed(plan).sort()).toEqual([
      `base: create CustomResourceDefinition widgets.${first}`,
      "listing: create ConfigMap listed",
      `loud: create CustomResourceDefinition widgets.${second}`,
      "quiet: create Widget quiet",
    ]);
    expect(doubts(plan)).toEqual(["quiet pending-kind"]);
    expect(plan.parts.find(({ name }) => name === "loud")?.needs).toMatchObject([{ part: "base" }]);
    const offline = await stack(parts, nowhere()).plan({ allowUnreachable: true });
    expect(changed(offline)).toEqual(changed(plan));
    expect(changed(await stack(parts).apply())).toEqual(changed(plan));
    expect(await stack(parts).plan()).toMatchObject({ hasChanges: false, unchecked: [] });
  });

  it("gives what several charts bring to one of them", async () => {
    const { namespace, stack } = await setUp();
    const [filed, offered] = [`filed.${namespace}.test`, `offered.${namespace}.test`];
    const files = {
      "crds/a.yaml": crd(filed),
      "a.yaml": when(`not ${has(offered)}`, crd(offered)),
    };
    const helm = { chart: chartOf(files), namespace: `${namespace}-new`, createNamespace: true };
    const platform = stack({ one: { helm }, two: { helm } });
    const plan = await platform.plan();
    expect(plan.changes.map(({ part }) => part)).toEqual(["one", "one", "one"]);
    expect(changed(await platform.apply())).toEqual(changed(plan));
  });

  it("knows the scope and the namespace that another part brings", async () => {
    const { namespace, stack, set } = await setUp();
    const [group, home] = [`${namespace}.test`, `${namespace}-home`];
    const parts = {
      user: { manifests: [widget(group, "wide"), configMap("a")], namespace: home },
      base: set(strictCrd(group, SIZED, "Cluster"), namespaceOf(home)),
    };
    for (const on of [nowhere(), undefined]) {
      const plan = await stack(parts, on).plan({ allowUnreachable: true });
      const refs = plan.changes.filter(({ part }) => part === "user").map(({ ref }) => ref);
      expect(refs.map((ref) => ref.namespace)).toEqual([undefined, home]);
      expect(plan.warnings).toEqual([]);
      expect(doubts(plan).join()).not.toContain("unknown-kind");
    }
  });

  it("answers a lookup with what another part brings, and lists that as unchecked", async () => {
    const { namespace, stack, set, live } = await setUp();
    const found = `(lookup "v1" "ConfigMap" "${namespace}" "source").data.text`;
    const copy = JSON.stringify(configMap("copy", { text: "?" })).replace("?", `{{ ${found} }}`);
    const reader = { helm: { chart: chartOf({ "a.yaml": copy }), namespace } };
    const withText = (text: string) => stack({ reader, base: set(configMap("source", { text })) });
    for (const text of ["one", "two"]) {
      const plan = await withText(text).plan();
      expect(plan.changes.at(-1)?.after).toMatchObject({ data: { text } });
      expect(doubts(plan)).toEqual(["copy pending-dependency"]);
      await withText(text).apply({ plan });
      expect(await live("copy")).toMatchObject({ data: { text } });
    }
    expect(await withText("two").plan()).toMatchObject({ hasChanges: false, unchecked: [] });
  });

  it("leaves a chart unplanned that needs what only the server fills in", async () => {
    const { namespace, stack, set, live } = await setUp();
    const spec = { ports: [{ port: 80 }] };
    const service = { apiVersion: "v1", kind: "Service", metadata: { name: "db" }, spec };
    const found = `required "no address" (lookup "v1" "Service" "${namespace}" "db").spec.clusterIP`;
    const copy = JSON.stringify(configMap("copy", { ip: "?" })).replace("?", `{{ ${found} }}`);
    const reader = { helm: { chart: chartOf({ "a.yaml": copy }), namespace } };
    const platform = stack({ reader, base: set(service) });
    const { unchecked } = await platform.plan();
    expect(unchecked).toMatchObject([{ reason: expect.stringMatching(/reader.*no address/s) }]);
    await platform.apply();
    const { spec: made } = (await live("db", "Service")) as unknown as {
      spec: { clusterIP: string };
    };
    expect(await live("copy")).toMatchObject({ data: { ip: made.clusterIP } });
  });

  it("expects the kinds that a hook will register", async () => {
    const { namespace, stack, set, release } = await setUp();
    const group = `${namespace}.test`;
    const base = release(crd(group, ["v1"], { "helm.sh/hook": "pre-install" }));
    const plan = await stack({ user: set(widget(group, "a")), base }).plan();
    expect(doubts(plan)).toEqual(["a pending-kind"]);
    expect(plan.parts.at(-1)).toMatchObject({ name: "user", needs: [{ part: "base" }] });
  });

  it("lists what a webhook to come will admit", async () => {
    const { namespace, stack, set } = await setUp();
    const guard = (await createWebhook()).configuration({ namespace, resources: ["configmaps"] });
    const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "free" } };
    const plan = await stack({ app: set(configMap("a"), account), guard: set(guard) }).plan();
    expect(doubts(plan)).toEqual(["a pending-dependency"]);
  });

  it("renders a chart once for a call, and warns once", async () => {
    const { namespace, stack, set } = await setUp();
    const asks = `{{ ${has("absent.test")} }}{{ lookup "v1" "Secret" "${namespace}" "absent" }}`;
    const files = { "a.yaml": configMap("a"), "b.yaml": configMap("a", { b: "" }) };
    const chart = chartOf({ ...files, "NOTES.txt": asks });
    let renders = 0;
    const postRender = (objects: KubeObject[]) => (renders++, objects);
    const platform = stack({
      app: { helm: { chart, namespace, postRender }, needs: ["base"] },
      base: set(crd(`${namespace}.test`)),
    });
    const { warnings } = await platform.apply();
    expect(renders).toBe(1);
    expect(warnings).toEqual([expect.stringContaining("in two forms")]);
  });

  it("assumes only kinds that a cluster serves, before there is one", async (context) => {
    await local.skipBefore(34, context);
    const { resources } = await (await setUp()).cluster.discovery.resources();
    const served = resources.flatMap(({ apiVersion: v, kind }) => [v, `${v}/${kind}`]);
    expect(ASSUMED_APIS.filter((api) => !served.includes(api))).toEqual([]);
    const asking = `.Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget"`;
    const chart = chartOf({ "a.yaml": when(asking, configMap("a")) });
    const plan = await new Helm(nowhere()).plan({ name: "a", chart, allowUnreachable: true });
    expect(plan.changes).toHaveLength(1);
  });
});

describe.concurrent("a custom resource whose CRD is yet to be written", () => {
  const sized = (group: string, spec: object) => ({ ...widget(group, "a"), spec });

  it("is refused before the first write, in a stack, a set or a release, or offline", async () => {
    const { cluster, namespace, stack, set, release, live } = await setUp();
    const group = `${namespace}.test`;
    const [definition, wrong] = [strictCrd(group, SIZED), sized(group, { sise: 1 })];
    const parts = { first: set(configMap("first")), base: release(definition), user: set(wrong) };
    const chart = chartOf({ "crds/a.yaml": definition, "a.yaml": wrong });
    const offline = { namespace, allowUnreachable: true };
    for (const call of [
      () => stack(parts).apply(),
      () => stack(parts, nowhere()).plan({ allowUnreachable: true }),
      () => new Applier(cluster).apply([definition, wrong], { namespace }),
      () => new Applier(nowhere()).plan([definition, wrong], offline),
      () => new Helm(cluster).install({ name: "a", chart, namespace }),
    ]) {
      const { code, message, changes } = await failureOf(call());
      expect({ code, changes }).toEqual({ code: "INVALID_OBJECT", changes: [] });
      expect(message).toMatch(/Widget.*spec\.sise/s);
    }
    expect(await live("first")).toBeUndefined();
  });

  it("is judged by the schema to come, and not by the server's", async () => {
    const { namespace, stack, set } = await setUp();
    const group = `${namespace}.test`;
    const edition = (schema: object, spec: object) =>
      stack({ base: set(strictCrd(group, schema)), user: set(sized(group, spec)) });
    await edition(SIZED, { size: 5 }).apply();
    const capped = { properties: { size: { type: "integer", maximum: 3 } } };
    expect((await failureOf(edition(capped, { size: 4 }).plan())).code).toBe("INVALID_OBJECT");
    const rules = [{ rule: "self.size < 9" }];
    const properties = { ...SIZED.properties, hue: { type: "string" } };
    const next = edition(
      { properties, "x-kubernetes-validations": rules },
      { size: 5, hue: "red" },
    );
    const plan = await next.plan();
    expect(plan.unchecked).toMatchObject([{ reason: expect.stringMatching(/base.*CEL rules/) }]);
    expect(changed(await next.apply())).toEqual(changed(plan));
  });

  it("may lack a field that a mutating webhook can fill in", async () => {
    const { namespace, stack, set } = await setUp();
    const group = `${namespace}.test`;
    const base = set(strictCrd(group, { ...SIZED, required: ["size"] }));
    const parts = { base, user: set(sized(group, {})) };
    const plan = (more = {}) =>
      stack({ ...parts, ...more }, nowhere()).plan({ allowUnreachable: true });
    expect((await failureOf(plan())).code).toBe("INVALID_OBJECT");
    const scope = { namespace, resources: ["widgets"], mutating: true };
    await plan({ filler: set((await createWebhook()).configuration(scope)) });
  });
});

it("takes as its own the CRDs and Namespaces that a stopped run wrote ahead", async () => {
  const { namespace, stack, set, release } = await setUp();
  const [left, right] = [`left.${namespace}.test`, `right.${namespace}.test`];
  const parts = {
    left: release(crd(left), namespaceOf(`${namespace}-left`), widget(right, "a")),
    right: set(crd(right), widget(left, "b"), {
      ...configMap("c"),
      metadata: { name: "c", namespace: `${namespace}-left` },
    }),
  };
  const planned = changed(await stack(parts).plan());
  const cluster = connect({ kubeconfig: local.kubeconfig });
  const stopper = new AbortController();
  cluster.on("change", () => stopper.abort());
  const stopped = await failureOf(stack(parts, cluster).apply({ signal: stopper.signal }));
  await cluster.close();
  expect(stopped.changes[0]?.ref.kind).toMatch(/^(Namespace|CustomResourceDefinition)$/);

  const result = await stack(parts).apply();
  expect(planned).toEqual(expect.arrayContaining(changed(result)));
  expect(result.changes.filter((change) => "ownership" in change)).toEqual([]);
  expect((await stack(parts).plan()).hasChanges).toBe(false);

  const renamed = stack({ left: parts.left, other: parts.right });
  const plan = await renamed.plan();
  expect(changed(await renamed.apply({ plan }))).toEqual(changed(plan));
});
