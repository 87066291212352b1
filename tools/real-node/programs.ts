import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, readdir, rename } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { defaultProgramCache, findProgram } from "../local-cluster/programs.js";
import { Workspace } from "../local-cluster/workspace.js";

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
  const cache = process.env.KUBEWRIGHT_PROGRAMS || defaultProgramCache(process.env);
  const root = resolve(cache, "container-runtime");
  if (!existsSync(root)) await unpack(root);
  await findProgram("etcd");
  return {
    kubelet: join(dirname(await findProgram("kube-apiserver")), "kubelet"),
    containerd: join(root, "usr/bin/containerd"),
    ctr: join(root, "usr/bin/ctr"),
    busybox: join(root, "bin/busybox"),
    cniFolder: join(root, "usr/lib/cni"),
    path: `${root}/usr/bin:${root}/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin`,
  };
}

async function unpack(root: string): Promise<void> {
  await mkdir(dirname(root), { recursive: true });
  const staging = new Workspace(dirname(root));
  const cwd = staging.folder;
  try {
    // With lists of its own, apt neither needs nor changes the machine's.
    await mkdir(join(cwd, "lists/partial"), { recursive: true });
    const apt = ["-qq", "-o", `Dir::State::Lists=${cwd}/lists`, "-o", `Dir::Cache=${cwd}`];
    await run("apt-get", [...apt, "update"], { cwd });
    await run("apt-get", [...apt, "download", ...packages], { cwd });
    const archives = (await readdir(cwd)).filter((name) => name.endsWith(".deb"));
    for (const archive of archives) await run("dpkg", ["--extract", archive, "root"], { cwd });
    await rename(join(cwd, "root"), root);
  } catch (error) {
    const anotherProcessWon = existsSync(root);
    if (!anotherProcessWon) throw error;
  } finally {
    await staging.remove();
  }
}
