import type { Run } from "../../apply/internal.js";
import { History, valuesAt } from "../../helm/internal.js";
import type { FieldPath } from "../../manifest/internal.js";
import { gatherFacts } from "../detect/cluster-facts.js";
import {
  currentIn,
  type CurrentRevision,
  type Installation,
  toOwner,
} from "../lifecycle/current.js";
import { detectFlavor, type Flavor } from "../values/flavor.js";
import { originsOf } from "../values/origins.js";
import type { Values } from "../values/tree.js";

/** What the newest revision of the release holds. */
export interface Installed {
  /** The chart's version, such as `1.19.6`. */
  readonly version: string;
  readonly revision: number;
  /** Helm's word, such as `deployed` or `failed`. */
  readonly status: string;
  /** The stored values, without the chart's defaults. They may hold secrets. */
  readonly config: Values;
  /** The places in `config` that hold decrypted values. */
  readonly decrypted: readonly FieldPath[];
}

/** Undefined if Cilium is not installed. */
export async function readInstalled(
  installation: Installation,
  signal: AbortSignal,
): Promise<Installed | undefined> {
  const current = currentIn(
    await History.read(installation.cluster, toOwner(installation), signal),
  );
  if (!current) return undefined;
  const { revision, status } = current.revision.summary();
  const { decrypted } = current.revision.edits();
  return { version: current.version, revision, status, config: current.config, decrypted };
}

/** An agent may quote a setting, and the setting may have been decrypted. */
export function learnDecrypted({ secrets }: Run, { config, decrypted }: Installed): void {
  secrets.learnDecrypted(valuesAt(config, decrypted));
}

/** As the install recorded it. For a release that another tool made, as detected now. */
export async function flavorOf(
  { cluster, signal }: Run,
  current: CurrentRevision,
): Promise<Flavor> {
  const { flavor } = originsOf(current);
  if (flavor) return flavor;
  // Stated so that they are not read: the flavor does not depend on them.
  const { facts } = await gatherFacts(cluster, { kubeProxy: true, apiEndpoint: null }, signal);
  return detectFlavor((name) => facts[name])[0];
}
