import { printable } from "../../core/internal.js";
import type { ApiAddress, Ask } from "./facts.js";
import type { Finding, Flavor } from "./flavor.js";

/** `URL` would drop a port of 443. A path means a gateway, which agents cannot speak to. */
const HOST_AND_PORT = /^\w+:\/\/(?:[^/@]*@)?(?:\[([^\]]+)\]|([^/:]+)):(\d+)\/?$/;
const ENDPOINT_REASON = "the EndpointSlice default/kubernetes says so";

/** Where agents find the API server when no kube-proxy serves its Service address. */
export function findApiAddress(
  flavor: Flavor,
  ask: Ask,
  warn: (message: string) => void,
): Finding<ApiAddress> | undefined {
  // kind's kubeconfig names a port that is published on the host, outside the nodes' network.
  if (flavor === "kind") {
    const endpoint = ask("apiEndpoint");
    return endpoint ? [endpoint, ENDPOINT_REASON] : undefined;
  }
  const [, bracketed, plain, port] = HOST_AND_PORT.exec(ask("server") ?? "") ?? [];
  const host = bracketed ?? plain;
  if (host === undefined) return undefined;
  const direct: Finding<ApiAddress> = [{ host, port: Number(port) }, "the server's URL says so"];
  if (!isLoopback(host) || ask("nodes")?.length === 1) return direct;

  const endpoint = ask("apiEndpoint");
  const problem = `The kubeconfig reaches the API server at ${printable(host)}, a loopback address`;
  const remedy = "Set k8sServiceHost and k8sServicePort to an address that every node can reach.";
  if (endpoint && !isLoopback(endpoint.host)) {
    warn(`${problem}, so agents will use one API server's own, ${endpoint.host}. ${remedy}`);
    return [endpoint, ENDPOINT_REASON];
  }
  warn(`${problem}, which agents on other nodes will not reach. ${remedy}`);
  return direct;
}

function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d+){3}|0\.0\.0\.0|::1?)$/i.test(host);
}
