import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { useCluster } from "../../support/cluster.js";
import { describeWithCorpus } from "../../support/corpus.js";
import { tempFile } from "../../support/temp.js";
import { createWebhook } from "../../support/webhook.js";
import { chartOf, configMap, failureOf, outline, runScript, useHelm } from "./support.js";

const local = useCluster();
const ours = useHelm(local);

function annotationsOf(events: string, weight = 0, policy?: string) {
  return {
    "helm.sh/hook": events,
    "helm.sh/hook-weight": String(weight),
    "helm.sh/hook-delete-policy": policy,
  };
}

const podSpec = { restartPolicy: "Never", containers: [{ name: "main", image: "task:1" }] };

function job(metadata: object) {
  const spec = { backoffLimit: 0, template: { spec: podSpec } };
  return { apiVersion: "batch/v1", kind: "Job", metadata, spec };
}

async function scene() {
  const namespace = await local.namespace();
  const log: string[] = [];
  ours.cluster.on("change", ({ change }) => {
    if (change.ref.namespace === namespace) log.push(`${change.action} ${change.ref.name}`);
  });
  const jobs = async () =>
    (await local.api.list(`/apis/batch/v1/namespaces/${namespace}/jobs`)).map(
      ({ metadata }) => metadata.name,
    );
  return { namespace, release: { name: "demo", namespace }, log, jobs };
}

describe.concurrent("hooks", () => {
  it("run by event, weight and name, and never for a test", async () => {
    const { release, log } = await scene();
    const hook = (name: string, ...rest: Parameters<typeof annotationsOf>) =>
      configMap(name, {}, annotationsOf(...rest));
    const chart = chartOf({
      "1.yaml": hook("ten", "pre-install", 10, "hook-succeeded"),
      "2.yaml": hook("b", "pre-install", 2),
      "3.yaml": hook("a", "pre-install,post-upgrade", 2),
      "4.yaml": hook("minus", "pre-install", -1),
      "5.yaml": hook("after", "post-install"),
      "6.yaml": hook("test", "test"),
      "7.yaml": hook("bye", "pre-delete"),
      "8.yaml": configMap("main"),
    });
    const plan = await ours.helm.plan({ ...release, chart });
    const { hooks } = await ours.helm.install({ ...release, chart });
    expect(hooks).toEqual(plan.hooks);
    expect(log.splice(0).join(", ")).toBe(
      "create minus, create a, create b, create ten, delete ten, create main, create after",
    );
    await ours.helm.install({ ...release, chart, values: { n: 1 } });
    expect(log.splice(0)).toEqual(["unchanged main", "delete a", "create a"]);
    await ours.helm.install({ ...release, chart, skipHooks: true });
    await ours.helm.uninstall(release);
    expect(log).toEqual(["unchanged main", "create bye", "delete main"]);
  });

  it("are awaited if they are Jobs or Pods, also with generated names", async () => {
    const { release, namespace, jobs } = await scene();
    const annotations = annotationsOf("pre-install");
    const chart = chartOf({
      "job.yaml": job({ generateName: "migrate-", annotations }),
      "pod.yaml": {
        apiVersion: "v1",
        kind: "Pod",
        metadata: { name: "check", annotations },
        spec: podSpec,
      },
    });
    local.kubelet.addRule((pod) =>
      pod.metadata.namespace === namespace ? { state: "succeeded", afterMs: 200 } : undefined,
    );
    const plan = await ours.helm.plan({ ...release, chart });
    expect(plan.hooks.map(({ ref }) => ref.name)).toEqual(["migrate-*", "check"]);
    const { hooks } = await ours.helm.install({ ...release, chart, waitForRollout: false });
    const [first, second] = await Promise.all(hooks.map(({ ref }) => local.api.get(ref)));
    expect([first.status.succeeded, second.status.phase]).toEqual([1, "Succeeded"]);
    expect(await jobs()).toEqual([expect.stringMatching(/^migrate-\w{5}$/)]);
  });

  it.each([
    ["hook-succeeded", ["migrate"]],
    ["hook-failed", []],
  ])("stop the release with their reason, and run again (%s)", async (policy, left) => {
    const { release, namespace, jobs, log } = await scene();
    const chart = chartOf({
      "first.yaml": configMap("first", {}, annotationsOf("pre-install", -1, "hook-succeeded")),
      "job.yaml": job({ name: "migrate", annotations: annotationsOf("pre-install", 0, policy) }),
      "main.yaml": configMap("main"),
    });
    const mend = local.kubelet.addRule((pod) =>
      pod.metadata.namespace === namespace ? { state: "failed", exitCode: 3 } : undefined,
    );
    const error = await failureOf(ours.helm.install({ ...release, chart }));
    expect(error).toMatchObject({ code: "HOOK_FAILED", ref: { kind: "Job", name: "migrate" } });
    expect(error.message).toMatch(
      /pre-install hook in demo\/templates\/job.yaml.*exited with code 3/s,
    );
    expect(await jobs()).toEqual(left);
    expect(log).toContain("delete first");
    expect(log).not.toContain("create main");
    expect((await ours.helm.get(release))?.status).toBe("failed");

    mend();
    expect(outline(await ours.helm.install({ ...release, chart }))).toEqual([
      "create ConfigMap main",
    ]);
  });

  it("leave the release deployed if they fail before an uninstall", async () => {
    const { release, namespace } = await scene();
    const chart = chartOf({
      "j.yaml": job({ name: "j", annotations: annotationsOf("pre-delete") }),
    });
    local.kubelet.addRule((pod) => (pod.metadata.namespace === namespace ? "failed" : undefined));
    await ours.helm.install({ ...release, chart });
    expect((await failureOf(ours.helm.uninstall(release))).code).toBe("HOOK_FAILED");
    expect((await ours.helm.get(release))?.status).toBe("deployed");
    await ours.helm.uninstall({ ...release, skipHooks: true });
    expect(await ours.helm.get(release)).toBeUndefined();
  });
});

