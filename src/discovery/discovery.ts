import { type ApiResource, type Client, hasStatus } from "../client/internal.js";
import {
  boolean,
  CALL_OPTIONS,
  type CallOptions,
  kindRef,
  type KindRef,
  KubewrightError,
  parseOptions,
  printable,
  retry,
  SharedTask,
  sleep,
  type Table,
} from "../core/internal.js";
import { groupKind, groupOf } from "../manifest/internal.js";
import { Catalog } from "./catalog.js";
import { DiscoveryReader, type GroupVersion } from "./reader.js";

/** Every kind that a cluster serves. */
export interface ServedResources {
  /** One entry for each version of each kind. Within a group, the preferred version is first. */
  readonly resources: readonly ApiResource[];
  /** The API versions that exist but cannot be read now, such as `metrics.k8s.io/v1beta1`. */
  readonly unavailable: readonly string[];
}

/** Options for listing a cluster's kinds. */
export interface ResourcesOptions extends CallOptions {
  /** Asks the server, whatever is cached. */
  readonly fresh?: boolean;
}

const RESOURCES_OPTIONS: Table<ResourcesOptions> = { ...CALL_OPTIONS, fresh: boolean };

const REFRESH_INTERVAL_MS = 50;
/** The server's endpoints learn of a new or deleted CRD one by one. These retries last 1 to 3 s. */
const WHILE_ENDPOINTS_DISAGREE = { attempts: 10, firstDelayMs: 5 };

/** What a group's own endpoints say of its versions, if they answer. */
type GroupAnswer = readonly GroupVersion[] | undefined;

interface Snapshot {
  /** Which refresh it came from, counted as they begin. */
  readonly number: number;
  catalog: Catalog;
  /** Requests to a group's own endpoints, shared by the callers who found no kind in this snapshot. */
  readonly groupChecks: Map<string, SharedTask<GroupAnswer>>;
}

/** What a caller is looking for, within one group. */
interface Search {
  readonly group: string;
  readonly find: (catalog: Catalog) => ApiResource | undefined;
  /** Whether the kind might be in this API version. */
  readonly covers: (apiVersion: string) => boolean;
}

/** Knows which kinds a cluster serves. Hits come from a cache; a miss always asks the server. */
export class Discovery {
  /** @internal */
  readonly redefinitions: Redefinitions = new Redefinitions();
  readonly #client: Client;
  readonly #reader: DiscoveryReader;
  readonly #refresh = new SharedTask((signal) => this.#read(signal));
  #snapshot: Snapshot | undefined;
  #refreshesBegun = 0;
  #lastBegunAt = -Infinity;
  /** Refreshes up to this one began before the last invalidation. */
  #invalidThrough = 0;

  /** @internal */
  constructor(client: Client) {
    this.#client = client;
    this.#reader = new DiscoveryReader(client);
  }

  /**
   * Finds how a kind is served. Fails with `UNKNOWN_KIND` only if the server says so now, and with
   * `GROUP_UNAVAILABLE` if it cannot say.
   */
  async resolve(kind: KindRef, options: CallOptions = {}): Promise<ApiResource> {
    kind = kindRef(kind, "kind");
    options = parseOptions("Discovery.resolve", options, CALL_OPTIONS);
    const hit = options.signal?.aborted ? undefined : this.#snapshot?.catalog.find(kind);
    return hit ?? this.#client.calls.run(options, (signal) => this.#lookUp(kind, signal));
  }

  /**
   * The preferred version of a kind, or `undefined` if the server confirms that it serves none.
   * @internal
   */
  resolveAnyVersion(
    { group, kind }: { readonly group: string; readonly kind: string },
    options: CallOptions = {},
  ): Promise<ApiResource | undefined> {
    const search: Search = {
      group,
      find: (catalog) => catalog.findInGroup(group, kind),
      covers: (apiVersion) => groupOf(apiVersion) === group,
    };
    return this.#client.calls.run(options, async (signal) =>
      search.find(await this.#search(search, this.#invalidThrough, signal)),
    );
  }

  /** Lists every kind that the cluster serves. */
  async resources(options: ResourcesOptions = {}): Promise<ServedResources> {
    options = parseOptions("Discovery.resources", options, RESOURCES_OPTIONS);
    return this.#client.calls.run(options, async (signal) => {
      // Asks again if a group was unavailable, because failures are never cached.
      const fresh = options.fresh ?? Boolean(this.#snapshot?.catalog.unavailable.length);
      const after = fresh ? this.#refreshesBegun : this.#invalidThrough;
      const { resources, unavailable } = (await this.#snapshotAfter(after, signal)).catalog;
      return { resources, unavailable };
    });
  }

  /** Empties the cache. */
  invalidate(): void {
    this.#snapshot = undefined;
    this.#invalidThrough = this.#refreshesBegun;
  }

