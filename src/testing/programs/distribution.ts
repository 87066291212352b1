import { matching, type Parser } from "../../core/internal.js";

const KUBERNETES_VERSION = "1.34.3";
const ETCD_VERSION = "3.5.21";

/** A file that its makers publish, with its checksum. */
export interface Release {
  /** The makers' address, to which the paths are added. */
  readonly base: string;
  /** The environment variable that names a mirror of that address. */
  readonly mirrorVariable: string;
  readonly path: string;
  /** A file that has a SHA-256 alone, or a line for each file as `sha256sum` prints it. */
  readonly checksumPath: string;
  /** If the file is an archive, the program's path in it. */
  readonly member?: string;
}

/** Programs that must come from one folder, so that their versions agree. */
export interface Distribution {
  /** Its folder in the cache. */
  readonly name: string;
  readonly files: readonly [string, ...string[]];
  readonly condaPackages: readonly string[];
  /** If set, a copy that we did not install counts only if `args` prints this minor version. */
  readonly required?: { readonly args: readonly string[]; readonly version: string };
  /** Where one of the files is published for Linux, on an architecture as Go names it. */
  readonly release?: (file: string, architecture: string) => Release;
}

export const kubernetesVersion: Parser<string> = matching(
  /^\d+\.\d+\.\d+$/,
  "a version such as 1.29.4",
);

/** The first file must be `kube-apiserver`, which is asked for the version. */
export function kubernetes(
  files: readonly ["kube-apiserver", ...string[]],
  wanted: string | undefined,
  env: NodeJS.ProcessEnv = process.env,
): Distribution {
  const variable = env.KUBEWRIGHT_KUBERNETES_VERSION;
  const chosen =
    wanted ?? (variable ? kubernetesVersion(variable, "KUBEWRIGHT_KUBERNETES_VERSION") : undefined);
  const version = chosen ?? KUBERNETES_VERSION;
  return {
    name: `kubernetes-${version}`,
    files,
    condaPackages: [`kubernetes-server=${version}`, `kubernetes-client=${version}`],
    required: chosen ? { args: ["--version"], version } : undefined,
    release(file, architecture) {
      const path = `v${version}/bin/linux/${architecture}/${file}`;
      return {
        base: "https://dl.k8s.io/release",
        mirrorVariable: "KUBEWRIGHT_KUBERNETES_MIRROR",
        path,
        checksumPath: `${path}.sha256`,
      };
    },
  };
}

export const ETCD: Distribution = {
  name: "etcd",
  files: ["etcd"],
  condaPackages: ["etcd"],
  release(file, architecture) {
    const name = `etcd-v${ETCD_VERSION}-linux-${architecture}`;
    return {
      base: "https://github.com/etcd-io/etcd/releases/download",
      mirrorVariable: "KUBEWRIGHT_ETCD_MIRROR",
      path: `v${ETCD_VERSION}/${name}.tar.gz`,
      checksumPath: `v${ETCD_VERSION}/SHA256SUMS`,
      member: `${name}/${file}`,
    };
  },
};
