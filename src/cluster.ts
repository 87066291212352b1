import { setImmediate as nextTurn } from "node:timers/promises";
import {
  type ApiResource,
  Client,
  ClusterGuard,
  KUBE_SYSTEM,
  type Connection,
  type ConnectOptions,
  type CreateOptions,
  createRequest,
  DELETE_OBJECT_OPTIONS,
  type DeleteObjectOptions,
  deleteRequest,
  EventHub,
  type GetOptions,
  getRequest,
  type JsonRequest,
  LIST_QUERY,
  listAll,
  listPages,
  type ListQuery,
  OBJECT_HINTS,
  outlivesDeletion,
  type PageOptions,
  parseConnectOptions,
  PATCH_OPTIONS,
  type PatchOptions,
  patchRequest,
  readUid,
  requireUid,
  type ResolvedRef,
  type ServerVersion,
  tableRequest,
  throwUnlessAbsent,
  VERSION_REQUEST,
  waitUntilReachable,
  Watch,
  WATCH_QUERY,
  type WatchEvent,
  type WatchQuery,
  type WatchSource,
} from "./client/internal.js";
import {
  asRecord,
  CALL_HINTS,
  CALL_OPTIONS,
  callback,
  type CallOptions,
  type ClusterEvent,
  type Emit,
  EVENT_TYPES,
  hasCode,
  isRecord,
  type KindRef,
  type KubeObject,
  objectRef,
  type ObjectRef,
  oneOf,
  openScope,
  optionError,
  parseOptions,
  type Parser,
  shape,
  type Table,
  untilAborted,
  watchStreams,
} from "./core/internal.js";
import { Discovery } from "./discovery/internal.js";
import { isSecret, redactor, refOf, secretValues } from "./manifest/internal.js";
import type * as Pods from "./pods/internal.js";
import type {
  ExecOptions,
  ExecResult,
  FollowLogsOptions,
  LogOptions,
  PodAccess,
  PortForward,
  PortForwardOptions,
} from "./pods/internal.js";

/**
 * Names a cluster, which need not exist yet: nothing is read or dialled before the first call.
 * With no options, the cluster is the one that kubectl would use.
 */
export function connect(options: ConnectOptions = {}): Cluster {
  const events = new EventHub();
  const parsed = parseConnectOptions(options);
  const { expectUid: uid, identifyBy = KUBE_SYSTEM } = parsed;
  const client = new Client(parsed, events.emit);
  const shared = { events, client, discovery: new Discovery(client), identifyBy };
  if (uid === undefined) return new Cluster(shared);
  const unguarded = new Cluster(shared);
  const read = async (signal: AbortSignal): Promise<string | undefined> => {
    const found = await unguarded.uidOf(identifyBy, { signal });
    if (found !== uid) shared.discovery.invalidate();
    return found;
  };
  return new Cluster({
    ...shared,
    guard: new ClusterGuard(client, { ref: identifyBy, uid, read }),
  });
}

/** The argument of a constructor that takes a cluster and nothing else. */
export function clusterOf(taker: string, cluster: unknown, more: readonly unknown[] = []): Cluster {
  if (more.some((argument) => argument !== undefined)) {
    throw optionError(`${taker} takes a cluster and no options. Pass them to each call.`);
  }
  // An import and a require of this package give two classes, so instanceof would not do.
  if (isRecord(cluster) && typeof cluster.forCaller === "function")
    return cluster as unknown as Cluster;
  throw optionError(`${taker} takes the cluster that connect() returns.`);
}

/** A stream among the options may fail meanwhile, which with no listener would end the process. */
async function loadPods(options: unknown): Promise<typeof Pods> {
  const scope = openScope([]);
  watchStreams(scope, asRecord(options));
  try {
    return await untilAborted(import("./pods/internal.js"), scope.signal);
  } finally {
    scope.close();
  }
}

const HINTS = { ...CALL_HINTS, ...OBJECT_HINTS };
const listQuery = shape<ListQuery>(LIST_QUERY);
const watchQuery = shape<WatchQuery>(WATCH_QUERY);

