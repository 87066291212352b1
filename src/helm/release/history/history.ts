import {
  allOrFail,
  defaultNamespace,
  entriesHolding,
  isSameVersion,
  isTerminating,
  lacksCluster,
  NAMESPACE,
  type Owner,
  ownerInContext,
  patchFields,
  RECORD_WRITE,
  type Run,
} from "../../../apply/internal.js";
import { ApiError } from "../../../client/internal.js";
import type { Cluster } from "../../../cluster.js";
import { giveWay, hasCode, ignoring, type KubeObject } from "../../../core/internal.js";
import { refOf } from "../../../manifest/internal.js";
import type { ReleaseRef, RevisionOptions } from "../options.js";
import type { ReleaseStatus } from "../results.js";
import { budgetFor } from "./budget.js";
import { editsIn, valuesAt } from "./edits.js";
import { type Entry, fetchSecrets, readEntries, readSomeDeployed } from "./listing.js";
import { rememberingParser } from "./manifest.js";
import { decodeRecord, recordRef } from "./record.js";
import { Revision, secretsOfHook } from "./revision.js";

/** The revisions of one release at one moment. */
export class History {
  readonly #cluster: Cluster;

  private constructor(
    cluster: Cluster,
    readonly owner: Owner,
    /** Oldest first. */
    readonly entries: readonly Entry[],
    /** Those whose objects may exist: the one that is deployed, and all attempts since. */
    readonly active: readonly Revision[],
  ) {
    this.#cluster = cluster;
  }

  static empty(cluster: Cluster, owner: Owner): History {
    return new History(cluster, owner, [], []);
  }

  /** Takes one round trip if the latest revision is the deployed one. */
  static async read(cluster: Cluster, owner: Owner, signal: AbortSignal): Promise<History> {
    const [entries, deployed] = await Promise.all([
      readEntries(cluster, owner, signal),
      readSomeDeployed(cluster, owner, signal),
    ]);
    const wanted = activeOf(entries);
    const secrets = fetchSecrets(cluster, wanted, signal, deployed);
    const found = await decodeActive(owner, secrets, wanted.length, signal);
    // Another run has deleted a record since the listing, so the whole listing is out of date.
    if (found.length < wanted.length) return History.read(cluster, owner, signal);
    return new History(cluster, owner, entries, found);
  }

  /**
   * What an install can build on. Records in a namespace that is being deleted count as gone. If no
   * record has changed since an `earlier` reading, none is fetched and unpacked again.
   */
  static async readLasting(
    cluster: Cluster,
    owner: Owner,
    signal: AbortSignal,
    earlier?: History,
  ): Promise<History> {
    const read = async (): Promise<History> =>
      earlier?.hasEntries(await readEntries(cluster, owner, signal))
        ? new History(cluster, owner, earlier.entries, earlier.active)
        : History.read(cluster, owner, signal);
    const [history, isDeleted] = await Promise.all([
      read(),
      isNamespaceTerminating(cluster, owner, signal),
    ]);
    return isDeleted ? History.empty(cluster, owner) : history;
  }

  /** Whether these are the same records, each in the same version. */
  hasEntries(entries: readonly Entry[]): boolean {
    return (
      entries.length === this.entries.length &&
      entries.every(({ secret }, index) => isSameVersion(secret, this.entries[index]?.secret))
    );
  }

  get latest(): Entry | undefined {
    return this.entries.at(-1);
  }

  get nextNumber(): number {
    return (this.latest?.number ?? 0) + 1;
  }

  /** The revision in force, unless an uninstall has begun. */
  get deployed(): Revision | undefined {
    return this.#sinceUninstall.find(({ record }) => record.info.status === "deployed");
  }

  /** The revision to build on: the deployed one, or else the last attempt. */
  get base(): Revision | undefined {
    return this.deployed ?? this.active.at(-1);
  }

  /** Until an install has succeeded, the next run is an install too, so that its hooks run. */
  get isInstalled(): boolean {
    return this.#sinceUninstall.some(({ record }) =>
      /^(deployed|superseded)$/.test(record.info.status),
    );
  }

  /** An uninstall that did not finish leaves objects to prune, but nothing to build on. */
  get #sinceUninstall(): Revision[] {
    const last = this.active.findLastIndex(({ record }) => record.info.status === "uninstalling");
    return this.active.slice(last + 1);
  }

  async load(number: number | undefined, signal: AbortSignal): Promise<Revision | undefined> {
    const known = this.active.find(({ record }) => record.version === number);
    const entry = this.entries.find((candidate) => candidate.number === number);
    if (known || !entry) return known;
    const secret = await this.#cluster.get(refOf(entry.secret), { signal });
    return secret && Revision.decode(secret);
  }
}

