import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { readManifests } from "kubewright";
import { useCluster } from "../../support/cluster.js";
import { describeWithCorpus } from "../../support/corpus.js";
import { createWebhook } from "../../support/webhook.js";
import {
  actionsOf,
  applierFor,
  configMap,
  deadlineAfter,
  deployment,
  failureOf,
  inNamespace,
  job,
  widget,
  widgetCrd,
} from "./objects.js";

const local = useCluster();

const waitingFor = (events, kind) =>
  vi.waitUntil(() => events.find((e) => e.type === "waiting" && e.ref.kind === kind), 30_000);
const holdPods = (namespace, state = "pending") =>
  local.kubelet.addRule((pod) => (pod.metadata.namespace === namespace ? state : undefined));
const refuses = (object) =>
  vi.waitUntil(async () => {
    const path = `${await local.api.pathOf(object)}?dryRun=All&fieldManager=probe`;
    const headers = { "content-type": "application/apply-patch+yaml" };
    return (await local.api.request("PATCH", path, { body: object, headers })).status >= 400;
  }, 30_000);

describe("order", () => {
  it("takes a bundle in the worst order from nothing to ready", async () => {
    const namespace = "scrambled";
    const group = "order.example.com";
    const neverUp = await createWebhook();
    const pod = {
      ...job("pod").spec.template,
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "p" },
    };
    const quota = { apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "q" } };
    const input = [
      neverUp.configuration({ namespace, resources: ["widgets", "deployments", "configmaps"] }),
      widget(group),
      pod,
      deployment("web"),
      configMap("settings"),
      { ...quota, spec: { hard: { pods: "10" } } },
      widgetCrd(group),
      { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    ];
    const { applier, events } = applierFor(local);
    // The controller's own updates of the Deployment must get past the webhook.
    input[0].webhooks[0].rules[0].operations = ["CREATE"];
    expect(actionsOf(await applier.apply(input, { namespace }))).toEqual(input.map(() => "create"));
    const live = await local.api.get(inNamespace(namespace, deployment("web")));
    expect(live.status.availableReplicas).toBe(1);
    const begun = new Set(events.filter((e) => e.type === "waiting").map((e) => e.ref.name));
    const ended = new Set(events.filter((e) => e.type === "waited").map((e) => e.ref.name));
    expect(ended).toEqual(begun);
  });

  it("applies the pod that binds a claim before it waits for the claim", async () => {
    const namespace = await local.namespace();
    const storageClass = {
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name: "late" },
      provisioner: "kubernetes.io/no-provisioner",
      volumeBindingMode: "WaitForFirstConsumer",
    };
    const common = { storageClassName: "late", accessModes: ["ReadWriteOnce"] };
    const volume = {
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata: { name: "late" },
      spec: { ...common, capacity: { storage: "1Gi" }, hostPath: { path: "/data" } },
    };
    const claim = {
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "data" },
      spec: { ...common, volumeName: "", resources: { requests: { storage: "1Gi" } } },
    };
    const web = deployment("web");
    web.spec.template.spec.volumes = [{ name: "v", persistentVolumeClaim: { claimName: "data" } }];
    const input = [claim, web, volume, storageClass];
    const { applier } = applierFor(local);
    await applier.apply(input, { namespace });
    expect((await local.api.get(inNamespace(namespace, claim))).status.phase).toBe("Bound");
    expect(new Set(actionsOf(await applier.apply(input, { namespace })))).toEqual(
      new Set(["unchanged"]),
    );
  });

  it("leaves the rules of an aggregated role to its controller", async () => {
    const role = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name: "aggregate" },
      aggregationRule: {
        clusterRoleSelectors: [
          { matchLabels: { "rbac.authorization.k8s.io/aggregate-to-view": "true" } },
        ],
      },
      rules: [],
    };
    const { applier } = applierFor(local);
    await applier.apply(role);
    await vi.waitUntil(async () => (await local.api.get(role)).rules?.length > 0, 30_000);
    expect(actionsOf(await applier.apply(role))).toEqual(["unchanged"]);
  });

  it("waits for a namespace that is still terminating, and fills it again", async () => {
    const namespace = "returning";
    const home = { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } };
    const { applier } = applierFor(local);
    await applier.apply([home, configMap("a")], { namespace });
    await local.api.delete(home);
    const again = await applier.apply([home, configMap("a")], { namespace });
    expect(actionsOf(again)).toEqual(["create", "create"]);
    expect((await local.api.get(home)).status.phase).toBe("Active");
  });
});

