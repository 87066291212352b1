import { beforeAll, describe, expect, it } from "vitest";
import { Applier, connect } from "kubewright";
import { Helm } from "kubewright/helm";
import { chartOf, useHelm } from "../../helm/release/support.js";
import { useSharedCluster } from "../../support/cluster.js";
import {
  actionsOf,
  configMap,
  crdVersion,
  deployment,
  failureOf,
  inNamespace,
  job,
  widget,
  widgetCrd,
} from "./objects.js";

const local = useSharedCluster();
const made = useHelm(local);

const GROUP = "holders.example.com";
beforeAll(async () => {
  const text = { type: "string" };
  const version = crdVersion("v1", {
    instances: { type: "integer" },
    volumes: { type: "array", items: text },
    zones: { type: "array", items: text, "x-kubernetes-list-type": "set" },
    note: { ...text, nullable: true },
    tuning: { type: "object", additionalProperties: text },
    peers: { type: "array", items: { type: "object", properties: { name: text, ca: text } } },
  });
  const scale = { specReplicasPath: ".spec.instances", statusReplicasPath: ".status.instances" };
  const versions = [{ ...version, subresources: { scale } }];
  await new Applier(made.cluster).apply(widgetCrd(GROUP, { versions }));
});

const ROUTES = ["apply", "set", "release"];
const chartWith = (objects) =>
  chartOf(Object.fromEntries([objects].flat().map((object, at) => [`${at}.yaml`, object])));
const secret = (data) => ({ ...configMap("s", data), kind: "Secret" });
const podOf = (object) => object.spec.template.spec;
const withPod = (pod, container = {}) => {
  const web = deployment("web", {}, container);
  Object.assign(podOf(web), pod);
  return web;
};

/** A namespace with one way to deploy to it. Each deployment checks that its plan foretold it. */
async function setUp(route, cluster = made.cluster) {
  const namespace = await local.namespace();
  const common = { namespace, waitForRollout: false };
  const [applier, helm] = [new Applier(cluster), new Helm(cluster)];
  const callsFor = (objects, options) => {
    if (route === "release") {
      const release = { ...common, name: "r", chart: chartWith(objects), ...options };
      return {
        plan: (more = {}) => helm.plan({ ...release, ...more }),
        run: () => helm.install(release),
      };
    }
    const all = { ...common, ...(route === "set" && { set: "s" }), ...options };
    return {
      plan: (more = {}) => applier.plan(objects, { ...all, ...more }),
      run: () => applier.apply(objects, all),
    };
  };
  const kubectl = (args, object?) =>
    local.kubectl([...args, "-n", namespace], { input: object && JSON.stringify(object) });
  async function deploy(objects, options = {}) {
    const { plan, run } = callsFor(objects, options);
    const planned = await plan();
    const result = await run();
    expect(planned.changes.map(({ before, after, ...change }) => change)).toEqual(result.changes);
    return result;
  }
  return {
    namespace,
    helm,
    common,
    callsFor,
    kubectl,
    deploy,
    read: (object) => local.api.get(inNamespace(namespace, object)),
    /** The same call again has nothing to do, by either kind of plan. */
    async expectSettled(objects, options = {}) {
      const { changes } = await callsFor(objects, options).plan({ compare: "local" });
      expect(changes.filter(({ action }) => action !== "unchanged")).toEqual([]);
      expect(new Set(actionsOf(await deploy(objects, options)))).toEqual(new Set(["unchanged"]));
    },
    patchAs: (manager, resource, patch, ...flags) =>
      kubectl([
        "patch",
        resource,
        `--field-manager=${manager}`,
        `--type=${Array.isArray(patch) ? "json" : "merge"}`,
        `--patch=${JSON.stringify(patch)}`,
        ...flags,
      ]),
    scale: (resource, replicas) =>
      kubectl([
        "patch",
        resource,
        "--subresource=scale",
        "--field-manager=scaler",
        "--type=merge",
        `--patch=${JSON.stringify({ spec: { replicas } })}`,
      ]),
    /** Deploys with the client-side tool that the route takes over from. */
    async deployBefore(objects) {
      const chart = chartWith(objects);
      if (route !== "release") return kubectl(["apply", "-f", `${chart}/templates`]);
      return local.helm3(["upgrade", "--install", "r", chart, "-n", namespace]);
    },
  };
}

