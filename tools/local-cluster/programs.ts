import { join } from "node:path";
import { withDeadline } from "../../src/core/deadline.js";
import { type Distribution, ETCD, kubernetes } from "../../src/testing/programs/distribution.js";
import { findPrograms } from "../../src/testing/programs/find.js";
import type { StartProgress } from "../../src/testing/progress.js";

const INSTALL_TIMEOUT_MS = 900_000;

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
export type Program = (typeof kubernetesPrograms)[number] | "kubelet" | "etcd" | keyof typeof peers;

const isPeer = (program: Program): program is keyof typeof peers => program in peers;
const fileOf = (program: Program): string => (program === "helm3" ? "helm" : program);

function distributionOf(program: Program, env: NodeJS.ProcessEnv): Distribution {
  if (program === "etcd") return ETCD;
  if (isPeer(program)) {
    const { condaPackage, version, args } = peers[program];
    return {
      name: `${fileOf(program)}-${version}`,
      files: [fileOf(program)],
      condaPackages: [`${condaPackage}=${version}`],
      required: { args, version },
    };
  }
  const files = program === "kubelet" ? (["kube-apiserver", program] as const) : kubernetesPrograms;
  return kubernetes(files, undefined, env);
}

/** An install takes long enough that its silence would look like a hang. */
export function reportInstalls({ step, message }: StartProgress): void {
  if (step !== "start") process.stderr.write(`${message}\n`);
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
  const folder = await withDeadline({ timeoutMs: INSTALL_TIMEOUT_MS }, (signal) =>
    findPrograms(distribution, { signal, onProgress: reportInstalls }, env),
  );
  return join(folder, file);
}
