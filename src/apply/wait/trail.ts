import type { KubeObject } from "../../core/internal.js";
import type { Feed, News } from "./feed.js";

/** `quiet` says that nothing has happened for a while. */
export type Step = Exclude<News, { type: "unlisted" }> | { readonly type: "quiet" };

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
  readonly #steps: Step[] = [];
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
  async next(): Promise<Step | undefined> {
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

  #push(step: Step): void {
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
