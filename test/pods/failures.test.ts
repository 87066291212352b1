import { inspect } from "node:util";
import { Applier, connect } from "kubewright";
import { Helm } from "kubewright/helm";
import { describe, expect, it } from "vitest";
import { chartOf, failureOf } from "../helm/release/support.js";
import { useRealNode } from "../support/real-node.js";
import { job, pod, podSpec, refTo, shell, userWith, workload } from "./support.js";

const node = useRealNode();

async function setUp() {
  const cluster = connect({ kubeconfig: node.kubeconfig });
  return { cluster, applier: new Applier(cluster), namespace: await node.namespace() };
}

const PROBED = {
  readinessProbe: { exec: { command: ["test", "-e", "/tmp/up"] }, periodSeconds: 1 },
};
const secret = (name, stringData) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});
const pods = (namespace, app) => ({
  apiVersion: "v1",
  kind: "Pod",
  namespace,
  labelSelector: `app=${app}`,
});

/** Applies a workload that never gets ready, and lets a wait time out once its pod shows `field`. */
async function stuck(object, field: string) {
  const { applier, namespace } = await setUp();
  const waitFor = [{ ref: pods(namespace, object.metadata.name), field, matches: "[1-9]" }];
  await applier.apply([object], { namespace, waitForRollout: false, waitFor });
  return {
    applier,
    namespace,
    error: await failureOf(applier.waitForRollout(refTo(object, namespace), { timeoutMs: 2000 })),
  };
}

describe.concurrent("a failure on a real node", () => {
  it("shows the log of a crash loop, bounded and without control codes", async () => {
    const script =
      "seq 100; head -c 9000 /dev/zero | tr '\\0' x; printf '\\n\\033[31mno database\\033[0m\\a\\n'; exit 42";
    const { error } = await stuck(
      workload("Deployment", "web", podSpec(script, {}, PROBED)),
      "status.containerStatuses[0].restartCount",
    );
    expect(error.code).toBe("TIMEOUT");
    expect(error.message).toMatch(
      /exited with code 42[^]*\| 100\n +\| x{399}…\n +\| no database\n/,
    );
    const [{ log }] = error.diagnosis.pods;
    expect([log.container, log.exitCode, log.lines.length, log.lines.at(-1)]).toEqual([
      "main",
      42,
      20,
      "no database",
    ]);
  });

  it("shows the log of a failed init container", async () => {
    const initContainers = [shell("fine", "echo fine"), shell("schema", "echo bad schema; exit 1")];
    const web = workload("Deployment", "web", podSpec("sleep 999", { initContainers }));
    const { error } = await stuck(web, "status.initContainerStatuses[1].restartCount");
    expect(error.message).toMatch(/The log of schema.* ends:\n +\| bad schema\n/);
  });

  it.each([
    ["Never", {}],
    // The back-off before the second restart leaves a loaded machine time to read the log.
    ["OnFailure", { backoffLimit: 2 }],
    ["Never", { ttlSecondsAfterFinished: 0 }],
  ])("shows the log of a hook that is then deleted: %s, %j", async (restartPolicy, more) => {
    const { cluster, namespace } = await setUp();
    const annotations = {
      "helm.sh/hook": "pre-install",
      "helm.sh/hook-delete-policy": "hook-failed",
    };
    const hook = job(
      "migrate",
      podSpec("echo no such column >&2; exit 1", { restartPolicy }),
      more,
      { annotations },
    );
    const error = await failureOf(
      new Helm(cluster).install({ name: "app", namespace, chart: chartOf({ "hook.yaml": hook }) }),
    );
    expect(error).toMatchObject({
      code: "HOOK_FAILED",
      message: expect.stringContaining("| no such column"),
    });
    expect(error.diagnosis.pods[0].log.lines).toEqual(["no such column"]);
    expect(await cluster.get(refTo(hook, namespace))).toBeUndefined();
  });

  it("masks the pod's Secrets, or leaves the log out if they cannot be known", async () => {
    const { cluster, applier, namespace } = await setUp();
    const secrets = [
      secret("env", { PIN: "471", URL: "db://app:s3cret@db" }),
      secret("file", { key: "BEGIN\nfirst-key-line\nend" }),
    ];
    const reader = userWith("reader", [["jobs pods pods/log", "get list watch"]]);
    await applier.apply([...secrets, ...reader], { namespace });
    const script =
      'echo "pin $PIN"; echo s3cret; sed -n 2p /s/key; printf $URL | base64; cat /var/run/secrets/*/*/token; exit 1';
    const volumes = [{ name: "s", projected: { sources: [{ secret: { name: "file" } }] } }];
    const container = {
      envFrom: [{ secretRef: { name: "env" } }],
      volumeMounts: [{ name: "s", mountPath: "/s" }],
    };
    const leaky = job("leaky", podSpec(script, { volumes }, container));
    const error = await failureOf(applier.apply([leaky], { namespace }));
    expect(error.diagnosis.pods[0].log.lines).toEqual([
      "pin [redacted]",
      ...Array(4).fill("[redacted]"),
    ]);
    expect(inspect(error, { depth: null })).not.toMatch(/s3cret|first-key|eyJ/);

    const again = (on) => failureOf(new Applier(on).waitForRollout(refTo(leaky, namespace)));
    const limited = await again(
      connect({ kubeconfig: node.kubeconfig, impersonate: { user: "reader" } }),
    );
    expect(limited.message).toMatch(
      /left out: it may show the values of Secret .*, which could not be read.*kubectl logs -n/,
    );
    await new Promise((resolve) => setTimeout(resolve, 1000));
    await applier.apply([secret("env", { PIN: "new", URL: "new" })], { namespace });
    const rotated = await again(cluster);
    expect(rotated.message).toContain("from before its last change");
    expect(inspect([limited, rotated], { depth: null })).not.toMatch(/s3cret|pin 471/);
  });

  it("masks parts and encodings of a Secret, also in what a probe prints", async () => {
    const { applier, namespace } = await setUp();
    const values = {
      PW: "hunter2xyz",
      URL: "db://u:hunter%40x@db",
      FILE: "password: hunter a b\n",
    };
    const script = "echo hunter@x; echo hunter a b; echo bob:$PW | base64; sleep 999";
    const container = {
      envFrom: [{ secretRef: { name: "env" } }],
      readinessProbe: { exec: { command: ["sh", "-c", "echo no $PW; exit 1"] }, periodSeconds: 1 },
    };
    const leaky = pod("leaky", podSpec(script, { dnsPolicy: "Default" }, container));
    const reader = userWith("reader", [["pods pods/log events", "get list watch"]]);
    await applier.apply([secret("env", values), leaky, ...reader], {
      namespace,
      waitForRollout: false,
    });
    const failure = (on) =>
      failureOf(on.waitForRollout(refTo(leaky, namespace), { timeoutMs: 1000 }));
    await expect
      .poll(async () => (await failure(applier)).message, { timeout: 60_000 })
      .toMatch(/probe failed: no \[redacted][^]*(\| \[redacted]\s+){2}\| Ym9iOm\[redacted]/);
    const limited = connect({ kubeconfig: node.kubeconfig, impersonate: { user: "reader" } });
    const error = await failure(new Applier(limited));
    expect(error.message).toContain("Readiness probe failed (its output is left out)");
    expect(inspect(error, { depth: null })).not.toContain("hunter");
  });

  it("leaves out the log of a pod with sensitive fields", async () => {
    const { applier, namespace } = await setUp();
    const leaky = pod(
      "leaky",
      podSpec(
        "echo $KEY; exit 1",
        { restartPolicy: "Never" },
        { env: [{ name: "KEY", value: "hunter2" }] },
      ),
    );
    const error = await failureOf(
      applier.apply([leaky], { namespace, sensitiveFields: ["spec.containers[*].env"] }),
    );
    expect(error.diagnosis.pods[0].log).toMatchObject({
      lines: [],
      withheld: expect.stringContaining("sensitive"),
    });
  });

  it("names the pod of an old revision that holds up a StatefulSet", async () => {
    const set = (script) =>
      workload("StatefulSet", "db", podSpec(script, {}, PROBED), { serviceName: "db" });
    const { applier, namespace, error: first } = await stuck(set("sleep 999"), "status.podIP");
    expect(first.diagnosis.podToDelete).toBeUndefined();
    const mended = set("touch /tmp/up; sleep 999");
    const error = await failureOf(applier.apply([mended], { namespace, timeoutMs: 6000 }));
    expect(error.message).toContain(`Pod ${namespace}/db-0 is of an old revision`);
    await connect({ kubeconfig: node.kubeconfig }).delete(error.diagnosis.podToDelete);
    await applier.apply([mended], { namespace });
  });
});

