import { setImmediate as nextTurn } from "node:timers/promises";
import type { Cluster } from "../../cluster.js";
import {
  hasCode,
  type KindRef,
  type KubeObject,
  type ObjectRef,
  sleep,
} from "../../core/internal.js";
import { collectionOf } from "../../manifest/internal.js";

/** What has been learnt about one object. */
export type News =
  | { readonly type: "present" | "deleted"; readonly object: KubeObject }
  /** The server said so to a request that began after the subscription. */
  | { readonly type: "absent" }
  /** Missing from a list, which may be older than the object. */
  | { readonly type: "unlisted" }
  | { readonly type: "error"; readonly error: unknown };

type Listener = (news: News) => void;

const RETRY_MS = 500;
const POLL_MS = 250;
/** Keeps polling under 100 requests a second, however many objects are wanted. */
const POLL_MS_PER_OBJECT = 10;

export async function fetchNews(
  cluster: Cluster,
  ref: ObjectRef,
  signal: AbortSignal,
): Promise<News> {
  try {
    const object = await cluster.get(ref, { signal });
    return object ? { type: "present", object } : { type: "absent" };
  } catch (error) {
    return { type: "error", error };
  }
}

/**
 * One watch on a kind in a namespace, shared by the waits on its objects. If only one name is
 * wanted by the time it opens, it watches that name alone.
 */