/** Has the call mask the values of the Secrets that the release has stored, hooks included. */
export function learnStored({ secrets }: Run, { active }: History): void {
  for (const revision of active) {
    secrets.learn(revision.secrets());
    const { config, manifest = "" } = revision.record;
    secrets.learnDecrypted(valuesAt(config, editsIn(manifest)?.decrypted ?? []));
    secrets.learn((revision.record.hooks ?? []).flatMap(secretsOfHook));
  }
}

async function isNamespaceTerminating(
  cluster: Cluster,
  owner: Owner,
  signal: AbortSignal,
): Promise<boolean> {
  try {
    const ownNamespace = { apiVersion: "v1", kind: NAMESPACE, name: owner.namespace };
    return isTerminating(await cluster.get(ownNamespace, { signal }));
  } catch (error) {
    if (!hasCode(error, "FORBIDDEN")) throw error;
  }
  // Helm needs no right to read namespaces. A terminating one also refuses a new record.
  const { apiVersion, kind, ...metadata } = recordRef(owner, 0);
  try {
    await cluster.create({ apiVersion, kind, metadata }, { dryRun: true, signal });
    return false;
  } catch (error) {
    if (!(error instanceof ApiError) || error.code === "SERVER_ERROR") throw error;
    return error.causes.some(({ reason }) => reason === "NamespaceTerminating");
  }
}

function activeOf(entries: readonly Entry[]): Entry[] {
  const lastWith = (status: ReleaseStatus): number =>
    entries.findLastIndex((entry) => entry.status === status);
  return entries.slice(Math.max(lastWith("uninstalled") + 1, lastWith("deployed")));
}

/** Attempts can fail for any length of time, so they share what they have in common. */
async function decodeActive(
  owner: Owner,
  secrets: AsyncIterable<KubeObject>,
  count: number,
  signal: AbortSignal,
): Promise<Revision[]> {
  const budget = budgetFor(owner);
  const active: Revision[] = [];
  // Two are read as cheaply as can be, since the usual call has no more.
  const parse = count > 2 ? rememberingParser((objects) => budget.keep(objects)) : undefined;
  for await (const secret of secrets) {
    const decoded = await decodeRecord(secret);
    const record = count > 1 ? budget.keep(decoded, active.at(-1)?.record) : decoded;
    const { data, ...bare } = secret;
    const revision = new Revision(active.length === count - 1 ? secret : bare, record, parse);
    if (parse) parseAhead(revision);
    active.push(revision);
    await giveWay(signal);
  }
  return active;
}

/** Callers ask for the objects of all revisions at once, which would hold the event loop. */
function parseAhead(revision: Revision): void {
  try {
    revision.secrets();
    revision.objects();
  } catch (error) {
    // It is thrown again at whoever needs the objects.
    if (!hasCode(error, "UNREADABLE_RECORD")) throw error;
  }
}

export const DEFAULT_MAX_HISTORY = 10;

/**
 * Deletes old records to make room for the new one, and gives those that are left. The new record
 * lists their objects, so only the revision to roll back to must stay. This comes before the writes,
 * since a run that times out or is killed cannot trim afterwards.
 */
export async function trimHistory(
  run: Run,
  history: History,
  options: RevisionOptions,
): Promise<Entry[]> {
  const { entries } = history;
  const rollbackTarget = rollbackTargetOf(history);
  const spare = entries.filter(({ number }) => number !== rollbackTarget);
  const surplus = spare.slice(0, surplusOf(entries, options));
  await deleteRecords(run, surplus);
  return entries.filter((entry) => !surplus.includes(entry));
}

/**
 * Supersedes and trims the revisions before one that has been deployed. It follows that write, so
 * that a run which is killed in between leaves two deployed revisions and not none.
 */