describe.concurrent("an autoscaler's count", () => {
  const web = (replicas, image = "app:1") => deployment("web", { replicas }, { image });

  it.each(ROUTES)("stays until the manifest's count changes: %s", async (route) => {
    const { deploy, expectSettled, scale, read } = await setUp(route);
    await deploy(web(1));
    await scale("deployment/web", 9);
    await expectSettled(web(1));
    await deploy(web(1, "app:2"), { force: true });
    expect((await read(web(1))).spec.replicas).toBe(9);
    await deploy(web(3, "app:2"), { force: false });
    expect((await read(web(1))).spec.replicas).toBe(3);
    await scale("deployment/web", 7);
    await deploy(deployment("web"));
    expect((await read(web(1))).spec.replicas).toBe(7);
  });

  it.each(["apply", "release"])("outlasts a takeover and a replacement: %s", async (route) => {
    const { deploy, deployBefore, expectSettled, scale, read } = await setUp(route);
    await deployBefore(web(1));
    await scale("deployment/web", 9);
    await deploy(web(1, "app:2"));
    const moved = { ...deployment("other", { replicas: 1 }), metadata: { name: "web" } };
    expect(actionsOf(await deploy(moved, { replace: true }))).toEqual(["replace"]);
    await expectSettled(moved);
    expect((await read(moved)).spec.replicas).toBe(9);
  });

  it("outlasts a rollback", async () => {
    const { deploy, helm, common, scale, read } = await setUp("release");
    await deploy(web(1));
    await deploy(web(1, "app:2"));
    await scale("deployment/web", 9);
    await helm.rollback({ ...common, name: "r" });
    expect(await read(web(1))).toMatchObject(web(9));
  });

  it.for(["apply", "release"])(
    "stays in a custom resource's own field: %s",
    async (route, context) => {
      // Kubernetes 1.25 erases a custom resource's field managers when it is scaled.
      await local.skipBefore(29, context);
      const { deploy, expectSettled, scale, read } = await setUp(route);
      await deploy(widget(GROUP, { instances: 1 }));
      await scale("widget/widget", 9);
      await expectSettled(widget(GROUP, { instances: 1 }));
      await deploy(widget(GROUP, { instances: 2 }));
      expect((await read(widget(GROUP))).spec.instances).toBe(2);
    },
  );

  it("stays at zero, where the server forgets who scaled, only beside an autoscaler", async () => {
    const { deploy, expectSettled, kubectl, scale, read } = await setUp("release");
    await deploy(web(1));
    await kubectl(["scale", "deployment/web", "--replicas=0"]);
    await deploy(web(1));
    expect((await read(web(1))).spec.replicas).toBe(1);
    await kubectl(["autoscale", "deployment/web", "--max=9"]);
    for (const count of [0, 4]) {
      await scale("deployment/web", count);
      await expectSettled(web(1));
    }
  });

  it("stays if it is set between our read and our write", async ({ onTestFinished }) => {
    const races = [];
    const proxy = await local.proxy({
      rule: ({ isWrite, path }) =>
        isWrite && path.endsWith("/deployments/web") ? races.shift()?.() : undefined,
    });
    const cluster = connect({ kubeconfig: proxy.kubeconfig });
    onTestFinished(() => cluster.close());
    const { callsFor, scale, read } = await setUp("release", cluster);
    await callsFor(web(1), {}).run();
    races.push(async () => void (await scale("deployment/web", 9)));
    await callsFor(web(1, "app:2"), {}).run();
    expect(await read(web(1))).toMatchObject(web(9, "app:2"));
  });
});