export class Feed {
  readonly #cluster: Cluster;
  readonly #scope: KindRef & { readonly namespace?: string };
  readonly #signal: AbortSignal;
  readonly #listeners = new Map<string, Set<Listener>>();
  /** Deleted objects stay, since a Job can finish and vanish before its wait begins. */
  readonly #latest = new Map<string, News>();
  #onlyName: string | undefined;
  #state: "new" | "listing" | "synced" | "polling" | "ended" = "new";
  #markOpen: () => void = () => undefined;
  /** Resolves once changes are being followed, or the first attempt has failed. */
  readonly opened = new Promise<void>((resolve) => (this.#markOpen = resolve));

  constructor(cluster: Cluster, ref: ObjectRef, signal: AbortSignal, narrow: boolean) {
    this.#cluster = cluster;
    this.#scope = { apiVersion: ref.apiVersion, kind: ref.kind, namespace: ref.namespace };
    this.#signal = signal;
    this.#onlyName = narrow ? ref.name : undefined;
    void this.#run();
  }

  /** How long a list under way is left to answer, since asking for each object would slow it. */
  get headStartMs(): number {
    return this.#state === "listing" ? POLL_MS_PER_OBJECT * this.#listeners.size : 0;
  }

  /** Makes this feed cover the name, if it still can. */
  admit(name: string): boolean {
    if (this.#state === "new" && this.#onlyName !== name) this.#onlyName = undefined;
    return this.#state !== "ended" && (this.#onlyName ?? name) === name;
  }

  /** Tells the listener what is known already, and then each change. */
  subscribe(name: string, listener: Listener): () => void {
    const listeners = this.#listeners.get(name) ?? new Set();
    this.#listeners.set(name, listeners.add(listener));
    const latest = this.#latest.get(name);
    if (latest) listener(latest);
    else if (this.#state === "synced") listener({ type: "unlisted" });
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.#listeners.delete(name);
    };
  }

  async #run(): Promise<void> {
    // Lets the waits that begin together join before the choice of a name selector.
    await nextTurn();
    do {
      this.#state = "listing";
      try {
        await this.#watch();
      } catch (error) {
        this.#state = "listing";
        this.#latest.clear();
        this.#markOpen();
        if (hasCode(error, "FORBIDDEN")) await this.#poll();
        else for (const name of this.#listeners.keys()) this.#tell(name, { type: "error", error });
      }
    } while ((await this.#pause(RETRY_MS)) && this.#listeners.size > 0);
    this.#state = "ended";
  }

  async #watch(): Promise<void> {
    const signal = this.#signal;
    const { apiVersion, kind } = this.#scope;
    const { namespaced } = await this.#cluster.discovery.resolve({ apiVersion, kind }, { signal });
    // To a watch, no namespace means all of them. To a reference, it means the context's.
    const namespace = namespaced
      ? this.#scope.namespace || (await this.#cluster.connection(signal)).namespace || "default"
      : undefined;
    const query = { apiVersion, kind, namespace, name: this.#onlyName };
    for await (const event of this.#cluster.watch(query, { signal })) {
      if (event.type === "synced") {
        this.#state = "synced";
        this.#markOpen();
        for (const name of this.#listeners.keys()) {
          if (this.#latest.get(name)?.type !== "present") this.#tell(name, { type: "unlisted" });
        }
      } else {
        const { object } = event;
        const news: News = { type: event.type === "deleted" ? "deleted" : "present", object };
        this.#latest.set(object.metadata.name, news);
        this.#tell(object.metadata.name, news);
      }
    }
  }

  /** For users who may get but not list. */
  async #poll(): Promise<void> {
    this.#state = "polling";
    do {
      await Promise.all(
        Array.from(this.#listeners, async ([name, listeners]) => {
          const asking = [...listeners];
          const news = await fetchNews(this.#cluster, { ...this.#scope, name }, this.#signal);
          for (const listener of asking) listener(news);
        }),
      );
    } while (await this.#pause(POLL_MS + POLL_MS_PER_OBJECT * this.#listeners.size));
  }

  #tell(name: string, news: News): void {
    for (const listener of this.#listeners.get(name) ?? []) listener(news);
  }

  /** False once the feed has been closed. */
  #pause(ms: number): Promise<boolean> {
    return sleep(ms, this.#signal).then(
      () => true,
      () => false,
    );
  }
}

/** The feeds of one call: for each kind and namespace, at most a narrow one and a wide one. */
export class Feeds {
  readonly #cluster: Cluster;
  readonly #signal: AbortSignal;
  readonly #feeds = new Map<string, Feed[]>();

  constructor(cluster: Cluster, signal: AbortSignal) {
    this.#cluster = cluster;
    this.#signal = signal;
  }

  has(ref: ObjectRef): boolean {
    return this.#feeds.has(collectionOf(ref));
  }

  open(ref: ObjectRef): Feed {
    const feeds = this.#feeds.get(collectionOf(ref)) ?? [];
    let feed = feeds.find((candidate) => candidate.admit(ref.name));
    if (!feed) {
      feed = new Feed(this.#cluster, ref, this.#signal, feeds.length === 0);
      this.#feeds.set(collectionOf(ref), [...feeds, feed]);
    }
    return feed;
  }
}

/** `quiet` says that nothing has happened for a while. */
export type StreamItem = Exclude<News, { type: "unlisted" }> | { readonly type: "quiet" };

export interface TrailSource {
  readonly openFeed: () => Feed;
  readonly read: () => Promise<News>;
}

export interface TrailStart {
  /** The first state. Nothing older is passed on. */
  readonly applied?: KubeObject;
  /** Asks the server directly before it relies on a watch. */
  readonly readFirst: boolean;
  /** The object is known to be older than the watch, so not being listed means being absent. */
  readonly trustsLists?: boolean;
  /** The watch was open before the write, so it may yet tell of states that a read would miss. */
  readonly isWatched?: boolean;
}

const QUIET_MS = 1000;
/** How many quiet spells a watch gets to show an object before the server is asked. */
const PATIENCE = 2;
/** Long enough for a watch that has gone silent to be noticed and resumed. */
const PATIENCE_IF_WATCHED = 45;

/**
 * The states of one object, in order. A shared watch can lag behind the write that a wait is about,
 * so this drops what is older than it has seen, and checks before it calls an object absent. It
 * makes no request until a step is asked for that it does not have.
 */
export class Trail {
  readonly #name: string;
  readonly #source: TrailSource;
  readonly #trustsLists: boolean;
  readonly #patience: number;
  readonly #steps: StreamItem[] = [];
  #mustRead: boolean;
  #newest: KubeObject | undefined;
  #unconfirmedSpells: number | undefined = 0;
  /** Reads under way. */
  #confirmations = 0;
  #wake: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #alarm: NodeJS.Timeout | undefined;
  #unsubscribe: (() => void) | undefined;
  #closed = false;

  constructor(name: string, source: TrailSource, start: TrailStart) {
    this.#name = name;
    this.#source = source;
    this.#mustRead = start.readFirst;
    this.#trustsLists = start.trustsLists ?? false;
    this.#patience = start.isWatched ? PATIENCE_IF_WATCHED : PATIENCE;
    this.#newest = start.applied;
    if (start.applied) this.#steps.push({ type: "present", object: start.applied });
  }

  /** Undefined once closed. */
  async next(): Promise<StreamItem | undefined> {
    while (!this.#closed) {
      const step = this.#steps.shift();
      if (step) return step;
      if (this.#mustRead) {
        this.#mustRead = false;
        this.#hear(await this.#source.read());
      } else if (this.#unsubscribe) {
        await new Promise<void>((resolve) => (this.#wake = resolve));
      } else {
        this.#subscribe();
      }
    }
    return undefined;
  }

  /** Asks for a `quiet` step after this long, if that is sooner than the next would come. */
  quietIn(ms: number): void {
    clearTimeout(this.#alarm);
    if (ms < QUIET_MS)
      this.#alarm = setTimeout(() => this.#push({ type: "quiet" }), Math.max(0, ms));
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#alarm);
    clearInterval(this.#timer);
    this.#unsubscribe?.();
    this.#wake?.();
  }

  #subscribe(): void {
    let isReplay = true;
    this.#unconfirmedSpells = 0;
    const feed = this.#source.openFeed();
    this.#unsubscribe = feed.subscribe(this.#name, (news) => {
      // Missing from a watch that was open already: most likely its event is on the way.
      if (!(isReplay && news.type === "unlisted") || this.#trustsLists) this.#hear(news);
    });
    isReplay = false;
    const since = performance.now();
    this.#timer = setInterval(() => {
      const isAsking = this.#confirmations > 0 || performance.now() - since < feed.headStartMs;
      if (
        !isAsking &&
        this.#unconfirmedSpells !== undefined &&
        ++this.#unconfirmedSpells % this.#patience === 0
      ) {
        this.#confirm();
      }
      if (this.#steps.length === 0) this.#push({ type: "quiet" });
    }, QUIET_MS);
  }

  #hear(news: News): void {
    if (news.type === "unlisted") {
      if (this.#trustsLists || !this.#newest) this.#hear({ type: "absent" });
      else this.#confirm();
      return;
    }
    if ("object" in news) {
      if (this.#newest && isOlder(news.object, this.#newest)) return;
      if (news.type === "present") this.#newest = news.object;
    }
    this.#unconfirmedSpells = undefined;
    this.#push(news);
  }

  #confirm(): void {
    const known = this.#newest;
    this.#confirmations++;
    void this.#source.read().then((news) => {
      this.#confirmations--;
      // The watch is the better witness if it has spoken since. It also reports its own errors.
      if (this.#newest === known && news.type !== "error") this.#hear(news);
    });
  }

  #push(step: StreamItem): void {
    this.#steps.push(step);
    this.#wake?.();
  }
}

/**
 * Generations order only changes to the spec, and a Service has none. Resource versions order
 * everything where they are decimal, as kube-apiserver's are.
 */
function isOlder({ metadata: a }: KubeObject, { metadata: b }: KubeObject): boolean {
  const [versionA = "", versionB = ""] = [a.resourceVersion, b.resourceVersion];
  if (/^\d+$/.test(versionA) && /^\d+$/.test(versionB)) return BigInt(versionA) < BigInt(versionB);
  return a.uid === b.uid
    ? (a.generation ?? 0) < (b.generation ?? 0)
    : (a.creationTimestamp ?? "") <= (b.creationTimestamp ?? "");
}