/** What a cluster shares with the calls that are made on it. */
interface Shared {
  readonly events: EventHub;
  readonly client: Client;
  readonly discovery: Discovery;
  readonly identifyBy: ObjectRef;
  readonly guard?: ClusterGuard;
}

/**
 * One Kubernetes cluster, made by {@link connect}. Calls may be made in any number at once. A
 * reference with no namespace, to a kind that has them, means the context's, or else `default`.
 */
export class Cluster {
  /** Which kinds the cluster serves. */
  readonly discovery: Discovery;
  readonly #shared: Shared;
  readonly #events: EventHub;
  readonly #client: Client;
  /** Routes the events of a higher layer's requests to the call that made them. */
  readonly #emitToCaller: Emit | undefined;

  /** @internal */
  constructor(shared: Shared, emitToCaller?: Emit) {
    this.#shared = shared;
    this.#events = shared.events;
    this.#client = shared.client;
    this.discovery = shared.discovery;
    this.#emitToCaller = emitToCaller;
  }

  /**
   * The same cluster, for the requests and events of one call.
   * @internal
   */
  forCaller(emit: Emit): Cluster {
    return new Cluster(this.#shared, emit);
  }

  /** @internal */
  get label(): string {
    return this.#client.label ?? "a cluster whose kubeconfig was not read";
  }

  /** @internal */
  nextCallNumber(): number {
    return ++this.#events.numberedCalls;
  }

  /** Reads one object. `undefined` means that the server says it is absent, and nothing else. */
  async get<T = KubeObject>(ref: ObjectRef, options: GetOptions = {}): Promise<T | undefined> {
    options = this.#options("get", options, CALL_OPTIONS);
    return this.#callOn(this.#argument("ref", ref, objectRef), options, async (target, signal) => {
      try {
        return (await this.#ask(getRequest(target, options), signal)) as T;
      } catch (error) {
        throwUnlessAbsent(error, target);
        return undefined;
      }
    });
  }

