import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { Workspace } from "./workspace.js";

const run = promisify(execFile);

const kubernetesPrograms = [
  "kube-apiserver",
  "kube-controller-manager",
  "kube-scheduler",
  "kubectl",
] as const;

/** Programs that tests and benchmarks compare with, each at the version whose answers we give. */
const peers = {
  helm: { condaPackage: "kubernetes-helm", version: "4.2.0", args: ["version", "--short"] },
  helm3: { condaPackage: "kubernetes-helm", version: "3.19.0", args: ["version", "--short"] },
  kustomize: { condaPackage: "kustomize", version: "5.8.1", args: ["version"] },
  helmfile: { condaPackage: "helmfile", version: "1.5.2", args: ["--version"] },
  sops: { condaPackage: "go-sops", version: "3.13.1", args: ["--disable-version-check", "-v"] },
  "age-keygen": { condaPackage: "age", version: "1.3.1", args: ["--version"] },
  oras: { condaPackage: "oras", version: "1.2.3", args: ["version"] },
} as const;

/** `helm` is Helm 4. */
export type Program = (typeof kubernetesPrograms)[number] | "etcd" | keyof typeof peers;

const isPeer = (program: Program): program is keyof typeof peers => program in peers;
const fileOf = (program: Program): string => (program === "helm3" ? "helm" : program);

/** Programs that must come from one folder, so that their versions agree. */
interface Distribution {
  readonly name: string;
  readonly files: readonly [string, ...string[]];
  readonly condaPackages: readonly string[];
  /** If set, a copy that we did not install counts only if `args` prints this minor version. */
  readonly required?: { readonly args: readonly string[]; readonly version: string };
}

function distributionOf(program: Program, env: NodeJS.ProcessEnv): Distribution {
  if (program === "etcd") return { name: "etcd", files: ["etcd"], condaPackages: ["etcd"] };
  if (isPeer(program)) {
    const { condaPackage, version, args } = peers[program];
    return {
      name: `${fileOf(program)}-${version}`,
      files: [fileOf(program)],
      condaPackages: [`${condaPackage}=${version}`],
      required: { args, version },
    };
  }
  const chosen = env.KUBEWRIGHT_KUBERNETES_VERSION;
  const version = chosen || "1.34.3";
  if (!/^\d+\.\d+\.\d+$/.test(version)) {
    throw new Error(`KUBEWRIGHT_KUBERNETES_VERSION must look like 1.29.4, but is "${version}".`);
  }
  return {
    name: `kubernetes-${version}`,
    files: kubernetesPrograms,
    condaPackages: [`kubernetes-server=${version}`, `kubernetes-client=${version}`],
    required: chosen ? { args: ["--version"], version } : undefined,
  };
}

function pathFolders(env: NodeJS.ProcessEnv): string[] {
  return (env.PATH ?? "").split(delimiter).filter(Boolean);
}

async function holds(folder: string, { files, required }: Distribution): Promise<boolean> {
  if (!files.every((file) => existsSync(join(folder, file)))) return false;
  if (!required) return true;
  const { stdout } = await run(join(folder, files[0]), required.args);
  const found = /\d+\.\d+/.exec(stdout)?.[0].split(".") ?? [];
  return required.version.split(".", 2).every((part, index) => part === found[index]);
}

async function install(
  { files, condaPackages, required }: Distribution,
  prefix: string,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const installer = ["micromamba", "mamba", "conda"]
    .flatMap((name) => pathFolders(env).map((folder) => join(folder, name)))
    .find((path) => existsSync(path));
  const packages = condaPackages.join(" ");
  if (!installer) {
    throw new Error(
      `Cannot find ${files.join(", ")}${required ? ` ${required.version}` : ""}. ` +
        `Put micromamba, mamba or conda on PATH, and this will install ${packages} from ` +
        "conda-forge. Or install that yourself, into one folder that is on PATH or named by " +
        "KUBEBUILDER_ASSETS.",
    );
  }

  process.stderr.write(`Installing ${packages} from conda-forge into ${prefix} (once)\n`);
  await mkdir(dirname(prefix), { recursive: true });
  // Processes that install at the same time share nothing but the final, atomic rename.
  const staging = new Workspace(dirname(prefix));
  const staged = join(staging.folder, "prefix");
  try {
    await run(
      installer,
      ["create", "-qy", "-p", staged, "--override-channels", "-c", "conda-forge", ...condaPackages],
      { env: { ...env, CONDA_PKGS_DIRS: join(staging.folder, "packages") } },
    );
    await rename(staged, prefix);
  } catch (error) {
    const anotherProcessWon = existsSync(prefix);
    if (!anotherProcessWon) throw error;
  } finally {
    await staging.remove();
  }
}

/** The path of a program: from KUBEBUILDER_ASSETS, PATH or the user's cache, filled if need be. */
export async function findProgram(
  program: Program,
  env: NodeJS.ProcessEnv = process.env,
): Promise<string> {
  return find(distributionOf(program, env), fileOf(program), env);
}

/** The path of one major version of Node, found or installed in the same way. */
export function findNode(major: number): Promise<string> {
  const required = { args: ["--version"], version: String(major) };
  const condaPackages = [`nodejs=${major}`];
  return find(
    { name: `node-${major}`, files: ["node"], condaPackages, required },
    "node",
    process.env,
  );
}

async function find(
  distribution: Distribution,
  file: string,
  env: NodeJS.ProcessEnv,
): Promise<string> {
  for (const folder of [env.KUBEBUILDER_ASSETS, ...pathFolders(env)]) {
    if (folder && (await holds(folder, distribution))) return resolve(folder, file);
  }
  const cache = env.KUBEWRIGHT_PROGRAMS || defaultProgramCache(env);
  const prefix = resolve(cache, distribution.name);
  if (!existsSync(prefix)) await install(distribution, prefix, env);
  return join(prefix, "bin", file);
}

export function defaultProgramCache(env: NodeJS.ProcessEnv): string {
  return join(env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kubewright-programs");
}
