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

/** The release as it is now. Undefined if there is none. */
export async function readStanding(site: Site, signal: AbortSignal): Promise<Standing | undefined> {
  return standingIn(await History.read(site.cluster, releaseOwner(site), signal));
}

export function releaseOwner({ release: name, namespace }: Site): Owner {
  return { type: "release", name, namespace };
}

/**
 * The newest revision counts even if it failed. Its objects were most likely written, and only the
 * wait ran out, so to build on the one before would be a rollback that nobody asked for.
 */
export function standingIn(history: History): Standing | undefined {
  const revision = history.standing.at(-1);
  return revision && standingOf(revision);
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
