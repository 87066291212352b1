import { isIPv6 } from "node:net";
import { join } from "node:path";
import { readIfWritten } from "../files.js";
import type { Host } from "../host.js";
import { Section } from "../section.js";
import type { Target } from "../target.js";

/** The pod's own cluster, or undefined outside a pod and in one that mounts no token. */
export async function targetOfServiceAccount(
  { env, serviceAccountFolder: folder }: Host,
  signal: AbortSignal,
): Promise<Target | undefined> {
  const { KUBERNETES_SERVICE_HOST: address, KUBERNETES_SERVICE_PORT: port } = env;
  if (!address || !port || !(await readIfWritten(join(folder, "token"), signal))) return undefined;
  const fields = {
    server: `https://${isIPv6(address) ? `[${address}]` : address}:${port}`,
    "certificate-authority": "ca.crt",
    tokenFile: "token",
  };
  const section = new Section(fields, "the pod's service account", folder);
  const namespace = env.POD_NAMESPACE || (await readIfWritten(join(folder, "namespace"), signal));
  return { cluster: section, user: section, namespace: namespace?.trim() };
}