describe("webhooks", () => {
  it("applies a custom resource though its webhook starts seconds late", async ({
    onTestFinished,
  }) => {
    const namespace = await local.namespace();
    const group = "late-hook.example.com";
    const webhook = await createWebhook();
    onTestFinished(() => webhook.stop());
    const { applier, events } = applierFor(local);
    await applier.apply([
      widgetCrd(group),
      webhook.configuration({ namespace, resources: ["widgets"] }),
    ]);
    await refuses(inNamespace(namespace, widget(group)));
    const call = applier.apply(widget(group), { namespace });
    expect((await waitingFor(events, "Widget")).reason).toContain("webhook.example.com");
    await new Promise((resolve) => setTimeout(resolve, 2000));
    await webhook.start();
    expect(actionsOf(await call)).toEqual(["create"]);
  });

  it("names the webhook at the deadline, and starts no workload ahead of its configuration", async () => {
    const namespace = await local.namespace();
    const webhook = await createWebhook();
    await local.api.apply(webhook.configuration({ namespace, resources: ["secrets"] }));
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" } };
    await refuses(inNamespace(namespace, secret));
    const { applier, cluster } = applierFor(local);
    const signal = deadlineAfter(cluster, /webhook/);
    const call = applier.apply([secret, deployment("web")], { namespace, signal });
    const error = await failureOf(call);
    expect(error).toMatchObject({ code: "TIMEOUT", ref: { kind: "Secret" }, changes: [] });
    expect(error.message).toContain("webhook.example.com");
  });

  it("records a set though a webhook for ConfigMaps starts late", async ({ onTestFinished }) => {
    const namespace = await local.namespace();
    const webhook = await createWebhook();
    onTestFinished(() => webhook.stop());
    await local.api.apply(webhook.configuration({ namespace, resources: ["configmaps"] }));
    await refuses(inNamespace(namespace, configMap("a")));
    const { applier, events } = applierFor(local);
    const call = applier.apply(configMap("a"), { namespace, set: "s" });
    await waitingFor(events, "ConfigMap");
    await webhook.start();
    expect(actionsOf(await call)).toEqual(["create"]);
  });

  it("fails at once on a denial", async ({ onTestFinished }) => {
    const namespace = await local.namespace();
    const webhook = await createWebhook(() => ({ deny: "not on a Friday", code: 500 }));
    await webhook.start();
    onTestFinished(() => webhook.stop());
    await local.api.apply(webhook.configuration({ namespace, resources: ["secrets"] }));
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" } };
    await refuses(inNamespace(namespace, secret));
    webhook.requests.length = 0;
    const error = await failureOf(applierFor(local).applier.apply(secret, { namespace }));
    expect(error.code).toBe("ADMISSION_DENIED");
    expect(error.message).toContain("not on a Friday");
    expect(webhook.requests).toHaveLength(1);
  });

  it("applies a webhook's own backend while the webhook blocks an earlier stage", async ({
    onTestFinished,
  }) => {
    const namespace = await local.namespace();
    const configuration = (await createWebhook()).configuration({
      namespace,
      resources: ["secrets"],
    });
    configuration.webhooks[0].clientConfig = {
      service: { namespace, name: "hook", port: 8443 },
      caBundle: local.ca.base64,
    };
    await local.api.apply(configuration);
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" } };
    await refuses(inNamespace(namespace, secret));
    const service = { ...secret, kind: "Service", metadata: { name: "hook" } };
    const input = [secret, { ...service, spec: { ports: [{ port: 8443 }] } }, deployment("hook")];
    const call = applierFor(local).applier.apply(input, { namespace });
    await vi.waitUntil(() => local.api.get(inNamespace(namespace, deployment("hook"))), 30_000);
    onTestFinished(() => local.api.delete(configuration));
    await local.api.delete(configuration);
    expect(actionsOf(await call)).toEqual(["create", "create", "create"]);
  });
});

