import { join } from "node:path";
import { defaultProgramCache, findProgram } from "../../tools/local-cluster/programs.js";
import { Workspace } from "../../tools/local-cluster/workspace.js";

/** Runs once, before the workers start; they inherit the environment that it leaves. */
export default async function setUp(): Promise<() => Promise<void>> {
  // Here no test's timeout is running, and the proxy variables that a download needs are still set.
  const programs = ["etcd", "kube-apiserver", "helm", "helm3"] as const;
  await Promise.all(programs.map((program) => findProgram(program)));
  // Pinned, so that a test may change HOME without causing a second install.
  process.env.KUBEWRIGHT_PROGRAMS ||= defaultProgramCache(process.env);

  for (const name of Object.keys(process.env)) {
    if (/^((https?|all|no)_proxy$|KUBERNETES_|HELM_)/i.test(name)) delete process.env[name];
  }
  const workspace = new Workspace();
  process.env.TMPDIR = workspace.folder;
  process.env.KUBECONFIG = join(workspace.folder, "no-kubeconfig");
  return () => workspace.remove();
}
