import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { abortError, KubewrightError, messageOf } from "../../core/internal.js";
import type { Start } from "../progress.js";
import { Workspace } from "../workspace.js";
import type { Distribution } from "./distribution.js";
import { download } from "./download.js";

const run = promisify(execFile);

/** Go's names for Node's. */
const ARCHITECTURES: Readonly<Partial<Record<string, string>>> = { x64: "amd64", arm64: "arm64" };

export function programCache(env: NodeJS.ProcessEnv = process.env): string {
  const caches = env.XDG_CACHE_HOME || join(homedir(), ".cache");
  return resolve(env.KUBEWRIGHT_PROGRAMS || join(caches, "kubewright-programs"));
}

/** The folder that has the programs: KUBEBUILDER_ASSETS, one on PATH, or the cache, filled now. */
export async function findPrograms(
  distribution: Distribution,
  start: Start,
  env: NodeJS.ProcessEnv = process.env,
): Promise<string> {
  const { name, files, required } = distribution;
  try {
    for (const folder of [env.KUBEBUILDER_ASSETS, ...pathFolders(env)]) {
      if (folder && (await holds(folder, distribution, start))) return resolve(folder);
    }
    const prefix = join(programCache(env), name);
    await fill(prefix, distribution, start, env);
    return join(prefix, "bin");
  } catch (error) {
    if (start.signal.aborted) throw abortError(start.signal);
    if (error instanceof KubewrightError) throw error;
    throw new KubewrightError(
      "PROGRAM_UNAVAILABLE",
      `Cannot get ${files.join(", ")}${required ? ` ${required.version}` : ""}: ` +
        `${messageOf(error).trimEnd()}\n` +
        "To use your own copy, put it in one folder that is on PATH or named by KUBEBUILDER_ASSETS.",
      { cause: error },
    );
  }
}

function pathFolders(env: NodeJS.ProcessEnv): string[] {
  return (env.PATH ?? "").split(delimiter).filter(Boolean);
}

async function holds(folder: string, distribution: Distribution, start: Start): Promise<boolean> {
  const { files, required } = distribution;
  if (!files.every((file) => existsSync(join(folder, file)))) return false;
  if (!required) return true;
  const { stdout } = await run(join(folder, files[0]), required.args, { signal: start.signal });
  const found = /\d+\.\d+/.exec(stdout)?.[0].split(".") ?? [];
  return required.version.split(".", 2).every((part, index) => part === found[index]);
}

async function fill(
  prefix: string,
  distribution: Distribution,
  start: Start,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const { files, condaPackages, release } = distribution;
  const installer = ["micromamba", "mamba", "conda"]
    .flatMap((name) => pathFolders(env).map((folder) => join(folder, name)))
    .find((path) => existsSync(path));
  const packages = condaPackages.join(" ");
  if (installer && !existsSync(prefix)) {
    const message = `Installing ${packages} from conda-forge into ${prefix}`;
    start.onProgress?.({ step: "install", message });
    await stage(prefix, dirname(prefix), async (folder) => {
      const staged = join(folder, "prefix");
      const flags = ["-qy", "-p", staged, "--override-channels", "-c", "conda-forge"];
      await run(installer, ["create", ...flags, ...condaPackages], {
        env: { ...env, CONDA_PKGS_DIRS: join(folder, "packages") },
        signal: start.signal,
      });
      return staged;
    });
  }

  const architecture = process.platform === "linux" ? ARCHITECTURES[process.arch] : undefined;
  for (const file of files) {
    const path = join(prefix, "bin", file);
    if (existsSync(path)) continue;
    if (!release || !architecture) {
      throw new Error(`Put micromamba, mamba or conda on PATH, which will install ${packages}.`);
    }
    const published = release(file, architecture);
    await stage(path, dirname(prefix), (folder) => download(file, published, folder, start, env));
  }
}

/**
 * Has `make` build a file or folder in a folder of the cache, and moves it to `target`. So nothing
 * half-made is ever found, and processes that do this at once share only the atomic rename.
 */
export async function stage(
  target: string,
  cache: string,
  make: (folder: string) => Promise<string>,
): Promise<void> {
  await mkdir(cache, { recursive: true });
  const staging = new Workspace(cache);
  try {
    const made = await make(staging.folder);
    await mkdir(dirname(target), { recursive: true });
    await rename(made, target);
  } catch (error) {
    const anotherProcessWon = existsSync(target);
    if (!anotherProcessWon) throw error;
  } finally {
    await staging.remove();
  }
}