describe("a kind that is not served yet", () => {
  it("waits for as long as the operator rolls out, while the rest goes ahead", async () => {
    const namespace = await local.namespace();
    const group = "operator.example.com";
    const startPods = holdPods(namespace);
    const { applier, events } = applierFor(local);
    const options = { namespace, kindGraceMs: 0, waitForRollout: false };
    const call = applier.apply([widget(group), deployment("operator")], options);
    expect((await waitingFor(events, "Widget")).reason).toContain("not served yet");
    await waitingFor(events, "Deployment");
    await local.api.create(widgetCrd(group, { scope: "Cluster" }));
    expect((await call).changes[0]).toEqual({
      action: "create",
      ref: { apiVersion: `${group}/v1`, kind: "Widget", name: "widget" },
    });
    startPods();
  });

  it("waits on for the grace period", async () => {
    const namespace = await local.namespace();
    const group = "grace.example.com";
    const { applier, events } = applierFor(local);
    const call = applier.apply([widget(group), deployment("operator")], { namespace });
    await waitingFor(events, "Widget");
    await applier.waitForRollout({
      apiVersion: "apps/v1",
      kind: "Deployment",
      name: "operator",
      namespace,
    });
    await local.api.create(widgetCrd(group));
    expect(actionsOf(await call)).toEqual(["create", "create"]);
  });

  it("fails after that, with what was done", async () => {
    const namespace = await local.namespace();
    const input = [widget("never.example.com"), configMap("a")];
    const call = applierFor(local).applier.apply(input, { namespace, kindGraceMs: 200 });
    const error = await failureOf(call);
    expect(error).toMatchObject({ code: "UNKNOWN_KIND", ref: { kind: "Widget" } });
    expect(actionsOf(error)).toEqual(["create"]);
    expect(error.message).toContain("kindGraceMs");
  });

  it("says why its CRD will never be served", async () => {
    const group = "clash.example.com";
    const named = (kind, plural) => {
      const crd = widgetCrd(group);
      const names = { kind, plural, shortNames: ["wd"] };
      return { ...crd, metadata: { name: `${plural}.${group}` }, spec: { ...crd.spec, names } };
    };
    const { applier } = applierFor(local);
    await applier.apply(named("Gadget", "gadgets"));
    const call = applier.apply([named("Widget", "widgets"), widget(group)], {
      waitForRollout: false,
    });
    const error = await failureOf(call);
    expect(error.code).toBe("WAIT_FAILED");
    expect(error.message).toContain("already in use");
  });
});

