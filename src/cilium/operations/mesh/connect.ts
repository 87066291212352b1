import type { X509Certificate } from "node:crypto";
import type { Run } from "../../../apply/internal.js";
import { bulletList, KubewrightError, printable } from "../../../core/internal.js";
import type { Installation } from "../../lifecycle/current.js";
import { workloadRef } from "../../workloads/components.js";
import {
  type Edit,
  type Operation,
  type OperationResult,
  type ReconfigureOptions,
  withOperation,
} from "../operation.js";
import { parseEntry, type Problem, readEndpoint, resolveEndpoint } from "./endpoint.js";
import { type Link, linksOf, type Member, readIdleMember, readMember } from "./member.js";
import type { MeshConnectOptions, MeshDisconnectOptions, MeshResult } from "./options.js";
import {
  bundleTrusts,
  type Credentials,
  hasForeignBundle,
  isSameCa,
  NO_CLIENT_CERTIFICATE,
  readCredentials,
  withTrusted,
} from "./trust.js";
import { type PeerEntry, usesApiServer, withoutPeers, withPeers } from "./values.js";

/** The change to one cluster's values. */
interface PeerEdit {
  readonly name: string;
  readonly label: string;
  readonly installation: Installation;
  readonly edit: Edit;
}

/** `local` is the operation on the cluster that the call was made on. */
export async function connectClusters(
  local: Operation,
  clusters: readonly Installation[],
  options: MeshConnectOptions,
): Promise<MeshResult> {
  const { run } = local;
  const { signal } = run;
  const stated = new Map(
    Object.entries(options.endpoints ?? {}).map(([name, texts]) => [name, parseEntry(name, texts)]),
  );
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

/**
 * Plans the change on every cluster, writes one after the other, and only then waits: a cluster's
 * pods may need its peers to know of it.
 */
async function editPeers(
  run: Run,
  edits: readonly PeerEdit[],
  checklist: Checklist,
  options: ReconfigureOptions,
): Promise<MeshResult> {
  const write = ({ installation, edit }: PeerEdit, dryRun: boolean): Promise<OperationResult> =>
    withOperation(run, installation, { ...options, dryRun }, async (operation) => {
      await operation.edit(edit);
      return operation.result();
    });

  const planned = await checklist.each(edits, (edit) => write(edit, true));
  checklist.throwIfFailed();
  if (options.dryRun) return resultOf(planned);

  const written = new Map<PeerEdit, OperationResult>();
  const fail = (error: unknown, { label }: PeerEdit): never => {
    if (!(error instanceof KubewrightError)) throw error;
    const done = [...written.keys()].map(({ name }) => name).join(", ") || "none";
    throw error.amend({
      message: `On ${printable(label)}: ${error.message}\nClusters that have their new peers: ${printable(done)}. Make the same call again to finish.`,
    });
  };
  for (const edit of edits) {
    written.set(edit, await write(edit, false).catch((error: unknown) => fail(error, edit)));
  }
  await Promise.all(
    [...written].map(([edit, { changes }]) =>
      withOperation(run, edit.installation, options, (operation) => {
        operation.changes.push(...changes);
        return operation.waitForRollout([workloadRef("mesh", edit.installation.namespace)]);
      }).catch((error: unknown) => fail(error, edit)),
    ),
  );
  return resultOf(written);
}

function resultOf(results: ReadonlyMap<PeerEdit, OperationResult>): MeshResult {
  const clusters = [...results].map(([{ name }, { changes }]) => ({ name, changes }));
  const warnings = [...results].flatMap(([{ name }, result]) =>
    result.warnings.map((message) => `On ${printable(name)}: ${message}`),
  );
  const hasChanges = [...results.values()].some((result) => result.hasChanges);
  return { changes: clusters.flatMap(({ changes }) => changes), hasChanges, clusters, warnings };
}

/** Gathers what is wrong with several clusters, so that one error can list it all. */
class Checklist {
  readonly #problems: string[] = [];
  #cause: KubewrightError | undefined;

  constructor(private readonly signal: AbortSignal) {}

  add(...problems: readonly string[]): void {
    this.#problems.push(...problems);
  }

  /** Runs a check side by side on each item. Its problems are listed in the items' order. */
  async each<T extends { readonly label: string }, R extends object>(
    items: readonly T[],
    check: (item: T) => Promise<R | Problem>,
  ): Promise<Map<T, R>> {
    const checks = items.map((item) => [item, check(item)] as const);
    await Promise.allSettled(checks.map(([, outcome]) => outcome));
    this.signal.throwIfAborted();
    const results = new Map<T, R>();
    for (const [item, outcome] of checks) {
      const result = await outcome.catch((error: unknown) => {
        if (!(error instanceof KubewrightError)) throw error;
        this.#cause ??= error;
        return { problem: error.message };
      });
      if ("problem" in result) this.add(`${item.label}: ${result.problem}`);
      else results.set(item, result);
    }
    return results;
  }

  throwIfFailed(): void {
    if (this.#problems.length === 0) return;
    const lines = this.#problems.map((problem) =>
      `${problem.replace(/\.$/, "")}.`.split("\n").map(printable).join("\n"),
    );
    throw new KubewrightError(
      "MESH_CHECK_FAILED",
      `No cluster was changed, because the mesh's checks failed:\n${bulletList(lines)}`,
      { cause: this.#cause },
    );
  }
}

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
function untrustedCa(cluster: Candidate, peer: Candidate): X509Certificate | undefined {
  if (!cluster.ca || !peer.ca || isSameCa(cluster.ca, peer.ca)) return undefined;
  return bundleTrusts(cluster.installed.config, peer.ca) ? undefined : peer.ca;
}

/** The linked pairs of which one does not trust the other. Each end checks the other's certificate. */
function distrustfulPairs(links: readonly Link<Candidate>[]): [Candidate, Candidate][] {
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