describe.concurrent("what a manifest leaves empty and another manager filled", () => {
  it.each(ROUTES)("stays in a webhook, a Secret and a list: %s", async (route) => {
    const { namespace, deploy, expectSettled, patchAs, read } = await setUp(route);
    const hook = {
      name: "a.example.com",
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: { service: { name: "hook", namespace }, caBundle: "" },
    };
    const objects = (label) =>
      [
        {
          apiVersion: "admissionregistration.k8s.io/v1",
          kind: "ValidatingWebhookConfiguration",
          metadata: { name: namespace },
          webhooks: [hook],
        },
        secret({ token: "", key: null, ca: "Cg==" }),
        widget(GROUP, { peers: [{ name: "a", ca: "" }], volumes: [] }),
      ].map((each) => ({ ...each, metadata: { ...each.metadata, labels: { label } } }));
    await deploy(objects("one"));
    const value = btoa("filled");
    await patchAs("injector", `validatingwebhookconfiguration/${namespace}`, [
      { op: "add", path: "/webhooks/0/clientConfig/caBundle", value },
    ]);
    await patchAs("hook", "secret/s", { data: { token: value, key: value, ca: value } });
    const spec = { peers: [{ name: "a", ca: value }], volumes: ["v"] };
    await patchAs("operator", "widget/widget", { spec });
    await expectSettled(objects("one"));
    await deploy(objects("two"));
    await expectSettled(objects("two"));
    const [configuration, ...rest] = objects("two");
    expect((await local.api.get(configuration)).webhooks[0].clientConfig.caBundle).toBe(value);
    expect(await Promise.all(rest.map(read))).toMatchObject([
      { data: { token: value, key: value, ca: value } },
      { spec },
    ]);
  });

  it.each([[[]], [["--server-side"]]])("stays if a hook ran kubectl apply %s", async (flags) => {
    const { deploy, expectSettled, kubectl, read } = await setUp("release");
    await deploy(secret({ token: "" }));
    const filled = { ...secret(undefined), data: undefined, stringData: { token: "t", more: "m" } };
    await kubectl(["apply", "-f", "-", ...flags], filled);
    await expectSettled(secret({ token: "" }));
    expect((await read(filled)).data).toEqual({ token: btoa("t"), more: btoa("m") });
  });

  it.each(["apply", "release"])("is not confused with our own value: %s", async (route) => {
    const { deploy, deployBefore, read } = await setUp(route);
    await deployBefore(configMap("c", { a: "1", b: "1" }));
    await deploy(configMap("c", { a: "", b: "1" }));
    await deploy(configMap("c", { a: "", b: "" }));
    expect((await read(configMap("c"))).data).toEqual({ a: "", b: "" });
  });
});

describe.concurrent("a takeover", () => {
  it.each([
    ["apply", "kubectl-client-side-apply"],
    ["release", "helm"],
  ])("inherits only the last manifest: %s from %s", async (route, manager) => {
    const { deploy, deployBefore, expectSettled, patchAs, read } = await setUp(route);
    await deployBefore(configMap("c", { kept: "1", dropped: "1", blank: "" }));
    await patchAs(manager, "configmap/c", { data: { added: "1", blank: "filled" } });
    await deploy(configMap("c", { kept: "2", blank: "" }));
    await expectSettled(configMap("c", { kept: "2", blank: "" }));
    await deploy({ ...configMap("c"), data: undefined });
    expect((await read(configMap("c"))).data).toEqual({ added: "1", blank: "filled" });
  });

  it("undoes what an upgrade by helm wrote before it failed", async () => {
    const { deploy, deployBefore, read } = await setUp("release");
    await deployBefore(configMap("c", { a: "1" }));
    const failing = [configMap("c", { a: "1", b: "1" }), deployment("web", { replicas: -1 })];
    await expect(deployBefore(failing)).rejects.toThrow("replicas");
    expect((await read(configMap("c"))).data).toEqual({ a: "1", b: "1" });
    await deploy(configMap("c", { a: "1" }));
    expect((await read(configMap("c"))).data).toEqual({ a: "1" });
  });

  it.each(["apply", "release"])("leaves no default in the way: %s", async (route) => {
    const { deploy, deployBefore, read } = await setUp(route);
    const probes = { livenessProbe: { httpGet: { port: 80 } } };
    await deployBefore(withPod({}, { ...probes, readinessProbe: probes.livenessProbe }));
    const readinessProbe = { tcpSocket: { port: 80 } };
    await deploy(withPod({}, { ...probes, readinessProbe }));
    await deploy(withPod({ dnsPolicy: "Default" }, { readinessProbe }), { force: false });
    const [container] = podOf(await read(withPod({}))).containers;
    expect([container.livenessProbe, container.readinessProbe.httpGet]).toEqual([
      undefined,
      undefined,
    ]);
  });
});

