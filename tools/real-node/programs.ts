import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { programCache, stage } from "../../src/testing/programs/find.js";
import { findProgram } from "../local-cluster/programs.js";

const run = promisify(execFile);
const packages = ["containerd", "runc", "containernetworking-plugins", "busybox-static"];

/** The paths of what a node runs. */
export interface NodePrograms {
  readonly kubelet: string;
  readonly containerd: string;
  readonly ctr: string;
  readonly busybox: string;
  readonly cniFolder: string;
  /** A PATH that has runc and containerd's shim. */
  readonly path: string;
}

/** Debian's packages are unpacked into the program cache, and not installed on the machine. */
export async function findNodePrograms(): Promise<NodePrograms> {
  const root = join(programCache(), "container-runtime");
  if (!existsSync(root)) await stage(root, programCache(), unpackIn);
  // The node has no network, so its control plane must be at hand.
  await findProgram("kube-apiserver");
  await findProgram("etcd");
  return {
    kubelet: await findProgram("kubelet"),
    containerd: join(root, "usr/bin/containerd"),
    ctr: join(root, "usr/bin/ctr"),
    busybox: join(root, "bin/busybox"),
    cniFolder: join(root, "usr/lib/cni"),
    path: `${root}/usr/bin:${root}/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin`,
  };
}

async function unpackIn(cwd: string): Promise<string> {
  // With lists of its own, apt neither needs nor changes the machine's.
  await mkdir(join(cwd, "lists/partial"), { recursive: true });
  const apt = ["-qq", "-o", `Dir::State::Lists=${cwd}/lists`, "-o", `Dir::Cache=${cwd}`];
  await run("apt-get", [...apt, "update"], { cwd });
  await run("apt-get", [...apt, "download", ...packages], { cwd });
  const archives = (await readdir(cwd)).filter((name) => name.endsWith(".deb"));
  for (const archive of archives) await run("dpkg", ["--extract", archive, "root"], { cwd });
  return join(cwd, "root");
}