describe("waiting in an apply", () => {
  it("says at the deadline what is stuck in each workload, and where it was written", async () => {
    const namespace = await local.namespace();
    holdPods(namespace, "imagePullFailure");
    const yaml = [deployment("a"), deployment("b")].map((o) => JSON.stringify(o)).join("\n---\n");
    const { applier, cluster } = applierFor(local);
    const signal = deadlineAfter(cluster, /Pod a-.*ImagePullBackOff/, /Pod b-.*ImagePullBackOff/);
    const error = await failureOf(applier.apply(yaml, { namespace, signal }));
    expect(error).toMatchObject({ code: "TIMEOUT", source: { line: expect.any(Number) } });
    expect(error.message).toContain(`Deployment ${namespace}/a`);
    expect(error.message).toContain(`Deployment ${namespace}/b`);
    expect(error.message).toContain("ImagePullBackOff");
    expect(actionsOf(error)).toEqual(["create", "create"]);
  });

  it("stops every wait when one cannot recover", async () => {
    const namespace = await local.namespace();
    local.kubelet.addRule((pod) => {
      if (pod.metadata.namespace !== namespace) return undefined;
      return pod.metadata.name.startsWith("migrate") ? { state: "failed", exitCode: 3 } : "pending";
    });
    const input = [deployment("web"), job("migrate", "migrate:1", { backoffLimit: 0 })];
    const error = await failureOf(applierFor(local).applier.apply(input, { namespace }));
    expect(error).toMatchObject({ code: "WAIT_FAILED", ref: { kind: "Job" } });
  });

  it("counts a Job that completes and is deleted at once", async () => {
    const namespace = await local.namespace();
    const input = job("brief", "migrate:1", { ttlSecondsAfterFinished: 0 });
    expect(actionsOf(await applierFor(local).applier.apply(input, { namespace }))).toEqual([
      "create",
    ]);
  });

  it("holds for the waits that it is given as data", async () => {
    const namespace = await local.namespace();
    const { applier, events } = applierFor(local);
    const ref = { apiVersion: "v1", kind: "ConfigMap", name: "flag" };
    const call = applier.apply(configMap("a"), {
      namespace,
      waitFor: [{ ref, field: "data.state", equals: "up" }],
    });
    expect((await waitingFor(events, "ConfigMap")).ref.name).toBe("flag");
    await local.api.create(inNamespace(namespace, configMap("flag", { state: "up" })));
    expect(actionsOf(await call)).toEqual(["create"]);
    const predicate = (object) => object.data.state === "up";
    expect(await applier.waitFor({ ...ref, namespace }, { predicate })).toMatchObject({
      data: { state: "up" },
    });
    const never = applier.waitFor({ ...ref, namespace }, { deleted: true, timeoutMs: 300 });
    expect((await failureOf(never)).code).toBe("TIMEOUT");
  });
});

describe("while an aggregated API is down", () => {
  it("applies a ConfigMap saved with CRLF, and calls the dead group unavailable", async ({
    onTestFinished,
  }) => {
    const namespace = await local.namespace();
    const apiService = {
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: "v1.dead.example.com" },
      spec: {
        group: "dead.example.com",
        version: "v1",
        service: { namespace, name: "missing" },
        groupPriorityMinimum: 100,
        versionPriority: 100,
      },
    };
    await local.api.create(apiService);
    onTestFinished(() => local.api.delete(apiService));
    const { applier, cluster } = applierFor(local);
    await vi.waitUntil(
      async () => (await cluster.discovery.resources({ fresh: true })).unavailable.length > 0,
      30_000,
    );
    const yaml =
      "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: crlf\ndata:\n  text: |\n    a\n    b\n";
    const { changes } = await applier.apply(yaml.replaceAll("\n", "\r\n"), { namespace });
    expect((await local.api.get(changes[0].ref)).data).toEqual({ text: "a\nb\n" });
    const error = await failureOf(applier.apply([configMap("a"), widget("dead.example.com")]));
    expect(error).toMatchObject({ code: "GROUP_UNAVAILABLE", changes: [] });
  });
});

describeWithCorpus("a CRD that arrives after discovery was cached", ({ manifests }) => {
  it("serves a VolumeSnapshotClass to the same client", async () => {
    const { applier } = applierFor(local);
    await applier.apply(configMap("warm"), { namespace: await local.namespace() });
    for (const crd of await readManifests(join(manifests, "volume-snapshots"))) {
      await local.api.apply(crd);
    }
    const snapshotClass = {
      apiVersion: "snapshot.storage.k8s.io/v1",
      kind: "VolumeSnapshotClass",
      metadata: { name: "csi" },
      driver: "csi.example.com",
      deletionPolicy: "Delete",
    };
    expect(actionsOf(await applier.apply(snapshotClass))).toEqual(["create"]);
  });
});
