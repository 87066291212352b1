import type { X509Certificate } from "node:crypto";
import type { Link, Member } from "./member.js";
import { bundleTrusts, type Credentials, isSameCa, NO_CLIENT_CERTIFICATE } from "./trust.js";
import { usesApiServer } from "./values.js";
import type { Installation } from "../../lifecycle/current.js";

/** A cluster that is about to be joined. */
export interface Candidate extends Member, Credentials {
  readonly installation: Installation;
  /** Identifies it in messages, since two clusters may have the same name. */
  readonly label: string;
}

/** Why the clusters cannot be in one mesh, in any mode. */
export function problemsOf(candidates: readonly Candidate[], recoverPending = false): string[] {
  const own = candidates.flatMap((each) =>
    ownProblems(each, recoverPending).map((p) => `${each.label}: ${p}`),
  );
  const shared = pairsOf(candidates).flatMap(([a, b]) =>
    clashes(a, b).map((clash) => `${a.label} and ${b.label} ${clash}`),
  );
  return [...own, ...shared];
}

function ownProblems(
  { name, id, maxClusters, installed, ca }: Candidate,
  recoverPending: boolean,
): string[] {
  const problems: string[] = [];
  if (name === "default") problems.push("it has no name of its own. Set cluster.name");
  if (!Number.isInteger(id) || id < 1 || id > maxClusters) {
    problems.push(`its id is ${id}. Set cluster.id to a number from 1 to ${maxClusters}`);
  }
  if (!usesApiServer(installed.config)) problems.push("its mesh is off. Call mesh.enable on it");
  else if (!ca) problems.push("it has no readable CA certificate in the Secret cilium-ca");
  const isRecovered = recoverPending && installed.status.startsWith("pending-");
  if (!isRecovered && !["deployed", "failed"].includes(installed.status)) {
    problems.push(`its release is ${installed.status}. Let that finish`);
  }
  return problems;
}

function clashes(a: Candidate, b: Candidate): string[] {
  const found: string[] = [];
  if (a.name === b.name && a.name !== "default") {
    found.push("have the same name. Give each its own cluster.name");
  }
  if (a.id === b.id && a.id !== 0) {
    found.push(`both have the id ${a.id}. Give each its own cluster.id`);
  }
  if (a.maxClusters !== b.maxClusters) {
    found.push(
      `allow ${a.maxClusters} and ${b.maxClusters} clusters. clustermesh.maxConnectedClusters must be the same`,
    );
  }
  return found;
}

/** The CA of `peer`, if `cluster` would refuse the certificates that it signs. */
export function untrustedCa(cluster: Candidate, peer: Candidate): X509Certificate | undefined {
  if (!cluster.ca || !peer.ca || isSameCa(cluster.ca, peer.ca)) return undefined;
  return bundleTrusts(cluster.installed.config, peer.ca) ? undefined : peer.ca;
}

/** The linked pairs of which one does not trust the other. Each end checks the other's certificate. */
export function distrustfulPairs(links: readonly Link<Candidate>[]): [Candidate, Candidate][] {
  const areLinked = (a: Candidate, b: Candidate): boolean =>
    links.some(({ from, to }) => from === a && to.includes(b));
  return pairsOf([...new Set(links.flatMap(({ from, to }) => [from, ...to]))]).filter(
    ([a, b]) => areLinked(a, b) && (untrustedCa(a, b) ?? untrustedCa(b, a)) !== undefined,
  );
}

/** What is likely to keep traffic from flowing, but cannot be told for sure from here. */
export function warningsAbout(candidates: readonly Candidate[]): string[] {
  const warnings = candidates
    .filter(({ hasClientCertificate }) => !hasClientCertificate)
    .map(({ label }) => `In ${label}, ${NO_CLIENT_CERTIFICATE}.`);
  for (const [a, b] of pairsOf(candidates)) {
    const both = `${a.name} and ${b.name}`;
    if (transportOf(a) !== transportOf(b)) {
      warnings.push(
        `The clusters ${both} route differently: ${transportOf(a)} and ${transportOf(b)}.`,
      );
    }
    const pool = podPoolOf(a);
    if (pool && pool === podPoolOf(b)) {
      warnings.push(
        `The clusters ${both} both take pod addresses from ${pool}, and a mesh needs them to differ. See ipam.operator.clusterPoolIPv4PodCIDRList.`,
      );
    }
  }
  return warnings;
}

function transportOf({ settings }: Member): string {
  const mode = settings["routing-mode"] ?? "tunnel";
  return mode === "tunnel" ? (settings["tunnel-protocol"] ?? "vxlan") : mode;
}

function podPoolOf({ settings }: Member): string | undefined {
  return settings["ipam"] === "cluster-pool" ? settings["cluster-pool-ipv4-cidr"] : undefined;
}

function pairsOf<T>(items: readonly T[]): [T, T][] {
  return items.flatMap((a, index) => items.slice(index + 1).map((b): [T, T] => [a, b]));
}
