import { expect, it } from "vitest";
import { IMAGE, useRealNode } from "../support/real-node.js";

const node = useRealNode();

it("runs a container from an added image, with logs and exec", async () => {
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
  expect(await kubectl("exec", "pod", "--", "greet", "exec")).toBe("hello exec\n");
});
