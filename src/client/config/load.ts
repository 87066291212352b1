import type { Connection } from "./connection.js";
import { chooseCredentials } from "./credentials/choose.js";
import { readEndpoint } from "./endpoint.js";
import { type Host, thisHost } from "./host.js";
import { impersonationHeaders } from "./impersonation.js";
import type { ConnectionOptions } from "./options.js";
import { findTarget } from "./sources/find.js";
import type { Target } from "./target.js";

/**
 * Reads the configuration, but runs no plugin and sends no request. KUBECONFIG_NOT_FOUND and
 * CONTEXT_NOT_FOUND may pass with time; INVALID_KUBECONFIG needs the user's attention.
 */
export async function loadConnection(
  options: ConnectionOptions,
  signal: AbortSignal,
  host: Host = thisHost(),
): Promise<Connection> {
  const find = (until: AbortSignal): Promise<Target> => findTarget(options, host, until);
  const target = await find(signal);
  const endpoint = await readEndpoint(target.cluster, host.env, signal);
  const askAgain = typeof options.kubeconfig === "function" ? find : undefined;
  return {
    ...endpoint,
    contextName: target.contextName,
    clusterName: target.clusterName,
    namespace: target.namespace,
    headers: impersonationHeaders(target.user, options.impersonate),
    ...chooseCredentials(target, { endpoint, host }, askAgain),
  };
}
