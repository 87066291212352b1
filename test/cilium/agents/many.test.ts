import { connect } from "kubewright";
import { Cilium } from "kubewright/cilium";
import { expect, it } from "vitest";
import { summarize } from "../../../src/cilium/operations/agents/findings.js";
import { statusReply } from "../../../tools/local-cluster/faults.js";
import { pod, workload } from "../../pods/support.js";
import { useSharedCluster } from "../../support/cluster.js";

const local = useSharedCluster();

it("asks ten agents at a time, and stops when it is forbidden or out of time", async () => {
  const namespace = await local.namespace();
  const container = { name: "cilium-agent", image: "cilium" };
  const spec = { containers: [container] };
  const metadata = { name: "cilium", namespace };
  await local.api.create({ ...workload("DaemonSet", "cilium", spec), metadata });
  await local.api.create({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "cilium-config", namespace },
  });
  const running = {
    ...container,
    imageID: "",
    ready: true,
    restartCount: 0,
    state: { running: {} },
  };
  const names = Array.from({ length: 30 }, (_, index) => `cilium-${index + 10}`);
  for (const name of names) {
    await local.api.create(pod(name, spec, { namespace, labels: { app: "cilium" } }));
    const ref = { apiVersion: "v1", kind: "Pod", name, namespace };
    await local.api.setStatus(ref, { phase: "Running", containerStatuses: [running] });
  }
  const proxy = await local.proxy();
  const cluster = connect({ kubeconfig: proxy.kubeconfig });

  for (const [fault, cause] of [
    [statusReply(403, "Forbidden", "not for you"), "forbidden"],
    ["silence", "unanswered"],
  ] as const) {
    let execs = 0;
    proxy.setRule(({ path }) => (path.endsWith("/exec") && ++execs ? fault : undefined));
    const status = await new Cilium(cluster, { namespace }).encryptionStatus({ timeoutMs: 8000 });
    expect(status).toMatchObject({ errors: [], unchecked: [{ cause, pods: names }] });
    expect(execs).toBe(10);
  }
  await cluster.close();
});

it("keeps the findings of 5,000 agents short", () => {
  const findings = Array.from({ length: 5000 }, (_, index) => [
    { pod: `p${index}`, isError: true, text: "the password hunter2\nis wrong" },
    { pod: `p${index}`, isError: false, text: `endpoint ${index}` },
  ]).flat();
  const { errors, warnings } = summarize(findings, (text) => text.replace("hunter2", "***"));
  expect(errors).toEqual(["Pods p0, p1, p2 and 4997 more: the password *** is wrong"]);
  expect([warnings.length, warnings.at(-1)]).toEqual([51, "and 4950 more"]);
});
