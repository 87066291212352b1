import type { Installation } from "../../installation.js";
import { placeOf, Checklist } from "./checklist.js";
import { linksOf, type Member, readMember } from "./member.js";
import type { MeshDisconnectOptions, MeshResult } from "./options.js";
import { rewire, type Rewiring } from "./rewire.js";
import { withoutPeers } from "./values.js";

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