  /** Reads all the objects that match, as they were at one moment. */
  async list<T = KubeObject>(query: ListQuery, options: CallOptions = {}): Promise<T[]> {
    query = this.#argument("query", query, listQuery);
    options = this.#options("list", options, CALL_OPTIONS);
    return this.#client.calls.run(options, async (signal) => {
      const { items } = await listAll((build) => this.#send(query, build, signal), query);
      return items as T[];
    });
  }

  /**
   * Yields the objects that match as `added`, then `synced`, then each change. It reconnects by
   * itself, and has no deadline unless it is given one. Leave the loop to end it.
   */
  async *watch<T = KubeObject>(
    query: WatchQuery,
    options: CallOptions = {},
  ): AsyncIterable<WatchEvent<T>> {
    query = this.#argument("query", query, watchQuery);
    options = this.#options("watch", options, CALL_OPTIONS);
    const scope = this.#client.calls.open(options.signal, options.timeoutMs ?? Infinity);
    try {
      for await (const event of new Watch(this.#watchSource(query, scope.signal), query).events()) {
        scope.signal.throwIfAborted();
        yield event as WatchEvent<T>;
      }
    } finally {
      scope.detach();
    }
  }

  /** Changes one object and returns the result. A field that the kind lacks is an error. */
  async patch(ref: ObjectRef, patch: unknown, options: PatchOptions = {}): Promise<KubeObject> {
    options = this.#options("patch", options, PATCH_OPTIONS);
    return this.#callOn(this.#argument("ref", ref, objectRef), options, async (target, signal) => {
      return this.#write(target, patchRequest(target, patch, options), signal);
    });
  }

  /** Deletes one object, without waiting for one that is `terminating` to go. */
  async delete(
    ref: ObjectRef,
    options: DeleteObjectOptions = {},
  ): Promise<"deleted" | "terminating" | "absent"> {
    options = this.#options("delete", options, DELETE_OBJECT_OPTIONS);
    return this.#callOn(this.#argument("ref", ref, objectRef), options, async (target, signal) => {
      try {
        const body = await this.#write(target, deleteRequest(target, options), signal);
        return outlivesDeletion(body) ? "terminating" : "deleted";
      } catch (error) {
        throwUnlessAbsent(error, target);
        return "absent";
      }
    });
  }

  /** Reads a container's log. `ref` is a Pod, or a workload or Service for one of its pods. */
  async logs(ref: ObjectRef, options: LogOptions = {}): Promise<string> {
    const { readLogs } = await loadPods(options);
    return readLogs(this.#podAccess(), ref, options);
  }

  /**
   * Yields a container's log line by line, until the container ends. It has no deadline unless it
   * is given one. Leave the loop to end it.
   */
  async *followLogs(ref: ObjectRef, options: FollowLogsOptions = {}): AsyncIterable<string> {
    const { followLogs } = await loadPods(options);
    yield* followLogs(this.#podAccess(), ref, options);
  }

  /** Runs a program in a container, with no shell. An exit code other than 0 is not an error. */
  async exec(
    ref: ObjectRef,
    command: readonly string[],
    options: ExecOptions = {},
  ): Promise<ExecResult> {
    const { exec } = await loadPods(options);
    return exec(this.#podAccess(), ref, command, options);
  }

  /** Listens on loopback, and relays each connection to a port of a pod or a Service. */
  async portForward(
    ref: ObjectRef,
    port: number | string,
    options: PortForwardOptions = {},
  ): Promise<PortForward> {
    const { portForward } = await loadPods(options);
    return portForward(this.#podAccess(), ref, port, options);
  }

  /** Asks the API server for its version. */
  async version(options: CallOptions = {}): Promise<ServerVersion> {
    options = this.#options("version", options, CALL_OPTIONS);
    return this.#client.calls.run(options, async (signal) => {
      return (await this.#client.send(VERSION_REQUEST, signal)).body;
    });
  }

  /** What tells this cluster from all others, for `expectUid`: the UID of the `identifyBy` object. */
  async uid(options: CallOptions = {}): Promise<string> {
    options = this.#options("uid", options, CALL_OPTIONS);
    const ref = this.#shared.identifyBy;
    return requireUid(ref, await this.uidOf(ref, options));
  }

  /**
   * Reads the UID of an object that identifies the cluster, if it exists.
   * @internal
   */
  uidOf(ref: ObjectRef, options: CallOptions): Promise<string | undefined> {
    return readUid(
      this.forCaller((event) => this.emit(event)),
      ref,
      options,
    );
  }

  /**
   * Waits for a cluster that is still being made, until its API server is ready and accepts the
   * credentials. The configuration is read again after each failure.
   */
  async waitUntilReachable(options: CallOptions = {}): Promise<void> {
    options = this.#options("waitUntilReachable", options, CALL_OPTIONS);
    await this.#client.calls.run(options, (signal) => waitUntilReachable(this.#client, signal));
    // It may be another cluster than the one that was last seen.
    this.discovery.invalidate();
  }

  /** Listens to all events. Returns the way to stop. What a listener throws is ignored. */
  on(listener: (event: ClusterEvent) => void): () => void;
  /** Listens to events of one type. Returns the way to stop. */
  on<Type extends ClusterEvent["type"]>(
    type: Type,
    listener: (event: Extract<ClusterEvent, { type: Type }>) => void,
  ): () => void;
  on(first: ClusterEvent["type"] | Listener, second?: (event: never) => void): () => void {
    return typeof first === "function"
      ? this.#events.subscribe("all", first)
      : this.#events.subscribe(
          oneOf(EVENT_TYPES)(first, "type"),
          callback<Listener>()(second, "listener"),
        );
  }

  /** Ends all calls and connections. Optional: an idle cluster never keeps the process alive. */
  async close(): Promise<void> {
    this.#client.close();
    this.discovery.invalidate();
    // The calls let go of their timers and sockets as they fail.
    await nextTurn();
  }

  /**
   * Creates an object that must not exist. It is sent again only if it cannot have landed.
   * @internal
   */
  create(object: KubeObject, options: CreateOptions = {}): Promise<KubeObject> {
    return this.#callOn(refOf(object), options, async (target, signal) => {
      return this.#ask(createRequest(target, object, options), signal);
    });
  }

  /**
   * Reads one object as a Table, which has its kind's printer columns.
   * @internal
   */
  table(ref: ObjectRef, options: CallOptions): Promise<unknown> {
    return this.#callOn(ref, options, (target, signal) => this.#ask(tableRequest(target), signal));
  }

  /**
   * Lists a page at a time. `timeoutMs` holds for each page.
   * @internal
   */
  pages(query: ListQuery, options: CallOptions & PageOptions = {}): AsyncIterable<KubeObject[]> {
    return listPages(
      (build) => this.#client.calls.run(options, (signal) => this.#send(query, build, signal)),
      query,
      options,
    );
  }

  /**
   * Resolves once the requests that are queued now have been sent.
   * @internal
   */
  queueCleared(signal: AbortSignal): Promise<void> {
    return this.#client.queueCleared(signal);
  }

  /** @internal */
  emit(event: ClusterEvent): void {
    (this.#emitToCaller ?? this.#events.emit)(event);
  }

  /** @internal */
  connection(signal: AbortSignal): Promise<Connection> {
    return this.#client.calls.run({ signal }, (own) => this.#client.connection(own));
  }

  /** Skips the check for a higher layer, which has parsed its options already. */
  #options<T>(call: string, given: T, table: Table<T>): T {
    return this.#emitToCaller
      ? given
      : parseOptions(`Cluster.${call}`, given, table, { hints: HINTS });
  }

  #argument<T>(name: string, given: T, parse: Parser<T>): T {
    return this.#emitToCaller ? given : parse(given, name);
  }

  #podAccess(): PodAccess {
    const emit: Emit = (event) => this.emit(event);
    const reader = this.forCaller(emit);
    return { client: this.#client, guard: this.#shared.guard?.confirm, reader, emit };
  }

  /** Runs one call on one object. */
  #callOn<T>(
    ref: ObjectRef,
    options: CallOptions,
    task: (target: ResolvedRef, signal: AbortSignal) => Promise<T>,
  ): Promise<T> {
    const { apiVersion, kind, name } = ref;
    return this.#client.calls.run(options, (signal) =>
      this.discovery.route(ref, signal, async (resource) => {
        if (!resource.namespaced)
          return task({ resource, ref: { apiVersion, kind, name } }, signal);
        const namespace =
          ref.namespace || (await this.#client.connection(signal)).namespace || "default";
        return task({ resource, ref: { apiVersion, kind, name, namespace } }, signal);
      }),
    );
  }

  #send<T>(
    kind: KindRef,
    build: (resource: ApiResource) => JsonRequest<T>,
    signal: AbortSignal,
  ): Promise<T> {
    return this.discovery.route(kind, signal, (resource) => this.#ask(build(resource), signal));
  }

  /** Sends a write. If a policy denies it, masks the live Secret's values too, which it may quote. */
  async #write<T>(target: ResolvedRef, request: JsonRequest<T>, signal: AbortSignal): Promise<T> {
    try {
      return await this.#ask(request, signal);
    } catch (error) {
      if (!isSecret(target.ref) || !hasCode(error, "ADMISSION_DENIED")) throw error;
      const live = await this.#ask(getRequest(target, {}), signal).catch(() => undefined);
      throw live ? error.masked(redactor(secretValues(live))) : error;
    }
  }

  async #ask<T>(request: JsonRequest<T>, signal: AbortSignal): Promise<T> {
    const own = { ...request, emit: this.#emitToCaller, guard: this.#shared.guard?.confirm };
    return (await this.#client.send(own, signal)).body;
  }

  #watchSource(kind: KindRef, signal: AbortSignal): WatchSource {
    return {
      list: (query) => listAll((build) => this.#send(kind, build, signal), query),
      stream: (build) =>
        this.discovery.route(kind, signal, async (resource) => {
          const request = { ...build(resource), guard: this.#shared.guard?.confirm };
          return { request, chunks: await this.#client.stream(request, signal) };
        }),
      silenceMs: this.#client.tuning.watchTimeoutMs,
      emit: (event) => this.emit(event),
      signal,
    };
  }
}

type Listener = (event: ClusterEvent) => void;
