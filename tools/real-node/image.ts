import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { chmod, copyFile, mkdir, mkdtemp, readFile, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { create } from "tar";
import type { NodePrograms } from "./programs.js";

const run = promisify(execFile);

/** The node's own image. Without a command, it idles and ends at once on SIGTERM. */
export const IMAGE = "kubewright.test/busybox:1";
/** The same image under another name, for a rollout. */
export const NEXT_IMAGE = "kubewright.test/busybox:2";

/** Executable files, by their paths in an image. */
export type ImageFiles = Readonly<Record<string, string | Uint8Array>>;

export const containerdSocket = (folder: string): string => join(folder, "containerd.sock");

/** Builds an image of busybox and `files`, and gives it to the node whose folder this is. */
export async function importImage(
  { busybox, ctr }: NodePrograms,
  folder: string,
  names: readonly string[],
  files: ImageFiles = {},
): Promise<void> {
  const cwd = await mkdtemp(join(folder, "image-"));
  await writeRoot(join(cwd, "root"), busybox, files);
  create({ cwd: join(cwd, "root"), file: join(cwd, "layer.tar"), sync: true }, ["."]);
  const digest = createHash("sha256").update(await readFile(join(cwd, "layer.tar")));
  const config = {
    architecture: process.arch === "x64" ? "amd64" : process.arch,
    os: "linux",
    config: {
      Env: ["PATH=/usr/local/bin:/usr/bin:/bin"],
      Cmd: ["/bin/sh", "-c", "trap 'exit 0' TERM; sleep 2147483647 & wait"],
    },
    rootfs: { type: "layers", diff_ids: [`sha256:${digest.digest("hex")}`] },
  };
  const manifest = [{ Config: "config.json", RepoTags: names, Layers: ["layer.tar"] }];
  await writeFile(join(cwd, "config.json"), JSON.stringify(config));
  await writeFile(join(cwd, "manifest.json"), JSON.stringify(manifest));
  const file = join(cwd, "image.tar");
  create({ cwd, file, sync: true }, ["manifest.json", "config.json", "layer.tar"]);
  await run(ctr, [
    `--address=${containerdSocket(folder)}`,
    "--namespace=k8s.io",
    ...["images", "import", "--snapshotter=native", file],
  ]);
}

async function writeRoot(root: string, busybox: string, files: ImageFiles): Promise<void> {
  await mkdir(join(root, "bin"), { recursive: true });
  await mkdir(join(root, "tmp"));
  await chmod(join(root, "tmp"), 0o1777);
  await copyFile(busybox, join(root, "bin/busybox"));
  const { stdout } = await run(busybox, ["--list"]);
  const applets = stdout.split("\n").filter((name) => name && name !== "busybox");
  const links = applets.map((name) => `/bin/${name}`).filter((path) => !Object.hasOwn(files, path));
  await Promise.all(links.map((path) => symlink("busybox", join(root, path))));
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(root, path)), { recursive: true });
    await writeFile(join(root, path), content, { mode: 0o755 });
  }
}
