import type { Owner } from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import { KubewrightError } from "../../core/internal.js";
import type { History, Revision } from "../../helm/internal.js";
import { listAt, textAt } from "../../manifest/internal.js";
import type { StoredValues } from "../values/origins.js";

/** The server names the manager of our records after the client. */
const RECORD_MANAGER = "kubewright";

/** Where a release is, or is to be. */
export interface Installation {
  readonly cluster: Cluster;
  readonly namespace: string;
  readonly release: string;
  /** Whether the caller named the release, and so expects that there is one. */
  readonly isNamed?: boolean;
}

/** The revision that the next one builds on. */
export interface CurrentRevision extends StoredValues {
  readonly revision: Revision;
  /** The chart's. */
  readonly version: string;
}

export function toOwner({ release: name, namespace }: Installation): Owner {
  return { type: "release", name, namespace };
}

/**
 * The newest revision counts even if it failed. Its objects were most likely written, and only the
 * wait ran out, so to build on the one before would be a rollback that nobody asked for.
 */
export function currentIn(history: History): CurrentRevision | undefined {
  const revision = history.active.at(-1);
  return revision && describeRevision(revision);
}

export function describeRevision(revision: Revision): CurrentRevision {
  const { chart, values, labels } = revision.release();
  const managers = listAt(revision.secret, "metadata", "managedFields").map((entry) =>
    textAt(entry, "manager"),
  );
  const isForeign = managers.length > 0 && !managers.includes(RECORD_MANAGER);
  return { revision, version: chart.version, config: values, labels, isForeign };
}

/** Like `currentIn`, but throws RELEASE_NOT_FOUND if there is no release. */
export function requireCurrent(history: History): CurrentRevision {
  const current = currentIn(history);
  if (current) return current;
  const { name: release, namespace } = history.owner;
  throw new KubewrightError(
    "RELEASE_NOT_FOUND",
    `There is no release ${release} in the namespace ${namespace}. Install Cilium first, or give ` +
      "new Cilium() the namespace and release that it has.",
  );
}