export async function retire(
  run: Run,
  history: History,
  earlier: readonly Entry[],
  options: RevisionOptions,
): Promise<void> {
  const surplus = earlier.slice(0, surplusOf(earlier, options));
  const replaced = earlier.slice(surplus.length).filter(({ status }) => status === "deployed");
  const supersedeInTurn = async (): Promise<void> => {
    for (const entry of replaced) await supersede(run, history, entry);
  };
  await allOrFail([deleteRecords(run, surplus), supersedeInTurn()]);
}

/** How many of the records must go, if one more is to be kept. */
function surplusOf(entries: readonly Entry[], options: RevisionOptions): number {
  const { maxHistory = DEFAULT_MAX_HISTORY } = options;
  return maxHistory === 0 ? 0 : Math.max(0, entries.length + 1 - maxHistory);
}

/** A rollback that fails in helm leaves no revision deployed, but only superseded ones. */
export function rollbackTargetOf({ isInstalled, deployed, entries }: History): number | undefined {
  if (!isInstalled) return undefined;
  return deployed?.record.version ?? entries.findLast((e) => e.status === "superseded")?.number;
}

export async function deleteRecords(run: Run, entries: readonly Entry[]): Promise<void> {
  const remove = ({ secret }: Entry): Promise<unknown> =>
    run
      .fence((signal) => run.cluster.delete(refOf(secret), { uid: secret.metadata.uid, signal }))
      .catch(ignoreGone);
  await allOrFail(entries.map(remove));
}

async function supersede(run: Run, history: History, { number }: Entry): Promise<void> {
  const revision = await history.load(number, run.signal);
  if (!revision) return;
  const { secret } = revision;
  const rewrite = await revision.superseded();
  // The UID keeps this off a later release of the same name.
  const patch = { ...rewrite, metadata: { ...rewrite.metadata, uid: secret.metadata.uid } };
  await patchFields(run, refOf(secret), patch, RECORD_WRITE).catch(ignoreGone);
}

/** Ignores the error of a write to an object that has since been deleted or replaced. */
export function ignoreGone(error: unknown): void {
  // A deletion with another UID conflicts, but a patch with one is called invalid.
  const isOtherObject =
    error instanceof ApiError && error.causes.some(({ field }) => field === "metadata.uid");
  if (!isOtherObject && !hasCode(error, "CONFLICT", "NOT_FOUND")) throw error;
}

/** On a record that is in `default` because the caller's context is. */
const FROM_CONTEXT = "kubewright.dev/namespace-from-context";

/** Finds the release that a call means. With no namespace, that is the one in the context's. */
export async function releaseOwner(
  run: Pick<Run, "cluster" | "signal">,
  { name, namespace }: ReleaseRef,
): Promise<Owner> {
  const type = "release";
  if (namespace !== undefined) return { type, name, namespace };
  const entriesIn = (place: string): Promise<Entry[]> =>
    readEntries(run.cluster, { name, namespace: place }, run.signal);
  return ownerInContext(
    run,
    { type, name },
    {
      option: "namespace",
      existsIn: async (place) => (await entriesIn(place)).length > 0,
      async isLeftInDefault() {
        const entries = await entriesIn("default");
        return entries.at(-1)?.status !== "uninstalled" && entries.some(mayServeAnyContext);
      },
    },
  );
}

/** Version 0.1 wrote to `default` whatever the context. Helm has always followed the context. */
function mayServeAnyContext({ secret }: Entry): boolean {
  const creators = entriesHolding(secret, ["metadata", "labels", "owner"]);
  const isHelms = creators.some(({ manager }) => manager?.toLowerCase() === "helm");
  return !isHelms && secret.metadata.annotations?.[FROM_CONTEXT] === undefined;
}

/** A new record, marked so that calls from other contexts know that it is not theirs. */
export function withContextMark(secret: KubeObject, { namespace }: ReleaseRef): KubeObject {
  if (namespace !== undefined || secret.metadata.namespace !== "default") return secret;
  return { ...secret, metadata: { ...secret.metadata, annotations: { [FROM_CONTEXT]: "true" } } };
}

/** The release that a plan is about. With no cluster, there are no records and perhaps no context. */
export async function plannedOwner(run: Run, release: ReleaseRef): Promise<Owner> {
  if (release.namespace !== undefined || !(await lacksCluster(run))) {
    return releaseOwner(run, release);
  }
  const found = await defaultNamespace(run).catch(
    ignoring("KUBECONFIG_NOT_FOUND", "CONTEXT_NOT_FOUND"),
  );
  return { type: "release", name: release.name, namespace: found ?? "default" };
}
