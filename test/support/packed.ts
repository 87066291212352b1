import { execFile } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { extract } from "tar";
import type { Options } from "tsup";
import { tempFolder } from "./temp.js";

const checkout = fileURLToPath(new URL("../..", import.meta.url));
const manifest = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));

export interface ProjectOptions {
  /** `flat` is npm's. With `pnpm`, the project sees only what it depends on itself. */
  readonly layout?: "flat" | "pnpm";
  /** The `type` in the project's package.json. */
  readonly type?: "commonjs" | "module";
  /** Other packages that the project depends on, such as an optional peer. */
  readonly dependencies?: readonly string[];
  /** The project's own files, by relative path. */
  readonly files?: Record<string, string>;
}

let packing: Promise<string> | undefined;

/** The path of what `npm pack` makes of the sources, without type declarations. dist/ is not used. */
export function packedTarball(): Promise<string> {
  return (packing ??= packOnce());
}

/** The temporary folder is the test run's own, so one worker builds and the others wait for it. */
async function packOnce(): Promise<string> {
  const tarball = join(tmpdir(), "kubewright.tgz");
  const lock = `${tarball}.lock`;
  while (!existsSync(tarball)) {
    if (!tryCreate(lock)) await sleep(200);
    else if (!existsSync(tarball)) await pack(tarball).finally(() => rmSync(lock));
  }
  return tarball;
}

function tryCreate(path: string): boolean {
  try {
    writeFileSync(path, "", { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}

async function pack(tarball: string): Promise<void> {
  const { build } = await import("tsup");
  const { default: config } = await import("../../tsup.config.js");
  const folder = tempFolder();
  for (const name of ["README.md", "LICENSE", "NOTICE"])
    cpSync(join(checkout, name), join(folder, name));
  // npm 10 runs `prepare` even with --ignore-scripts.
  writeFileSync(join(folder, "package.json"), JSON.stringify({ ...manifest, scripts: {} }));
  const outDir = join(folder, "dist");
  await build({ ...(config as Options), outDir, dts: false, config: false, silent: true });
  const flags = ["--json", "--offline", "--no-update-notifier"];
  const { stdout } = await promisify(execFile)("npm", ["pack", ...flags], { cwd: folder });
  renameSync(join(folder, JSON.parse(stdout)[0].filename), tarball);
}

/**
 * The folder of a new project outside the checkout, with the packed package installed. No network
 * is used: dependencies are links to the checkout's, and only those that are declared are linked.
 */
export async function installPacked(options: ProjectOptions = {}): Promise<string> {
  const { layout = "flat", type = "commonjs", dependencies = [], files } = options;
  const project = realpathSync(tempFolder(files));
  writeFileSync(join(project, "package.json"), JSON.stringify({ name: "project", type }));
  const top = join(project, "node_modules");
  const beside =
    layout === "flat" ? top : join(top, ".pnpm", `kubewright@${manifest.version}`, "node_modules");
  const installed = join(beside, "kubewright");
  mkdirSync(installed, { recursive: true });
  await extract({ file: await packedTarball(), cwd: installed, strip: 1 });

  const peers = dependencies.filter((name) => name in manifest.peerDependencies);
  for (const name of [...Object.keys(manifest.dependencies), ...peers]) linkPackage(name, beside);
  for (const name of dependencies) linkPackage(name, top);
  if (layout === "pnpm") symlinkSync(installed, join(top, "kubewright"));
  return project;
}

function linkPackage(name: string, modules: string): void {
  const link = join(modules, name);
  mkdirSync(dirname(link), { recursive: true });
  if (!existsSync(link)) symlinkSync(join(checkout, "node_modules", name), link);
}
