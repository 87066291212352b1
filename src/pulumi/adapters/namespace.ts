import type { Cluster } from "../../cluster.js";
import { withDeadline } from "../../core/internal.js";
import type { ResourceOptions } from "../options.js";
import { warn } from "../provider/session.js";

export function contextNamespace(
  cluster: Cluster,
  { timeoutMs }: ResourceOptions,
): Promise<string> {
  return withDeadline(
    { timeoutMs },
    async (signal) => (await cluster.connection(signal)).namespace ?? "default",
  );
}

/**
 * Whether it is the context that names the resource's namespace. If the context names another by
 * now, this warns. That changes outside the program, and a move would delete what is there.
 */
export async function followsContext(
  cluster: Cluster,
  options: ResourceOptions & { readonly namespace?: string },
  { subject, namespace }: { subject: string; namespace: string },
): Promise<boolean> {
  if (options.namespace !== undefined) return false;
  const current = await contextNamespace(cluster, options);
  if (current === namespace) return true;
  warn(
    `${subject} stays in the namespace ${namespace}, although the context's is ${current}. ` +
      `Pass namespace: "${namespace}" to confirm that, or another to move it.`,
  );
  return false;
}
