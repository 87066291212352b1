import { programCache } from "../../src/testing/programs/find.js";
import { findProgram } from "../../tools/local-cluster/programs.js";

/** Here no test's timeout is running, and the proxy variables that a download needs are set. */
export default async function setUp(): Promise<void> {
  const programs = [
    "etcd",
    "kube-apiserver",
    "helm",
    "helm3",
    "kustomize",
    "sops",
    "age-keygen",
  ] as const;
  await Promise.all(programs.map((program) => findProgram(program)));
  // Pinned, so that a test may change HOME without causing a second install.
  process.env.KUBEWRIGHT_PROGRAMS = programCache();
}
