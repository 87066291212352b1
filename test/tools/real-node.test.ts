import { expect, it } from "vitest";
import { IMAGE, useRealNode } from "../support/real-node.js";

const node = useRealNode();

it("runs a container from an added image, with logs, and exec through the fault proxy", async () => {
  const namespace = await node.namespace();
  const image = "kubewright.test/greeter:1";
  await node.addImage(image, { "/usr/bin/greet": '#!/bin/sh\necho "hello $1"\n' });
  const containers = [
    { name: "greeter", image, command: ["sh", "-c", "greet log; sleep 1000"] },
    { name: "idle", image: IMAGE },
  ];
  const metadata = { name: "pod", namespace };
  await node.api.create({ apiVersion: "v1", kind: "Pod", metadata, spec: { containers } });
  const kubectl = async (...args: string[]) =>
    (await node.kubectl(["-n", namespace, ...args])).stdout;

  await kubectl("wait", "--for=condition=Ready", "--timeout=90s", "pod/pod");

  expect(await kubectl("logs", "pod")).toBe("hello log\n");
  const { kubeconfigPath, requests, setRule } = await node.proxy();
  const exec = () =>
    node.kubectl(["exec", "-n", namespace, "pod", "--", "greet", "exec"], { kubeconfigPath });
  expect((await exec()).stdout).toBe("hello exec\n");
  expect(requests.at(-1)?.path).toMatch(/\/exec$/);
  setRule(({ headers }) => (headers.upgrade ? { status: 403, body: "no tunnels" } : undefined));
  await expect(exec()).rejects.toThrow("no tunnels");
});