describe.concurrent("borrowing", () => {
  const auth = (data) => configMap("aws-auth", data);

  it.each(["kubectl", "an apply with no set"])("takes over nothing from %s", async (maker) => {
    const { deploy, deployBefore, expectSettled, read } = await setUp("set");
    if (maker === "kubectl") await deployBefore(auth({ mapRoles: "nodes" }));
    else await deploy(auth({ mapRoles: "nodes" }), { set: undefined });
    await deploy(auth({ mapUsers: "a", mapAccounts: "1" }));
    await deploy(auth({ mapUsers: "b" }));
    await expectSettled(auth({ mapUsers: "b" }));
    expect((await read(auth({}))).data).toEqual({ mapRoles: "nodes", mapUsers: "b" });
  });

  it("overwrites the lender's value only with adopt", async () => {
    const { callsFor, deploy, deployBefore, read } = await setUp("set");
    await deployBefore(auth({ mapRoles: "nodes", old: "1" }));
    const error = await failureOf(callsFor(auth({ mapRoles: "mine" }), {}).run());
    expect(error.code).toBe("FIELD_CONFLICT");
    expect(error.message).toContain("adopt: true");
    await deploy(auth({ mapRoles: "mine" }), { adopt: true });
    expect((await read(auth({}))).data).toEqual({ mapRoles: "mine" });
  });

  it("refuses one of two sets that come at once", async ({ onTestFinished }) => {
    const races = [];
    const proxy = await local.proxy({
      rule: ({ isWrite, path }) =>
        isWrite && path.endsWith("/aws-auth") ? races.shift()?.() : undefined,
    });
    const cluster = connect({ kubeconfig: proxy.kubeconfig });
    onTestFinished(() => cluster.close());
    const { namespace, callsFor, read } = await setUp("set", cluster);
    await local.api.create(inNamespace(namespace, auth({ mapRoles: "nodes" })));
    const other = () => new Applier(made.cluster).apply(auth({ b: "1" }), { namespace, set: "b" });
    races.push(async () => void (await other()));
    expect((await failureOf(callsFor(auth({ a: "1" }), {}).run())).code).toBe("OWNED_BY_OTHER");
    expect((await read(auth({}))).data).toEqual({ mapRoles: "nodes", b: "1" });
  });
});

describe.concurrent("a dropped field", () => {
  const accountOf = (object) => podOf(object).serviceAccountName;

  it.each(ROUTES)("takes the account's alias with it: %s", async (route) => {
    const { deploy, expectSettled, read } = await setUp(route);
    const steps = [
      [{ serviceAccountName: "a" }, "a"],
      [{}, undefined],
      [{ serviceAccount: "b" }, "b"],
      [{ serviceAccount: "c" }, "c"],
      [{ serviceAccountName: "" }, undefined],
    ];
    for (const [index, [pod, account]] of steps.entries()) {
      await deploy(withPod(pod));
      const live = await read(withPod(pod));
      expect([accountOf(live), live.metadata.generation]).toEqual([account, index + 1]);
    }
    await expectSettled(withPod({ serviceAccountName: "" }));
  });

  it.each([
    ["apply", "its tool"],
    ["apply", "nobody"],
    ["release", "its tool"],
    ["release", "nobody"],
    ["release", "an editor"],
  ])("goes in the run that takes over: %s, held by %s", async (route, holder) => {
    const { deploy, deployBefore, patchAs, read } = await setUp(route);
    const env = [{ name: "A", value: "1" }];
    await deployBefore(withPod({ serviceAccountName: "a", nodeSelector: { a: "1" } }, { env }));
    const pod = "/spec/template/spec";
    const edits = {
      nobody: [{ op: "add", path: "/metadata/managedFields", value: [{}] }],
      "an editor": ["serviceAccountName", "nodeSelector/a", "containers/0/env/0/value"].map(
        (path) => ({ op: "replace", path: `${pod}/${path}`, value: "edited" }),
      ),
    };
    if (edits[holder]) await patchAs("editor", "deployment/web", edits[holder]);
    await deploy(withPod({}));
    const { serviceAccountName, nodeSelector, containers } = podOf(await read(withPod({})));
    expect([serviceAccountName, nodeSelector, containers[0].env]).toEqual(Array(3).fill(undefined));
  });

  it("leaves what another manager put beside it", async () => {
    const { deploy, patchAs, read } = await setUp("release");
    await deploy(configMap("c", { a: "1" }));
    await patchAs("editor", "configmap/c", { data: { a: "2", b: "1" } });
    await deploy({ ...configMap("c"), data: undefined });
    expect((await read(configMap("c"))).data).toEqual({ b: "1" });
  });

  it("does not leave a NetworkPolicy with the types of its old rules", async () => {
    const { deploy, read } = await setUp("apply");
    const policy = (rules) => ({
      apiVersion: "networking.k8s.io/v1",
      kind: "NetworkPolicy",
      metadata: { name: "p" },
      spec: { podSelector: {}, ...rules },
    });
    await deploy(policy({}));
    await deploy(policy({ egress: [{ ports: [{ port: 53 }] }] }));
    expect((await read(policy({}))).spec.policyTypes).toEqual(["Ingress", "Egress"]);
    await deploy(policy({}));
    expect((await read(policy({}))).spec.policyTypes).toEqual(["Ingress"]);
  });
});

