import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { hostname } from "node:os";
import { basename, join } from "node:path";
import { globSync } from "tinyglobby";
import { expect, it, vi } from "vitest";
import { IMAGE } from "../../tools/real-node/image.js";
import { joinRealNode, realNodeObstacle } from "../../tools/real-node/real-node.js";
import { tempFile } from "../support/temp.js";

const source = new URL("../../tools/real-node/real-node.ts", import.meta.url);
const owner = `
  import { startRealNode } from ${JSON.stringify(source.href)};
  process.send((await startRealNode()).address);
`;

const read = (path) => readFileSync(path, "utf8");
const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 200 });

/** All that a kubelet, containerd or a network plugin would change if it were let loose. */
function machine() {
  const settings = [
    "vm/overcommit_memory",
    "vm/panic_on_oom",
    "kernel/panic",
    "kernel/panic_on_oops",
    "kernel/keys/root_maxkeys",
    "kernel/keys/root_maxbytes",
    "net/ipv4/ip_forward",
  ];
  const folders = ["/etc", "/opt", "/run", "/usr/libexec", "/var/lib", "/var/log"];
  return {
    hostname: hostname(),
    settings: settings.map((name) => `${name}=${read(`/proc/sys/${name}`)}`),
    mounts: read("/proc/self/mountinfo"),
    interfaces: readdirSync("/sys/class/net"),
    files: folders
      .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
      .filter((path) => /kube|container|cni|pods|netns|runc/.test(path)),
    cgroups: globSync("/sys/fs/cgroup/*/{k8s.io,kubepods}", { onlyDirectories: true }),
  };
}

it("leaves the machine as it was, even when its owner is killed", async (context) => {
  const obstacle = realNodeObstacle();
  context.skip(Boolean(obstacle), `No real node: ${obstacle}.`);
  const before = machine();
  const child = spawn(process.execPath, ["--import", "tsx", tempFile("owner.mjs", owner)], {
    stdio: ["ignore", "ignore", "inherit", "ipc"],
    detached: true,
  });
  context.onTestFinished(() => void child.kill("SIGKILL"));
  const [address] = await once(child, "message");
  const { api } = joinRealNode(address);
  const pod = await api.create({
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "pod", namespace: "default" },
    spec: { automountServiceAccountToken: false, containers: [{ name: "app", image: IMAGE }] },
  });
  await eventually(async () => expect((await api.get(pod)).status.phase).toBe("Running"));
  api.disconnect();

  expect(machine()).toEqual(before);
  const name = basename(address.folder);
  const members = globSync(`/sys/fs/cgroup/**/${name}/**/cgroup.procs`, { absolute: true });
  const processes = [...new Set(members.flatMap((file) => read(file).match(/\d+/g) ?? []))];
  const commands = processes.map((pid) => read(`/proc/${pid}/comm`).trim());
  expect(commands).toEqual(expect.arrayContaining(["kubelet", "containerd", "etcd", "sleep"]));

  process.kill(-child.pid, "SIGKILL");

  await eventually(() => expect(existsSync(address.folder)).toBe(false));
  expect(members.filter((file) => existsSync(file))).toEqual([]);
  expect(processes.filter((pid) => existsSync(`/proc/${pid}`))).toEqual([]);
  expect(machine()).toEqual(before);
});