  /**
   * Runs a request against the resource that serves a kind. A 404 that names no object says nothing
   * about the object. Either the kind has gone, its CRD is moments old, or a gateway is failing.
   * @internal
   */
  async route<T>(
    kind: KindRef,
    signal: AbortSignal,
    send: (resource: ApiResource) => Promise<T>,
  ): Promise<T> {
    let resource = this.#snapshot?.catalog.find(kind) ?? (await this.#lookUp(kind, signal));
    const shouldRetry = async (error: unknown): Promise<boolean> => {
      if (!hasStatus(error, 404, 503)) return false;
      // Throws a clearer error if the kind has gone or its group is unavailable.
      resource = await this.#lookUp(kind, signal, { fresh: true });
      return error.status === 404;
    };
    // Nearly every request succeeds at once, and setting up retries for each one is costly.
    try {
      return await send(resource);
    } catch (error) {
      if (!(await shouldRetry(error))) throw error;
      return retry(() => send(resource), { ...WHILE_ENDPOINTS_DISAGREE, signal, shouldRetry });
    }
  }

  /** With `fresh`, asks the server first. Other kinds stay cached meanwhile. */
  async #lookUp(kind: KindRef, signal: AbortSignal, { fresh = false } = {}): Promise<ApiResource> {
    const search: Search = {
      group: groupOf(kind.apiVersion),
      find: (catalog) => catalog.find(kind),
      covers: (apiVersion) => apiVersion === kind.apiVersion,
    };
    const after = fresh ? this.#refreshesBegun : this.#invalidThrough;
    const catalog = await this.#search(search, after, signal);
    const resource = catalog.find(kind);
    if (!resource) throw catalog.unknownKindError(kind);
    return resource;
  }

  /** A catalog that either has the kind, or can be trusted in not having it. */
  async #search(search: Search, after: number, signal: AbortSignal): Promise<Catalog> {
    let askedAfter = this.#refreshesBegun;
    const { catalog } = await this.#snapshotAfter(after, signal);
    if (search.find(catalog)) return catalog;

    let isLagging = false;
    const askAgain = async (): Promise<Catalog> => {
      isLagging = false;
      const snapshot = await this.#snapshotAfter(askedAfter, signal);
      if (search.find(snapshot.catalog)) return snapshot.catalog;
      // The aggregated document lags: it may lack a new CRD's group, or still call a group stale.
      const versions = await this.#checkGroup(snapshot, search.group, signal);
      if (search.find(snapshot.catalog)) return snapshot.catalog;
      const unavailable = snapshot.catalog.unavailable.find(search.covers);
      if (!versions) throw unavailableError(unavailable ?? search.group);
      if (!unavailable) return snapshot.catalog;

      // A version that is listed in one place and missing in another is mostly coming or going.
      isLagging = !versions.some((each) => each.apiVersion === unavailable && !each.isNotFound);
      askedAfter = snapshot.number;
      throw unavailableError(unavailable);
    };
    return retry(askAgain, { ...WHILE_ENDPOINTS_DISAGREE, signal, shouldRetry: () => isLagging });
  }

  /** A snapshot from a refresh later than the one numbered `after`. */
  async #snapshotAfter(after: number, signal: AbortSignal): Promise<Snapshot> {
    let snapshot = this.#snapshot;
    while (!snapshot || snapshot.number <= after) snapshot = await this.#refresh.join(signal);
    return snapshot;
  }

  async #read(signal: AbortSignal): Promise<Snapshot> {
    // Always awaits, so that all who ask in the same tick share this refresh.
    const pauseMs = this.#lastBegunAt + REFRESH_INTERVAL_MS - performance.now();
    await (pauseMs > 0 ? sleep(pauseMs, signal) : Promise.resolve());
    const number = ++this.#refreshesBegun;
    this.#lastBegunAt = performance.now();
    const catalog = new Catalog(await this.#reader.readAll(signal));
    const snapshot = { number, catalog, groupChecks: new Map() };
    if (number > this.#invalidThrough) this.#snapshot = snapshot;
    return snapshot;
  }

  /** Adds to the snapshot what the group's own endpoints say. */
  #checkGroup(snapshot: Snapshot, group: string, signal: AbortSignal): Promise<GroupAnswer> {
    const check =
      snapshot.groupChecks.get(group) ??
      new SharedTask<GroupAnswer>(async (shared) => {
        const versions = await this.#reader.readGroup(group, shared);
        if (versions) snapshot.catalog = snapshot.catalog.updatedWith(versions);
        return versions;
      });
    snapshot.groupChecks.set(group, check);
    return check.join(signal);
  }
}

function unavailableError(api: string): KubewrightError {
  return new KubewrightError(
    "GROUP_UNAVAILABLE",
    `The API ${printable(api)} is not answering, so what it serves is unknown. Check its APIService and the pods behind it, or any gateway in front of the cluster.`,
  );
}

const LONGEST_LAG_MS = 5000;

/**
 * The kinds whose CRDs an apply has updated on one `Cluster`. The server goes on validating against
 * the old schema until its cache catches up, and nothing tells when that is.
 */
class Redefinitions {
  readonly #updatedAt = new Map<string, number>();

  /** Takes a kind in the spelling of `groupKind`. */
  note(kind: string): void {
    this.#updatedAt.set(kind, performance.now());
  }

  /** Whether a request that is sent now may meet the old schema. */
  isRecent(kind: KindRef): boolean {
    return performance.now() - (this.#updatedAt.get(groupKind(kind)) ?? -Infinity) < LONGEST_LAG_MS;
  }
}
