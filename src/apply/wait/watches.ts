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
type Observation =
  | { readonly type: "present" | "deleted"; readonly object: KubeObject }
  /** The server said so to a request that began after the subscription. */
  | { readonly type: "absent" }
  /** Missing from a list, which may be older than the object. */
  | { readonly type: "unlisted" }
  | { readonly type: "error"; readonly error: unknown };

type Listener = (seen: Observation) => void;

const RETRY_MS = 500;
const POLL_MS = 250;
/** Keeps polling under 100 requests a second, however many objects are wanted. */
const POLL_MS_PER_OBJECT = 10;

async function readObject(
  cluster: Cluster,
  ref: ObjectRef,
  signal: AbortSignal,
): Promise<Observation> {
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
class SharedWatch {
  readonly #scope: KindRef & { readonly namespace?: string };
  readonly #listeners = new Map<string, Set<Listener>>();
  /** Deleted objects stay, since a Job can finish and vanish before its wait begins. */
  readonly #latest = new Map<string, Observation>();
  #onlyName: string | undefined;
  #state: "new" | "listing" | "synced" | "polling" | "ended" = "new";
  #markOpen: () => void = () => undefined;
  /** Resolves once changes are being followed, or the first attempt has failed. */
  readonly opened = new Promise<void>((resolve) => (this.#markOpen = resolve));

  constructor(
    private readonly cluster: Cluster,
    ref: ObjectRef,
    private readonly signal: AbortSignal,
    narrow: boolean,
  ) {
    this.#scope = { apiVersion: ref.apiVersion, kind: ref.kind, namespace: ref.namespace };
    this.#onlyName = narrow ? ref.name : undefined;
    void this.#run();
  }

  /** How long to let a running list finish, since reading each object meanwhile would slow it. */
  get headStartMs(): number {
    return this.#state === "listing" ? POLL_MS_PER_OBJECT * this.#listeners.size : 0;
  }

  /** Makes this watch cover the name, if it still can. */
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
        else
          for (const name of this.#listeners.keys()) this.#notify(name, { type: "error", error });
      }
    } while ((await this.#pause(RETRY_MS)) && this.#listeners.size > 0);
    this.#state = "ended";
  }

  async #watch(): Promise<void> {
    const signal = this.signal;
    const { apiVersion, kind } = this.#scope;
    const { namespaced } = await this.cluster.discovery.resolve({ apiVersion, kind }, { signal });
    // To a watch, no namespace means all of them. To a reference, it means the context's.
    const namespace = namespaced
      ? this.#scope.namespace || (await this.cluster.connection(signal)).namespace || "default"
      : undefined;
    const query = { apiVersion, kind, namespace, name: this.#onlyName };
    for await (const event of this.cluster.watch(query, { signal })) {
      if (event.type === "synced") {
        this.#state = "synced";
        this.#markOpen();
        for (const name of this.#listeners.keys()) {
          if (this.#latest.get(name)?.type !== "present") this.#notify(name, { type: "unlisted" });
        }
      } else {
        const { object } = event;
        const seen = { type: event.type === "deleted" ? "deleted" : "present", object } as const;
        this.#latest.set(object.metadata.name, seen);
        this.#notify(object.metadata.name, seen);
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
          const seen = await readObject(this.cluster, { ...this.#scope, name }, this.signal);
          for (const listener of asking) listener(seen);
        }),
      );
    } while (await this.#pause(POLL_MS + POLL_MS_PER_OBJECT * this.#listeners.size));
  }

  #notify(name: string, seen: Observation): void {
    for (const listener of this.#listeners.get(name) ?? []) listener(seen);
  }

  /** False once the watch has been closed. */
  #pause(ms: number): Promise<boolean> {
    return sleep(ms, this.signal).then(
      () => true,
      () => false,
    );
  }
}

/** The watches of one call: for each kind and namespace, at most a narrow one and a wide one. */
export class SharedWatches {
  readonly #watches = new Map<string, SharedWatch[]>();

  constructor(
    private readonly cluster: Cluster,
    private readonly signal: AbortSignal,
  ) {}

  has(ref: ObjectRef): boolean {
    return this.#watches.has(collectionOf(ref));
  }

  /** Asks the server directly. */
  read(ref: ObjectRef): Promise<Observation> {
    return readObject(this.cluster, ref, this.signal);
  }

  open(ref: ObjectRef): SharedWatch {
    const watches = this.#watches.get(collectionOf(ref)) ?? [];
    let watch = watches.find((candidate) => candidate.admit(ref.name));
    if (!watch) {
      watch = new SharedWatch(this.cluster, ref, this.signal, watches.length === 0);
      this.#watches.set(collectionOf(ref), [...watches, watch]);
    }
    return watch;
  }
}

/** `quiet` says that nothing has happened for a while. */
export type StreamItem = Exclude<Observation, { type: "unlisted" }> | { readonly type: "quiet" };

export interface StreamStart {
  /** The first state. Nothing older is passed on. */
  readonly applied?: KubeObject;
  /** Asks the server directly before it relies on a watch. */
  readonly readFirst: boolean;
  /** The object is known to be older than the watch, so not being listed means being absent. */
  readonly trustsLists?: boolean;
  /** The watch was open before the write, so it may report states that a read would miss. */
  readonly isWatched?: boolean;
}

const QUIET_MS = 1000;
/** How many times `QUIET_MS` a watch has to show an object before the server is asked. */
const TICKS_BEFORE_READ = 2;
/** Long enough for a watch that has gone silent to be noticed and resumed. */
const TICKS_IF_WATCHED = 45;

/**
 * The states of one object, in order. A shared watch can lag behind the write, so this drops older
 * states, and asks the server before it reports the object as absent. It makes no request until
 * `next` has nothing to give.
 */
export class StateStream {
  readonly #trustsLists: boolean;
  readonly #ticksBeforeRead: number;
  readonly #items: StreamItem[] = [];
  #mustRead: boolean;
  #newest: KubeObject | undefined;
  /** Undefined once anything is known of the object. */
  #silentTicks: number | undefined = 0;
  #pendingReads = 0;
  #wake: (() => void) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #alarm: NodeJS.Timeout | undefined;
  #unsubscribe: (() => void) | undefined;
  #closed = false;

  constructor(
    private readonly ref: ObjectRef,
    private readonly watches: SharedWatches,
    start: StreamStart,
  ) {
    this.#mustRead = start.readFirst;
    this.#trustsLists = start.trustsLists ?? false;
    this.#ticksBeforeRead = start.isWatched ? TICKS_IF_WATCHED : TICKS_BEFORE_READ;
    this.#newest = start.applied;
    if (start.applied) this.#items.push({ type: "present", object: start.applied });
  }

  /** Undefined once closed. */
  async next(): Promise<StreamItem | undefined> {
    while (!this.#closed) {
      const item = this.#items.shift();
      if (item) return item;
      if (this.#mustRead) {
        this.#mustRead = false;
        this.#receive(await this.watches.read(this.ref));
      } else if (this.#unsubscribe) {
        await new Promise<void>((resolve) => (this.#wake = resolve));
      } else {
        this.#subscribe();
      }
    }
    return undefined;
  }

  /** Asks for a `quiet` item after this long, if that is sooner than the next would come. */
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
    this.#silentTicks = 0;
    const watch = this.watches.open(this.ref);
    this.#unsubscribe = watch.subscribe(this.ref.name, (seen) => {
      // Missing from a watch that was open already: most likely its event is on the way.
      if (!(isReplay && seen.type === "unlisted") || this.#trustsLists) this.#receive(seen);
    });
    isReplay = false;
    const since = performance.now();
    this.#timer = setInterval(() => {
      const isAsking = this.#pendingReads > 0 || performance.now() - since < watch.headStartMs;
      if (
        !isAsking &&
        this.#silentTicks !== undefined &&
        ++this.#silentTicks % this.#ticksBeforeRead === 0
      ) {
        this.#confirm();
      }
      if (this.#items.length === 0) this.#push({ type: "quiet" });
    }, QUIET_MS);
  }

  #receive(seen: Observation): void {
    if (seen.type === "unlisted") {
      if (this.#trustsLists || !this.#newest) this.#receive({ type: "absent" });
      else this.#confirm();
      return;
    }
    if ("object" in seen) {
      if (this.#newest && isOlder(seen.object, this.#newest)) return;
      if (seen.type === "present") this.#newest = seen.object;
    }
    this.#silentTicks = undefined;
    this.#push(seen);
  }

  #confirm(): void {
    const known = this.#newest;
    this.#pendingReads++;
    void this.watches.read(this.ref).then((seen) => {
      this.#pendingReads--;
      // Drops the read if the watch has reported since. Errors are left to the watch too.
      if (this.#newest === known && seen.type !== "error") this.#receive(seen);
    });
  }

  #push(item: StreamItem): void {
    this.#items.push(item);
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
