import type { Installation } from "../../lifecycle/current.js";
import { type Operation, withOperation } from "../operation.js";
import {
  type Candidate,
  distrustfulPairs,
  warningsAbout,
  problemsOf,
  untrustedCa,
} from "./checks.js";
import { parseEndpoints, type Problem, readEndpoint, resolveEndpoint } from "./endpoint.js";
import { type Link, linksOf, readIdleMember, readMember } from "./member.js";
import type { MeshConnectOptions, MeshDisconnectOptions, MeshResult } from "./options.js";
import { Checklist, editPeers, type PeerEdit } from "./edit-peers.js";
import { hasForeignBundle, readCredentials, withTrusted } from "./trust.js";
import { type PeerEntry, usesApiServer, withoutPeers, withPeers } from "./values.js";

/** `local` is the operation on the cluster that the call was made on. */
export async function connectClusters(
  local: Operation,
  clusters: readonly Installation[],
  options: MeshConnectOptions,
): Promise<MeshResult> {
  const { run } = local;
  const { signal } = run;
  const stated = parseEndpoints(options.endpoints);
  const checklist = new Checklist(signal);
  const candidates = await readEach(clusters, checklist, async (installation) => {
    const [member, credentials] = await Promise.all([
      withOperation(run, installation, options, readIdleMember),
      readCredentials(installation, signal),
    ]);
    return member ? { ...member, ...credentials, installation } : notInstalled(installation);
  });
  // Without this cluster nothing can be joined, but the others' problems are still worth listing.
  const hasLocal = candidates[0]?.installation === clusters[0];
  const links = linksOf(candidates, hasLocal ? options.mode : "mesh");

  checklist.add(...problemsOf(candidates, options.recoverPending));
  if (!options.allowMismatchingCa) {
    for (const [a, b] of distrustfulPairs(links)) {
      checklist.add(
        `${a.label} and ${b.label} have different CAs. Install one with the other's mesh.readCa() as tls.ca, or pass allowMismatchingCa`,
      );
    }
  }
  for (const name of stated.keys()) {
    if (candidates.length < clusters.length || candidates.some((c) => c.name === name)) continue;
    checklist.add(`endpoints names ${name}, which is none of these clusters`);
  }
  // Only a cluster that is somebody's peer needs an address.
  const peers = [...new Set(links.flatMap(({ to }) => to))];
  const serving = peers.filter(({ installed }) => usesApiServer(installed.config));
  const entries = await checklist.each<Candidate, PeerEntry>(serving, async (peer) => {
    const given = stated.get(peer.name) ?? (await readEndpoint(peer.installation, signal));
    const found = "addresses" in given ? await resolveEndpoint(given, options, signal) : given;
    if ("ips" in found) return found;
    return { problem: `${found.problem}. Wait with mesh.status, or pass endpoints` };
  });
  checklist.throwIfFailed();

  const warnings = [...warningsAbout(candidates), ...trustLeftToUser(links)];
  for (const message of warnings) local.warn(message);
  const now = new Date();
  const edits = links.map((link) => connectionOf(link, entries, now));
  const result = await editPeers(run, edits, checklist, options);
  return { ...result, warnings: [...warnings, ...result.warnings] };
}

/** Reads the clusters side by side, and labels them for messages by their place in the call. */
async function readEach<C, T extends { readonly name: string }>(
  clusters: readonly C[],
  checklist: Checklist,
  read: (cluster: C) => Promise<T | Problem>,
): Promise<(T & { label: string })[]> {
  const places = clusters.map((cluster, index) => ({
    cluster,
    label: index === 0 ? "this cluster" : `remote ${index}`,
  }));
  const found = await checklist.each(places, ({ cluster }) => read(cluster));
  return [...found].map(([{ label }, each]) => ({ ...each, label: `${label} (${each.name})` }));
}

function notInstalled({ release, namespace }: Installation): Problem {
  return { problem: `it has no release ${release} in ${namespace}. Install Cilium there` };
}

function connectionOf(
  { from, to }: Link<Candidate>,
  entries: ReadonlyMap<Candidate, PeerEntry>,
  now: Date,
): PeerEdit {
  const linked = [...entries].filter(([peer]) => to.includes(peer));
  const peers = new Map(linked.map(([{ name }, entry]) => [name, entry]));
  const untrusted = to.flatMap((peer) => untrustedCa(from, peer) ?? []);
  return {
    ...from,
    edit(config, { version }) {
      const joined = withPeers(config, version, peers);
      if (!from.ca || untrusted.length === 0 || hasForeignBundle(config)) return joined;
      return withTrusted(joined, [from.ca, ...untrusted], now);
    },
  };
}

/** Warns of CA bundles that the call does not write: another tool's, or a remote's with `unicast`. */
function trustLeftToUser(links: readonly Link<Candidate>[]): string[] {
  const isWritten = (cluster: Candidate): boolean =>
    links.some(({ from }) => from === cluster) && !hasForeignBundle(cluster.installed.config);
  return distrustfulPairs(links)
    .flatMap(([a, b]): [Candidate, Candidate][] => [
      [a, b],
      [b, a],
    ])
    .filter(([cluster, peer]) => !isWritten(cluster) && untrustedCa(cluster, peer))
    .map(
      ([cluster, peer]) =>
        `This call leaves the CA bundle of ${cluster.name} alone. Make sure that it holds the CA of ${peer.name}.`,
    );
}

/** A string is the name of a cluster that cannot be asked, and is only removed from the others. */
export async function disconnectClusters(
  { run }: Operation,
  clusters: readonly (Installation | string)[],
  options: MeshDisconnectOptions,
): Promise<MeshResult> {
  const checklist = new Checklist(run.signal);
  const read = async (
    cluster: Installation | string,
  ): Promise<{ name: string; installation?: Installation } | Problem> => {
    if (typeof cluster === "string") return { name: cluster };
    const member = await readMember(cluster, run.signal);
    return member ? { name: member.name, installation: cluster } : notInstalled(cluster);
  };
  const found = await readEach(clusters, checklist, read);
  if (found.length < clusters.length) {
    checklist.add("To part from a remote that is gone, pass its cluster.name in its place");
  }
  checklist.throwIfFailed();

  const edits = linksOf(found, options.mode).flatMap(({ from, to }): PeerEdit[] => {
    const { installation } = from;
    const names = to.map(({ name }) => name);
    if (!installation) return [];
    return [{ ...from, installation, edit: (config) => withoutPeers(config, names) }];
  });
  return editPeers(run, edits, checklist, options);
}
