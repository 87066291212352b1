import { isLocked, whenUnlocked } from "../../../apply/internal.js";
import { recordRef } from "../../../helm/internal.js";
import { fieldAt, textAt } from "../../../manifest/internal.js";
import { type Installed, readInstalled } from "../installed.js";
import type { Operation } from "../operation.js";
import { type Installation, toOwner } from "../../lifecycle/current.js";
import { readSettings } from "../../workloads/config-map.js";
import type { MeshMode } from "./options.js";

/** A cluster that has Cilium, as the mesh knows it. */
export interface Member {
  readonly installed: Installed;
  /** What the agents run with, which a chart's default or an override may have decided. */
  readonly settings: Readonly<Record<string, string>>;
  readonly name: string;
  readonly id: number;
  readonly maxClusters: number;
}

/** One cluster, and those that it has as peers. */
export interface Link<T> {
  readonly from: T;
  readonly to: readonly T[];
}

/** Undefined if Cilium is not installed. */
export async function readMember(
  installation: Installation,
  signal: AbortSignal,
): Promise<Member | undefined> {
  const [installed, settings = {}] = await Promise.all([
    readInstalled(installation, signal),
    readSettings(installation, signal),
  ]);
  if (!installed) return undefined;
  // Without its ConfigMap, a release is still a member, and still lists its peers.
  const { config } = installed;
  return {
    installed,
    settings,
    name: settings["cluster-name"] || (textAt(config, "cluster", "name") ?? "default"),
    id: Number(settings["cluster-id"] ?? fieldAt(config, ["cluster", "id"]) ?? 0),
    maxClusters: Number(settings["max-connected-clusters"] ?? 255),
  };
}

/** Waits for any call of ours that is writing the release, but not for one that helm left pending. */
export async function readIdleMember({
  run,
  installation,
}: Operation): Promise<Member | undefined> {
  const { cluster, signal } = run;
  let member = await readMember(installation, signal);
  let awaited: number | undefined;
  while (member?.installed.status.startsWith("pending-") && member.installed.revision !== awaited) {
    awaited = member.installed.revision;
    const ref = recordRef(toOwner(installation), awaited);
    const idle = await whenUnlocked(run, await cluster.get(ref, { signal }));
    member = await readMember(installation, signal);
    // A lock that is still there has expired: its run was killed, and the next one takes over.
    if (idle && isLocked(idle) && member?.installed.revision === awaited) {
      return { ...member, installed: { ...member.installed, status: "failed" } };
    }
  }
  return member;
}

/** `clusters` starts with the one that the call was made on. */
export function linksOf<T>(clusters: readonly T[], mode: MeshMode = "bidirectional"): Link<T>[] {
  const links = clusters.map((from, index) => ({
    from,
    to: index === 0 || mode === "mesh" ? clusters.toSpliced(index, 1) : clusters.slice(0, 1),
  }));
  return mode === "unicast" ? links.slice(0, 1) : links;
}