describe.concurrent("a key that another manager added", () => {
  it.each(ROUTES)("outlasts the replacement of its Secret: %s", async (route) => {
    const { deploy, expectSettled, patchAs, read } = await setUp(route);
    const value = btoa("1");
    await deploy({ ...secret({ ours: value, dropped: value }), type: "example.com/a" });
    await patchAs("operator", "secret/s", { data: { theirs: value } });
    const next = { ...secret({ ours: value }), type: "example.com/b" };
    expect(actionsOf(await deploy(next, { replace: true }))).toEqual(["replace"]);
    await expectSettled(next);
    expect((await read(next)).data).toEqual({ ours: value, theirs: value });
  });
});

describe.concurrent("null and empty values", () => {
  const objects = (text, list, cpu) => [
    configMap("c", { a: text, b: "1" }),
    secret(list && { a: btoa("1") }),
    widget(GROUP, { volumes: list, note: text, tuning: { a: text } }),
    withPod({ volumes: null }, { args: list, resources: { limits: { cpu, memory: "1Gi" } } }),
  ];
  const contentOf = ({ data, spec }) => ({ data, spec });

  it.for(["apply", "release"])("end as under the client-side tool: %s", async (route, context) => {
    // kubectl comes in the server's version, and older ones create an object with its nulls.
    if (route === "apply") await local.skipBefore(34, context);
    const [ours, oracle] = await Promise.all([setUp(route), setUp(route)]);
    // Helm 3 creates a null quantity as 0, and removes it at the next upgrade.
    const first = objects(null, null, route === "release" ? undefined : null);
    for (const step of [first, objects("v", ["v"], "1"), objects(null, null, null)]) {
      await oracle.deployBefore(step);
      await ours.deploy(step);
      await ours.expectSettled(step);
      const [got, expected] = await Promise.all(
        [ours, oracle].map(({ read }) => Promise.all(step.map(read))),
      );
      expect(got.map(contentOf)).toEqual(expected.map(contentOf));
    }
  });

  it.each(ROUTES)("let a volume that had no source get one: %s", async (route) => {
    const { deploy, expectSettled, read } = await setUp(route);
    await deploy(withPod({ volumes: [{ name: "data", emptyDir: null }] }));
    const next = withPod({
      volumes: [{ name: "data", persistentVolumeClaim: { claimName: "c" } }],
    });
    await deploy(next);
    await expectSettled(next);
    expect(podOf(await read(next)).volumes).toEqual(podOf(next).volumes);
  });

  it("empty a map or a list in one run", async () => {
    const { deploy, expectSettled, read } = await setUp("apply");
    const objects = (securityContext, zones) => [
      withPod({}, { securityContext }),
      widget(GROUP, { zones }),
    ];
    await deploy(objects({ runAsUser: 1 }, ["a"]));
    await deploy(objects({}, []));
    await expectSettled(objects({}, []));
    expect((await read(widget(GROUP))).spec).toEqual({ zones: [] });
  });

  it("empty a custom resource's spec", async () => {
    const { deploy, expectSettled, read } = await setUp("apply");
    await deploy(widget(GROUP, { tuning: { a: "1" } }));
    await deploy(widget(GROUP, {}));
    await expectSettled(widget(GROUP, {}));
    expect((await read(widget(GROUP))).spec).toEqual({});
  });
});

