import type { Installation } from "../../installation.js";
import {
  type Candidate,
  distrustfulPairs,
  doubtsAbout,
  problemsOf,
  untrustedCa,
} from "./checks.js";
import { parseEndpoints, type Problem, readEndpoint, resolveEndpoint } from "./endpoint.js";
import { type Link, linksOf, type Member, readIdleMember, readMember } from "./member.js";
import type { MeshConnectOptions, MeshDisconnectOptions, MeshResult } from "./options.js";
import { Checklist, placeOf, rewire, type Rewiring } from "./rewire.js";
import { hasForeignBundle, readCredentials, withTrusted } from "./trust.js";
import { type PeerEntry, usesApiServer, withoutPeers, withPeers } from "./values.js";

export async function connectClusters(
  local: Installation,
  remotes: readonly Installation[],
  options: MeshConnectOptions,
  signal: AbortSignal,
): Promise<MeshResult> {
  const { mode } = options;
  const stated = parseEndpoints(options.endpoints);
  const checklist = new Checklist(signal);
  const candidates = await readCandidates([local, ...remotes], checklist, signal);
  // Without this cluster nothing can be joined, but the others' problems are still worth listing.
  const links = linksOf(candidates, candidates[0]?.installation === local ? mode : "mesh");

  checklist.add(...problemsOf(candidates, options.recoverPending));
  if (!options.allowMismatchingCa) {
    for (const [a, b] of distrustfulPairs(links)) {
      checklist.add(
        `${a.label} and ${b.label} have different CAs. Install one with the other's mesh.readCa() as tls.ca, or pass allowMismatchingCa`,
      );
    }
  }
  for (const name of stated.keys()) {
    if (candidates.length <= remotes.length || candidates.some((c) => c.name === name)) continue;
    checklist.add(`endpoints names ${name}, which is none of these clusters`);
  }
  const entries = await findEntries(links, checklist, async ({ name, installation }) => {
    const endpoint = stated.get(name) ?? (await readEndpoint(installation, signal));
    return "addresses" in endpoint ? resolveEndpoint(endpoint, options, signal) : endpoint;
  });
  checklist.throwIfFailed();

  const doubts = [...doubtsAbout(candidates), ...trustLeftToUser(links)];
  for (const message of doubts) local.cluster.emit({ type: "warning", message });
  const now = new Date();
  const rewirings = links.map((link) => rewiringOf(link, entries, now));
  const result = await rewire(rewirings, checklist, options, signal);
  return { ...result, warnings: [...doubts, ...result.warnings] };
}

async function readCandidates(
  installations: readonly Installation[],
  checklist: Checklist,
  signal: AbortSignal,
): Promise<Candidate[]> {
  const places = installations.map((installation, i) => ({ installation, label: placeOf(i) }));
  const found = await checklist.each(places, ({ installation }) =>
    Promise.all([readIdleMember(installation, signal), readCredentials(installation, signal)]),
  );
  return [...found].flatMap(([{ installation, label }, [member, credentials]]) => {
    if (member) return { ...member, ...credentials, label: `${label} (${member.name})` };
    checklist.addNotInstalled(label, installation);
    return [];
  });
}

/** Only a cluster that is somebody's peer needs an address. */
async function findEntries(
  links: readonly Link<Candidate>[],
  checklist: Checklist,
  find: (peer: Candidate) => Promise<PeerEntry | Problem>,
): Promise<Map<string, PeerEntry>> {
  const peers = [...new Set(links.flatMap(({ to }) => to))];
  const serving = peers.filter(({ installed }) => usesApiServer(installed.config));
  const entries = new Map<string, PeerEntry>();
  for (const [{ name, label }, found] of await checklist.each(serving, find)) {
    if ("ips" in found) entries.set(name, found);
    else checklist.add(`${label}: ${found.problem}. Wait with mesh.status, or pass endpoints`);
  }
  return entries;
}

function rewiringOf(
  { from, to }: Link<Candidate>,
  entries: ReadonlyMap<string, PeerEntry>,
  now: Date,
): Rewiring {
  const peers = new Map([...entries].filter(([name]) => to.some((peer) => peer.name === name)));
  const strangers = to.flatMap((peer) => untrustedCa(from, peer) ?? []);
  return {
    label: from.label,
    member: from,
    edit(config, { version }) {
      const joined = withPeers(config, version, peers);
      if (!from.ca || strangers.length === 0 || hasForeignBundle(config)) return joined;
      return withTrusted(joined, [from.ca, ...strangers], now);
    },
  };
}

/** A bundle that something else fills, or on a remote that `unicast` leaves alone. */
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
  clusters: readonly (Installation | string)[],
  options: MeshDisconnectOptions,
  signal: AbortSignal,
): Promise<MeshResult> {
  const checklist = new Checklist(signal);
  const places = clusters.map((cluster, index) => ({ cluster, label: placeOf(index) }));
  const found = await checklist.each(places, async ({ cluster }) =>
    typeof cluster === "string" ? undefined : readMember(cluster, signal),
  );
  const parties = [...found].flatMap(
    ([{ cluster, label }, member]): { name: string; label: string; member?: Member }[] => {
      if (member) return [{ name: member.name, label: `${label} (${member.name})`, member }];
      if (typeof cluster === "string") return [{ name: cluster, label }];
      checklist.addNotInstalled(label, cluster);
      return [];
    },
  );
  if (parties.length < clusters.length) {
    checklist.add("To part from a remote that is gone, pass its cluster.name in its place");
  }
  checklist.throwIfFailed();

  const rewirings = linksOf(parties, options.mode).flatMap(
    ({ from: { label, member }, to }): Rewiring[] => {
      const names = to.map(({ name }) => name);
      return member ? [{ label, member, edit: (config) => withoutPeers(config, names) }] : [];
    },
  );
  return rewire(rewirings, checklist, options, signal);
}
