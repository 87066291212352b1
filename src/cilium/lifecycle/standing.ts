import type { Owner } from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import { KubewrightError } from "../../core/internal.js";
import { History, type Revision } from "../../helm/internal.js";
import { listAt, textAt } from "../../manifest/internal.js";
import type { Stored } from "../values/memory.js";

/** The server names the manager of our records after the client. */
const RECORD_MANAGER = "kubewright";

/** Where a release is, or is to be. */
export interface Site {
  readonly cluster: Cluster;
  readonly namespace: string;
  readonly release: string;
}

/** The revision that the next one builds on. */
export interface Standing extends Stored {
  readonly revision: Revision;
  /** The chart's. */
  readonly version: string;
}

/** A release's revisions, and the one among them that stands. */
interface Reading {
  readonly basis: History;
  readonly standing: Standing | undefined;
}

/** The release as it is now. */
export async function readStanding(site: Site, signal: AbortSignal): Promise<Reading> {
  return readingOf(await History.read(site.cluster, releaseOwner(site), signal));
}

/** What a new revision can build on, which a release in a terminating namespace is not. */
export async function readLasting(site: Site, signal: AbortSignal): Promise<Reading> {
  return readingOf(await History.readLasting(site.cluster, releaseOwner(site), signal));
}

export function releaseOwner({ release: name, namespace }: Site): Owner {
  return { type: "release", name, namespace };
}

/**
 * The newest revision counts even if it failed. Its objects were most likely written, and only the
 * wait ran out, so to build on the one before would be a rollback that nobody asked for.
 */
function readingOf(basis: History): Reading {
  const revision = basis.standing.at(-1);
  return { basis, standing: revision && standingOf(revision) };
}

export function standingOf(revision: Revision): Standing {
  const { chart, values, labels } = revision.release();
  const managers = listAt(revision.secret, "metadata", "managedFields").map((entry) =>
    textAt(entry, "manager"),
  );
  const isForeign = managers.length > 0 && !managers.includes(RECORD_MANAGER);
  return { revision, version: chart.version, config: values, labels, isForeign };
}

export function required(standing: Standing | undefined, { namespace, release }: Site): Standing {
  if (standing) return standing;
  throw new KubewrightError(
    "RELEASE_NOT_FOUND",
    `There is no release ${release} in the namespace ${namespace}. Install Cilium first, or give ` +
      "new Cilium() the namespace and release that it has.",
  );
}
