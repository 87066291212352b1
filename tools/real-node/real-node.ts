import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:net";
import { basename } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { adminOf, type Admin } from "../local-cluster/admin.js";
import {
  openCertificateAuthority,
  type KeyPair,
} from "../../src/testing/control-plane/certificates.js";
import { listen } from "../local-cluster/loopback.js";
import { Workspace } from "../../src/testing/workspace.js";
import { importImage, type ImageFiles } from "./image.js";
import { findNodePrograms, type NodePrograms } from "./programs.js";

/** What the process in the namespaces is told. */
export interface Order {
  readonly programs: NodePrograms;
  readonly folder: string;
}

/** What it answers once the node is ready. */
export interface Report {
  readonly ca: KeyPair;
  readonly token: string;
}

/** Plain data with which any process can use a running node. */
export interface NodeAddress extends Order, Report {
  readonly server: string;
}

/** A cluster whose one node runs real containers. */
export interface RealNode extends Admin {
  /** Adds an image of busybox and these files. The name needs a host and a tag: `a.test/b:1`. */
  addImage(name: string, files: ImageFiles): Promise<void>;
}

export interface RunningNode extends RealNode {
  readonly address: NodeAddress;
  /** Resolves when its processes, mounts, cgroups and files are gone. */
  stop(): Promise<void>;
}

/** Why this machine cannot run a real node, if it cannot. */
export function realNodeObstacle(): string | undefined {
  if (process.platform !== "linux") return "it needs Linux";
  if (process.getuid?.() !== 0) return "it needs root";
  if (!existsSync("/etc/debian_version")) return "it needs Debian's packages";
  if (existsSync("/sys/fs/cgroup/cgroup.controllers")) return "it needs cgroup v1";
  return undefined;
}

export function joinRealNode(address: NodeAddress): RealNode {
  return {
    ...adminOf({ ...address, ca: openCertificateAuthority(address.ca) }),
    addImage: (name, files) => importImage(address.programs, address.folder, [name], files),
  };
}

const beside = (file: string): string => fileURLToPath(new URL(file, import.meta.url));

/** Starts a control plane, a kubelet and containerd. None of it outlives this process. */
export async function startRealNode(): Promise<RunningNode> {
  const programs = await findNodePrograms();
  const workspace = new Workspace();
  const { folder } = workspace;
  const command = [process.execPath, "--import=tsx", beside("inside.ts")];
  // Detached, so that what kills this process's group leaves the script to remove the cgroups.
  const child = spawn("/bin/sh", [beside("isolate.sh"), basename(folder), ...command], {
    stdio: ["ignore", "ignore", "pipe", "ipc", workspace.hold],
    detached: true,
    cwd: beside("."),
    env: { ...process.env, TMPDIR: "/run", NODE_OPTIONS: "" },
  });
  const exited = once(child, "exit");
  const errors = child.stderr ? text(child.stderr) : "";
  async function stop(): Promise<void> {
    if (child.connected) child.disconnect();
    await exited;
    await workspace.remove();
  }
  async function nextMessage(): Promise<unknown> {
    const failure = exited.then(async () => {
      throw new Error(`The real node did not start:\n${await errors}`);
    });
    return (await Promise.race([once(child, "message"), failure]))[0];
  }

  try {
    await nextMessage();
    const door = createServer();
    const listener = await listen(door);
    const order: Order = { programs, folder };
    child.send(order, door, () => void listener.close());
    const report = (await nextMessage()) as Report;
    const address = { ...order, ...report, server: `https://127.0.0.1:${listener.port}` };
    return { ...joinRealNode(address), address, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
