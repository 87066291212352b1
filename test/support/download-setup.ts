import type { TestProject } from "vitest/node";
import { programCache } from "../../src/testing/programs/find.js";
import { findProgram } from "../../tools/local-cluster/programs.js";

declare module "vitest" {
  interface ProvidedContext {
    hasAge: boolean;
  }
}

/** Here no test's timeout is running, and the proxy variables that a download needs are set. */
export default async function setUp(project: TestProject): Promise<void> {
  const programs = ["etcd", "kube-apiserver", "helm", "helm3", "kustomize", "sops"] as const;
  const [hasAge] = await Promise.all([
    findAge(),
    ...programs.map((program) => findProgram(program)),
  ]);
  project.provide("hasAge", hasAge);
  // Pinned, so that a test may change HOME without causing a second install.
  process.env.KUBEWRIGHT_PROGRAMS = programCache();
}

/** age needs a conda installer, which only CI must have. */
async function findAge(): Promise<boolean> {
  try {
    return Boolean(await findProgram("age-keygen"));
  } catch (error) {
    if (process.env.CI) throw error;
    process.stderr.write(`The tests of SOPS files are skipped. ${error.message}\n`);
    return false;
  }
}
