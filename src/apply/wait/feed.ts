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