describe.concurrent("the output of kubectl get", () => {
  it.each(["apply", "set"])(
    "applies after the object was deleted, and again: %s",
    async (route) => {
      const { deploy, expectSettled, kubectl } = await setUp(route);
      await deploy([deployment("web"), job("job")], { set: "earlier" });
      const get = ["get", "deployment/web", "job/job", "-o", "yaml", "--show-managed-fields"];
      const { stdout } = await kubectl(get);
      await kubectl(["delete", "deployment/web", "job/job"]);
      expect(actionsOf(await deploy(stdout))).toEqual(["create", "create"]);
      await expectSettled(stdout);
    },
  );

  it("repeats after an edit, but does not overwrite a newer version", async () => {
    const { callsFor, deploy, expectSettled, read } = await setUp("apply");
    await deploy(configMap("c", { a: "1" }));
    const copy = await read(configMap("c"));
    await deploy({ ...copy, data: { a: "2" } });
    await expectSettled({ ...copy, data: { a: "2" } });
    const stale = callsFor({ ...copy, data: { a: "3" } }, {});
    expect((await failureOf(stale.run())).code).toBe("CONFLICT");
  });
});

describe.concurrent("a repeated list key", () => {
  const env = (...pairs) => pairs.map(([name, value]) => ({ name, value }));

  it("upgrades a Helm 3 release, which helm can upgrade again", async (context) => {
    await local.skipBefore(29, context);
    const { namespace, deploy, deployBefore, expectSettled, read } = await setUp("release");
    const web = (image) =>
      withPod(
        { imagePullSecrets: [{ name: "p" }, { name: "p" }] },
        {
          image,
          env: env(["A", "1"], ["B", "1"], ["A", "2"]),
          ports: [{ containerPort: 80, name: "http" }, { containerPort: 80 }],
        },
      );
    await deployBefore(web("app:1"));
    await deploy(web("app:2"));
    await expectSettled(web("app:2"));
    const [container] = podOf(await read(web(""))).containers;
    expect(container.env.filter(({ name }) => name === "A")).toEqual(env(["A", "2"]));
    expect(container.ports).toEqual([{ containerPort: 80, name: "http", protocol: "TCP" }]);
    await local.helm(["upgrade", "r", chartWith(web("app:3")), "-n", namespace]);
  });

  it("keeps both items of a Helm 3 release where both count", async (context) => {
    await local.skipBefore(29, context);
    const { deploy, deployBefore, expectSettled, read } = await setUp("release");
    const ports = ["http", "metrics"].map((name) => ({ name, containerPort: 80 }));
    const lists = { ports, env: env(["A", "1"], ["A", "$(A):2"]) };
    await deployBefore(withPod({ hostname: "old" }, lists));
    await deploy(withPod({}, { ...lists, image: "app:2" }));
    await expectSettled(withPod({}, { ...lists, image: "app:2" }));
    const live = await read(withPod({}));
    expect(live).toMatchObject(withPod({}, { ...lists, image: "app:2" }));
    expect([podOf(live).hostname, live.metadata.generation]).toEqual([undefined, 2]);
    const mended = { ports: ports.slice(1), env: env(["A", "3"]) };
    await deploy(withPod({}, mended));
    expect(await read(live)).toMatchObject(withPod({}, mended));
  });

  it("leaves a new release that helm can upgrade", async () => {
    const { namespace, deploy } = await setUp("release");
    const web = (image) => withPod({}, { image, env: env(["A", "1"], ["A", "2"]) });
    await deploy(web("app:1"));
    await local.helm(["upgrade", "r", chartWith(web("app:2")), "-n", namespace]);
  });

  it("is refused before the first write in a new object where both count", async () => {
    const { callsFor, read } = await setUp("release");
    const web = withPod({}, { env: env(["A", "1"], ["B", "$(A)"], ["A", "2"]) });
    const error = await failureOf(callsFor([configMap("c"), web], {}).run());
    expect(error.code).toBe("INVALID_MANIFEST");
    expect(error.message).toContain("containers[0].env");
    expect(await read(configMap("c"))).toBeUndefined();
  });
});
