import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import { trueCondition } from "../../../apply/internal.js";
import { invalidOption, type KubeObject, messageOf, untilAborted } from "../../../core/internal.js";
import { formatRef, listAt, numberAt, textAt } from "../../../manifest/internal.js";
import type { Installation } from "../../lifecycle/current.js";
import { meshServiceRef } from "../../workloads/components.js";
import type { MeshConnectOptions, MeshStatus } from "./options.js";
import type { PeerEntry } from "./values.js";

export type Endpoint = NonNullable<MeshStatus["endpoint"]>;

export interface Problem {
  readonly problem: string;
}

/** Where other clusters reach this one's mesh API server. */
export async function readEndpoint(
  { cluster, namespace }: Installation,
  signal: AbortSignal,
): Promise<Endpoint | Problem> {
  const ref = meshServiceRef(namespace);
  const service = await cluster.get(ref, { signal });
  if (!service) return { problem: `${formatRef(ref)} does not exist` };
  const serviceType = textAt(service, "spec", "type") ?? "ClusterIP";
  const onNodes = serviceType === "NodePort";
  const addresses = onNodes
    ? nodeAddress(await cluster.list({ apiVersion: "v1", kind: "Node" }, { signal }))
    : serviceAddresses(service, serviceType);
  const port = numberAt(listAt(service, "spec", "ports")[0], onNodes ? "nodePort" : "port");
  if (addresses.length > 0 && port) return { serviceType, addresses, port };
  return {
    problem: onNodes
      ? `no node has an address for ${formatRef(ref)}`
      : `${formatRef(ref)}, of type ${serviceType}, has no address yet`,
  };
}

function serviceAddresses(service: KubeObject, type: string): string[] {
  if (type !== "LoadBalancer") {
    return [textAt(service, "spec", "clusterIP") ?? ""].filter((address) => isIP(address));
  }
  return listAt(service, "status", "loadBalancer", "ingress").flatMap(
    (ingress) => textAt(ingress, "ip") ?? textAt(ingress, "hostname") ?? [],
  );
}

/** One node's only: peers roll their pods when the list changes, as it would with every node. */
function nodeAddress(nodes: readonly KubeObject[]): string[] {
  const ready = nodes.filter((node) => trueCondition(node, "Ready"));
  // Before a network is installed, no node is ready.
  return [...ready, ...nodes]
    .flatMap((node) => [...addressesOf(node, "ExternalIP"), ...addressesOf(node, "InternalIP")])
    .slice(0, 1);
}

function addressesOf(node: KubeObject, type: string): string[] {
  return listAt(node, "status", "addresses")
    .filter((entry) => textAt(entry, "type") === type)
    .flatMap((entry) => textAt(entry, "address") ?? []);
}

/** Peers need addresses: the server's certificate is not valid for a load balancer's name. */
export async function resolveEndpoint(
  { addresses, port }: Endpoint,
  { resolveHost = systemResolver }: MeshConnectOptions,
  signal: AbortSignal,
): Promise<PeerEntry | Problem> {
  const ips: string[] = [];
  for (const address of addresses) {
    const unresolved = (why: string): Problem => ({
      problem: `the load balancer's name ${address} does not resolve (${why})`,
    });
    try {
      const found = isIP(address) ? [address] : await untilAborted(resolveHost(address), signal);
      if (found.length === 0 || !found.every((ip) => isIP(ip))) return unresolved("no IP address");
      ips.push(...found);
    } catch (error) {
      signal.throwIfAborted();
      return unresolved(messageOf(error));
    }
  }
  return entryOf(ips, port);
}

async function systemResolver(host: string): Promise<string[]> {
  return (await lookup(host, { all: true })).map(({ address }) => address);
}

export function parseEntry(option: string, texts: readonly string[]): PeerEntry {
  const parts = texts.map((text) => {
    const [, v6, v4, port] = /^(?:\[(.+)\]|([\d.]+)):(\d{1,5})$/.exec(text) ?? [];
    return { ip: v6 ?? v4 ?? "", port: Number(port) };
  });
  const port = parts[0]?.port ?? 0;
  if (port < 1 || port > 65_535 || !parts.every((part) => isIP(part.ip) && part.port === port)) {
    throw invalidOption(option, texts.join(", "), "a list of IP:PORT, all with one port");
  }
  const ips = parts.map(({ ip }) => ip);
  return entryOf(ips, port);
}

/** Sorted, since resolvers rotate their answers and a repeat should change nothing. */
function entryOf(ips: readonly string[], port: number): PeerEntry {
  return { ips: [...new Set(ips)].sort(), port };
}
