import { StringDecoder } from "node:string_decoder";
import {
  backoff,
  type Emit,
  hasCode,
  isRecord,
  type KubeObject,
  nonEmptyString,
  sleep,
  type Table,
} from "../../core/internal.js";
import { hasStatus, toApiError } from "../api-error.js";
import { type ApiRequest, withQuery } from "../request.js";
import { jsonOrText, unexpectedAnswer } from "../response.js";
import { describeQuery, keyOf, LIST_QUERY, type Listing, type ListQuery } from "./list.js";
import { isKubeObject } from "./objects.js";
import { type ApiResource, collectionPath, segment } from "./paths.js";

/** Selects the objects to watch. */
export interface WatchQuery extends ListQuery {
  /** Narrows the watch to the object of this name. */
  readonly name?: string;
}

export const WATCH_QUERY: Table<WatchQuery> = { ...LIST_QUERY, name: nonEmptyString };

/** One step of a watch. After `synced`, the events so far add up to a whole listing. */
export type WatchEvent<T = KubeObject> =
  | { readonly type: "added" | "modified" | "deleted"; readonly object: T }
  | { readonly type: "synced" };

/** What a watch needs from its cluster. */
export interface WatchSource {
  readonly list: (query: ListQuery) => Promise<Listing>;
  readonly stream: (
    build: (resource: ApiResource) => ApiRequest,
  ) => Promise<{ request: ApiRequest; chunks: AsyncIterable<Buffer> }>;
  readonly silenceMs: number;
  readonly emit: Emit;
  readonly signal: AbortSignal;
}

const POLL_INTERVAL_MS = 1_000;
/** A stream that ends sooner counts as a failure, so that reconnecting backs off. */
const SHORTEST_HEALTHY_STREAM_MS = 900;
const METHOD_NOT_ALLOWED = 405;
const TRANSIENT = [
  "UNREACHABLE",
  "SERVER_ERROR",
  "GROUP_UNAVAILABLE",
  "WEBHOOK_UNAVAILABLE",
] as const;
const CHANGE_TYPES = new Map<unknown, "added" | "modified" | "deleted">([
  ["ADDED", "added"],
  ["MODIFIED", "modified"],
  ["DELETED", "deleted"],
]);

/** Turns lists and streams, however often they break, into one unbroken series of events. */
export class Watch {
  readonly #source: WatchSource;
  readonly #query: ListQuery;
  #known = new Map<string, KubeObject>();
  /** Where the next stream resumes. Absent when a list must come first. */
  #resourceVersion: string | undefined;
  #mustPoll = false;

  constructor(source: WatchSource, query: WatchQuery) {
    this.#source = source;
    this.#query = selectByName(query);
  }

  async *events(): AsyncGenerator<WatchEvent> {
    const { signal, emit } = this.#source;
    // The first list is outside the retry loop, so that the caller hears of a wrong query or
    // cluster.
    yield* this.#list();
    for (let failures = 0; ;) {
      const startedAt = performance.now();
      let reason = `The watch of ${describeQuery(this.#query)} was closed at once.`;
      let hasFailed = false;
      try {
        if (this.#mustPoll) await sleep(POLL_INTERVAL_MS, signal);
        if (this.#mustPoll || this.#resourceVersion === undefined) yield* this.#list();
        if (!this.#mustPoll) yield* this.#follow();
      } catch (error) {
        if (!hasCode(error, ...TRANSIENT)) throw error;
        reason = error.message;
        hasFailed = true;
      }
      const hasLasted = performance.now() - startedAt >= SHORTEST_HEALTHY_STREAM_MS;
      if (hasLasted) failures = 0;
      if (!hasFailed && (hasLasted || this.#mustPoll)) continue;
      const delayMs = backoff(++failures);
      emit({ type: "retry", reason, attempt: failures, delayMs });
      await sleep(delayMs, signal);
    }
  }

  async *#list(): AsyncGenerator<WatchEvent> {
    const { items, resourceVersion } = await this.#source.list(this.#query);
    const before = this.#known;
    this.#known = new Map(items.map((item) => [keyOf(item), item]));
    this.#resourceVersion = resourceVersion;
    yield* changesBetween(before, this.#known);
    yield { type: "synced" };
  }

  async *#follow(): AsyncGenerator<WatchEvent> {
    try {
      const { request, chunks } = await this.#source.stream((resource) => this.#request(resource));
      for await (const line of linesOf(chunks)) {
        const event = this.#read(line, request);
        if (event) yield event;
      }
    } catch (error) {
      if (hasCode(error, "FORBIDDEN") || hasStatus(error, METHOD_NOT_ALLOWED)) {
        this.#mustPoll = true;
        return;
      }
      // Lists again, because our resourceVersion may have expired, or be ahead of a restored etcd.
      if (hasCode(error, "SERVER_ERROR")) this.#resourceVersion = undefined;
      throw error;
    }
  }

  #request(resource: ApiResource): ApiRequest {
    const { namespace, labelSelector, fieldSelector } = this.#query;
    // The server ends a quiet stream well before our own deadline, so silence means a dead one.
    const lifetimeMs = this.#source.silenceMs * (0.6 + Math.random() / 5);
    return {
      method: "GET",
      path: withQuery(collectionPath(resource, namespace), {
        watch: true,
        allowWatchBookmarks: true,
        resourceVersion: this.#resourceVersion,
        timeoutSeconds: Math.max(1, Math.floor(lifetimeMs / 1000)),
        labelSelector,
        fieldSelector,
      }),
      action: `watch ${describeQuery(this.#query)}`,
      repeatable: true,
      urgent: true,
    };
  }

  #read(line: string, request: ApiRequest): WatchEvent | undefined {
    const event = jsonOrText(line);
    if (!isRecord(event) || !isKubeObject(event.object)) throw unexpectedAnswer(request);
    const { object } = event;
    if (event.type === "ERROR") {
      throw toApiError({ status: Number(object.code), body: object }, request);
    }
    this.#resourceVersion = object.metadata.resourceVersion;
    const type = CHANGE_TYPES.get(event.type);
    if (!type) return undefined;
    if (type === "deleted") this.#known.delete(keyOf(object));
    else this.#known.set(keyOf(object), object);
    return { type, object };
  }
}

function selectByName({ name, ...query }: WatchQuery): ListQuery {
  if (name === undefined) return query;
  segment("name", name);
  const byName = `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`;
  return { ...query, fieldSelector: [byName, query.fieldSelector].filter(Boolean).join(",") };
}

/** The fewest events that turn one listing into the other. */
function* changesBetween(
  before: ReadonlyMap<string, KubeObject>,
  after: ReadonlyMap<string, KubeObject>,
): Generator<WatchEvent> {
  for (const [key, object] of before) {
    const successor = after.get(key);
    if (!successor || successor.metadata.uid !== object.metadata.uid) {
      yield { type: "deleted", object };
    }
  }
  for (const [key, object] of after) {
    const earlier = before.get(key)?.metadata;
    if (!earlier || earlier.uid !== object.metadata.uid) yield { type: "added", object };
    else if (earlier.resourceVersion !== object.metadata.resourceVersion) {
      yield { type: "modified", object };
    }
  }
}

/** A last line with no end was cut short, and is dropped: the next stream carries it again. */
async function* linesOf(chunks: AsyncIterable<Buffer>): AsyncGenerator<string> {
  const decoder = new StringDecoder();
  let partial = "";
  for await (const chunk of chunks) {
    const [head = "", ...rest] = decoder.write(chunk).split("\n");
    const lines = [partial + head, ...rest];
    partial = lines.pop() ?? "";
    yield* lines.filter(Boolean);
  }
}
