// Finds records and fetches them, a few at a time.
import { isSameVersion, type Owner } from "../../../apply/internal.js";
import type { ListQuery } from "../../../client/internal.js";
import type { Cluster } from "../../../cluster.js";
import { giveWay, hasCode, type KubeObject } from "../../../core/internal.js";
import { refOf } from "../../../manifest/internal.js";
import type { ReleaseStatus } from "../results.js";
import { budgetFor, RecordBudget } from "./budget.js";
import { givenLabels, type Labels } from "./record.js";
import { Revision } from "./revision.js";

/** A revision as its Secret's labels describe it. The record itself can be a megabyte. */
export interface Entry {
  readonly number: number;
  readonly status: ReleaseStatus;
  readonly labels: Labels;
  /** Its metadata alone. */
  readonly secret: KubeObject;
}

/** Oldest first. */
export async function readEntries(
  cluster: Cluster,
  scope: Partial<Owner>,
  signal: AbortSignal,
): Promise<Entry[]> {
  const entries: Entry[] = [];
  for await (const page of cluster.pages(queryFor(scope), { metadataOnly: true, signal })) {
    for (const secret of page) {
      const { version = "", status = "unknown" } = secret.metadata.labels ?? {};
      if (!/^\d+$/.test(version)) continue;
      const labels = givenLabels(secret);
      entries.push({ number: Number(version), status: status as ReleaseStatus, labels, secret });
    }
  }
  return entries.sort((a, b) => a.number - b.number);
}

/** A Secret can be over a megabyte, and a page is parsed in one go. */
const RECORDS_PER_PAGE = 10;
const RECORDS_IN_FLIGHT = 32;

/** There is one, unless runs were killed before they had superseded the last. */
export async function readSomeDeployed(
  cluster: Cluster,
  owner: Owner,
  signal: AbortSignal,
): Promise<KubeObject[]> {
  const query = queryFor(owner, "status=deployed");
  for await (const page of cluster.pages(query, { limit: RECORDS_PER_PAGE, signal })) return page;
  return [];
}

/** The entries' whole Secrets in order, but for those that have been deleted. */
export async function* fetchSecrets(
  cluster: Cluster,
  entries: readonly Entry[],
  signal: AbortSignal,
  known: readonly KubeObject[] = [],
): AsyncGenerator<KubeObject> {
  const fetch = async ({ secret }: Entry): Promise<KubeObject | undefined> =>
    known.find((other) => isSameVersion(other, secret)) ?? cluster.get(refOf(secret), { signal });
  for (let start = 0; start < entries.length; start += RECORDS_IN_FLIGHT) {
    const secrets = await Promise.all(entries.slice(start, start + RECORDS_IN_FLIGHT).map(fetch));
    yield* secrets.filter((secret) => secret !== undefined);
  }
}

/** What `pick` takes from each revision of a release, in no order. */
export function readRevisions<T>(
  cluster: Cluster,
  owner: Owner,
  signal: AbortSignal,
  pick: (revision: Revision) => T,
): Promise<T[]> {
  async function* secrets(): AsyncGenerator<KubeObject> {
    const pages = cluster.pages(queryFor(owner), { limit: RECORDS_PER_PAGE, signal });
    for await (const page of pages) yield* page;
  }
  return pickFromEach(cluster, secrets(), { pick, budget: budgetFor(owner), signal });
}

/** What `pick` takes from the latest revision of each release, by namespace and name. */
export async function readLatestRevisions<T>(
  cluster: Cluster,
  namespace: string | undefined,
  signal: AbortSignal,
  pick: (revision: Revision) => T,
): Promise<T[]> {
  const latest = new Map<string, Entry>();
  for (const entry of await readEntries(cluster, { namespace }, signal)) {
    const { metadata } = entry.secret;
    latest.set([metadata.namespace, metadata.labels?.name].join(" "), entry);
  }
  const entries = [...latest].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, entry]) => entry);
  const budget = new RecordBudget("The records of the releases", "List one namespace at a time.");
  return pickFromEach(cluster, fetchSecrets(cluster, entries, signal), { pick, budget, signal });
}

interface Picking<T> {
  readonly pick: (revision: Revision) => T;
  readonly budget: RecordBudget;
  readonly signal: AbortSignal;
}

/**
 * Unpacks one record at a time. It skips a damaged one with a warning, which is safe because nothing
 * is written from a listing.
 */
async function pickFromEach<T>(
  cluster: Cluster,
  secrets: AsyncIterable<KubeObject>,
  { pick, budget, signal }: Picking<T>,
): Promise<T[]> {
  const picked: T[] = [];
  for await (const secret of secrets) {
    try {
      picked.push(budget.keep(pick(await Revision.decode(secret))));
    } catch (error) {
      if (!hasCode(error, "UNREADABLE_RECORD")) throw error;
      cluster.emit({ type: "warning", message: error.message, ref: error.ref });
    }
    await giveWay(signal);
  }
  return picked;
}

function queryFor({ name, namespace }: Partial<Owner>, ...more: string[]): ListQuery {
  const labelSelector = ["owner=helm", ...(name ? [`name=${name}`] : []), ...more].join(",");
  return { apiVersion: "v1", kind: "Secret", namespace, labelSelector };
}