describeWithCorpus("real charts", ({ charts }) => {
  it("plan, install and remove cert-manager and an issuer in the example", async (context) => {
    // The chart's CRDs have selectableFields.
    await local.skipBefore(31, context);
    const webhook = await createWebhook();
    await webhook.start();
    const { url, caBundle } = webhook.clientConfig;
    const values = tempFile("values.yaml", `webhook: { url: { host: "${new URL(url).host}" } }`);
    const script = ["examples/cert-manager.ts", join(charts, "cert-manager-v0.0.0.tgz"), values];
    const running = runScript(script, local.kubeconfigPath);
    const once = (path: string) =>
      Promise.race([running, vi.waitUntil(() => local.api.get(path), { timeout: 150_000 })]);
    const issuer = "/apis/cert-manager.io/v1/clusterissuers/self-signed";
    const configurations = ["validating", "mutating"].map(
      (sort) =>
        `/apis/admissionregistration.k8s.io/v1/${sort}webhookconfigurations/cert-manager-webhook`,
    );
    try {
      // What the CA injector and the controller would do.
      for (const path of configurations) {
        await once(path);
        const webhooks = [{ name: "webhook.cert-manager.io", clientConfig: { caBundle } }];
        await local.api.patch(path, { webhooks }, "strategic");
      }
      await once(issuer);
      await local.api.setStatus(issuer, { conditions: [{ type: "Ready", status: "True" }] });
      const { stdout } = await running;

      const [planned] = stdout.split("Applying");
      expect(planned).toMatch(
        /Deployment cert-manager\/cert-manager-webhook.*ClusterIssuer self-s/s,
      );
      expect(stdout.match(/^Kept \S+cert-manager\.io: /gm)).toHaveLength(6);
    } finally {
      running.child.kill();
      await webhook.stop();
    }
    expect(webhook.requests).toContainEqual(
      expect.objectContaining({ operation: "CREATE", name: "self-signed" }),
    );
    const left = ["get", "clusterissuers,deployments,secrets", "-oname", "-n", "cert-manager"];
    expect((await local.kubectl(left)).stdout).toBe("");
  }, 180_000);

  it("install ENIConfigs through the raw chart, after the chart that defines them", async () => {
    const zones = ["eu-west-1a", "eu-west-1b"];
    const kind = { apiVersion: "crd.k8s.amazonaws.com/v1alpha1", kind: "ENIConfig" };
    const resources = zones.map((name) => ({
      ...kind,
      metadata: { name },
      spec: { subnet: name },
    }));
    const release = { name: "eni", namespace: "kube-system" };
    const chart = join(charts, "aws-vpc-cni-1.22.4.tgz");
    await ours.helm.install({ ...release, name: "cni", chart, waitForRollout: false });
    const raw = { ...release, chart: join(charts, "raw-v0.3.2.tgz"), values: { resources } };
    const { changes } = await ours.helm.install(raw);
    expect(changes).toEqual(zones.map((name) => ({ action: "create", ref: { ...kind, name } })));
    expect(await local.api.list(kind)).toMatchObject(resources);
    await ours.helm.uninstall(release);
    expect(await local.api.list(kind)).toEqual([]);
  });
});