describe.concurrent("a wait with a label selector", () => {
  it("waits for a first match, outlasts a pod that is replaced, and sees all go", async () => {
    const { cluster, applier, namespace } = await setUp();
    const web = (script) =>
      workload("Deployment", "web", podSpec(script, {}, PROBED), { replicas: 2 });
    const selection = pods(namespace, "web");
    const ready = applier.waitForRollout(selection);
    await applier.apply([web("sleep 999")], {
      namespace,
      waitForRollout: false,
      waitFor: [{ ref: selection, field: "status.podIP" }],
    });
    await applier.apply([web("touch /tmp/up; sleep 999")], { namespace });
    const names = (list) =>
      list
        .filter(({ metadata }) => !metadata.deletionTimestamp)
        .map(({ metadata }) => metadata.name)
        .sort();
    expect(names(await ready)).toEqual(names(await cluster.list(selection)));

    await cluster.delete(refTo(web(""), namespace));
    expect(await applier.waitFor(selection, { deleted: true })).toEqual([]);
    expect(await cluster.list(selection)).toEqual([]);
  });

  it("fails for a match that fails, for no match, and for a selector that is wrong", async () => {
    const { applier, namespace } = await setUp();
    const broken = pod("broken", podSpec("echo why; exit 1", { restartPolicy: "Never" }), {
      labels: { app: "a" },
    });
    await applier.apply([broken], { namespace, waitForRollout: false });
    const failure = (selection, timeoutMs?) =>
      failureOf(
        applier.waitFor(selection, { condition: "Never", ...(timeoutMs && { timeoutMs }) }),
      );
    expect((await failure(pods(namespace, "a"))).message).toContain("| why");
    expect((await failure(pods(namespace, "b"), 1500)).message).toMatch(
      /^Timed out.*app=b: nothing matches/,
    );
    expect((await failure(pods(namespace, "a b"))).message).toContain("HTTP 400");
    expect((await failure({ ...pods(namespace, "a"), name: "x" })).message).toContain(
      "either name or labelSelector",
    );
  });
});
