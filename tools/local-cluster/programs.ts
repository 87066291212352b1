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

function helm(version: string): Distribution {
  return {
    name: `helm-${version}`,
    files: ["helm"],
    condaPackages: [`kubernetes-helm=${version}`],
    required: { args: ["version", "--short"], version },
    release(file, architecture) {
      const path = `helm-v${version}-linux-${architecture}.tar.gz`;
      return {
        base: "https://get.helm.sh",
        mirrorVariable: "KUBEWRIGHT_HELM_MIRROR",
        path,
        checksumPath: `${path}.sha256sum`,
        member: `linux-${architecture}/${file}`,
      };
    },
  };
}

function peer(
  file: string,
  condaPackage: string,
  version: string,
  ...args: string[]
): Distribution {
  const condaPackages = [`${condaPackage}=${version}`];
  return { name: `${file}-${version}`, files: [file], condaPackages, required: { args, version } };
}

const [KUSTOMIZE, SOPS] = ["5.8.1", "3.13.1"];

/** Programs that tests and benchmarks compare with, each at the version whose answers we give. */
const peers = {
  helm: helm("4.2.0"),
  helm3: helm("3.19.0"),
  kustomize: {
    ...peer("kustomize", "kustomize", KUSTOMIZE, "version"),
    release: (member, architecture) => ({
      base: "https://github.com/kubernetes-sigs/kustomize/releases/download",
      mirrorVariable: "KUBEWRIGHT_KUSTOMIZE_MIRROR",
      path: `kustomize%2Fv${KUSTOMIZE}/kustomize_v${KUSTOMIZE}_linux_${architecture}.tar.gz`,
      checksumPath: `kustomize%2Fv${KUSTOMIZE}/checksums.txt`,
      member,
    }),
  },
  sops: {
    ...peer("sops", "go-sops", SOPS, "--disable-version-check", "-v"),
    release: (_, architecture) => ({
      base: "https://github.com/getsops/sops/releases/download",
      mirrorVariable: "KUBEWRIGHT_SOPS_MIRROR",
      path: `v${SOPS}/sops-v${SOPS}.linux.${architecture}`,
      checksumPath: `v${SOPS}/sops-v${SOPS}.checksums.txt`,
    }),
  },
  // Its makers publish no checksums, so it comes from conda-forge alone.
  "age-keygen": peer("age-keygen", "age", "1.3.1", "--version"),
  helmfile: peer("helmfile", "helmfile", "1.5.2", "--version"),
} satisfies Record<string, Distribution>;

/** `helm` is Helm 4. */
export type Program = (typeof kubernetesPrograms)[number] | "kubelet" | "etcd" | keyof typeof peers;

const isPeer = (program: Program): program is keyof typeof peers => program in peers;
const fileOf = (program: Program): string => (program === "helm3" ? "helm" : program);

function distributionOf(program: Program, env: NodeJS.ProcessEnv): Distribution {
  if (program === "etcd") return ETCD;
  if (isPeer(program)) return peers[program];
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
  return find(peer("node", "nodejs", String(major), "--version"), "node", process.env);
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
