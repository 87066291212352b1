import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { ApiError } from "../client/internal.js";
import {
  CALL_HINTS,
  CALL_OPTIONS,
  type CallOptions,
  didYouMean,
  KubewrightError,
  messageOf,
  nonEmptyString,
  numberWhere,
  type ObjectRef,
  onAbort,
  openScope,
  parseOptions,
  printable,
  SharedTask,
  type Table,
  timeoutOf,
  withDeadline,
} from "../core/internal.js";
import { formatRef, MIB, refOf, textAt } from "../manifest/internal.js";
import { type PodAccess, podRequest } from "./access.js";
import { Channels } from "./channels.js";
import { type Choice, chooseLivePod, choosePort, parsePodSource } from "./choose.js";
import { Output } from "./output.js";

/** Options of `portForward`. `timeoutMs` is for setting it up, and `signal` also closes it. */
export interface PortForwardOptions extends CallOptions {
  /** The port to listen on. The default is a free one. */
  readonly localPort?: number;
}

/** A port on 127.0.0.1 that leads to a pod. It keeps the process alive until it is closed. */
export interface PortForward {
  /** The local port. */
  readonly port: number;
  /** Stops listening, and ends the connections. */
  close(): Promise<void>;
}

const isPort = (value: number): boolean => Number.isInteger(value) && value >= 0 && value < 2 ** 16;

const FORWARD_OPTIONS: Table<PortForwardOptions> = {
  ...CALL_OPTIONS,
  localPort: numberWhere(isPort, "a port number"),
};

const LOOPBACK_ONLY = "A forward listens on 127.0.0.1 only.";
const hints = {
  ...CALL_HINTS,
  port: didYouMean("localPort"),
  address: LOOPBACK_ONLY,
  host: LOOPBACK_ONLY,
};

const [DATA, ERRORS] = [0, 1];
/** The server starts each channel with the port's number. */
const PORT_BYTES = 2;
/** The protocol cannot say that only the client has finished, so its answer gets this long. */
const LINGER_MS = 2000;
/** With more than this on its way to the client, the pod has to wait. */
const MOST_QUEUED = MIB;

export async function portForward(
  access: PodAccess,
  given: ObjectRef,
  port: number | string,
  options: PortForwardOptions,
): Promise<PortForward> {
  const ref = parsePodSource(given);
  if (typeof port === "string") nonEmptyString(port, "port");
  else numberWhere((value) => value > 0 && isPort(value), "a port's number or name")(port, "port");
  const parsed = parseOptions("Cluster.portForward", options, FORWARD_OPTIONS, { hints });
  const call = access.client.calls.open(parsed.signal, Infinity);
  const lifetime = openScope([call.signal]);
  onAbort(lifetime.signal, call.detach);
  try {
    const setUp = { signal: lifetime.signal, timeoutMs: timeoutOf(parsed) };
    const route = await withDeadline(setUp, (signal) => Route.find(access, ref, port, signal));
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
      serve(route, socket, lifetime.signal).catch((error: unknown) => {
        access.emit({ type: "warning", message: messageOf(error), ref });
      });
    });
    const closed = new Promise<void>((resolve) => server.once("close", resolve));
    const localPort = await listen(server, parsed.localPort ?? 0);
    onAbort(lifetime.signal, () => server.close());
    lifetime.signal.throwIfAborted();
    return {
      port: localPort,
      close() {
        lifetime.close();
        return closed;
      },
    };
  } catch (error) {
    lifetime.close();
    throw error;
  }
}

async function listen(server: Server, port: number): Promise<number> {
  try {
    // A failure to accept one connection must not end the process.
    await once(server.on("error", () => undefined).listen(port, "127.0.0.1"), "listening");
    return (server.address() as AddressInfo).port;
  } catch (cause) {
    const message = `Could not listen on port ${port}: ${messageOf(cause)}. Leave localPort out, to get a free one.`;
    throw new KubewrightError("LISTEN_FAILED", message, { cause });
  }
}

/** The pod that connections go to. When it fails, another is chosen, as after a rollout. */
class Route {
  readonly #access: PodAccess;
  readonly #port: number | string;
  readonly #choosing: SharedTask<Choice>;
  #choice: Choice;

  static async find(
    access: PodAccess,
    ref: ObjectRef,
    port: number | string,
    signal: AbortSignal,
  ): Promise<Route> {
    const choice = await chooseLivePod(access, ref, signal);
    choosePort(choice, port);
    await probe(access, choice, signal);
    return new Route(access, choice, port);
  }

  private constructor(access: PodAccess, choice: Choice, port: number | string) {
    this.#access = access;
    this.#choice = choice;
    this.#port = port;
    this.#choosing = new SharedTask((signal) => chooseLivePod(access, refOf(choice.named), signal));
  }

  async open(signal: AbortSignal): Promise<Channels> {
    const tried = this.#choice;
    try {
      return await this.#openTo(tried, signal);
    } catch {
      this.#choice = await this.#choosing.join(signal);
      return this.#openTo(this.#choice, signal);
    }
  }

  refusal(reason: string): Error {
    return new Error(
      `The forward to ${formatRef(refOf(this.#choice.pod))} failed: ${printable(reason)}`,
    );
  }

  #openTo(choice: Choice, signal: AbortSignal): Promise<Channels> {
    const query = new URLSearchParams({ ports: String(choosePort(choice, this.#port)) });
    const request = podRequest(this.#access, choice.pod, "portforward", query);
    return Channels.open(this.#access, request, "v4.channel.k8s.io", signal);
  }
}

/**
 * Finds a missing right or an unreachable node before the first connection. It asks for no port,
 * which the node refuses with 400, so the program in the pod sees nothing of it.
 */
async function probe(access: PodAccess, { pod }: Choice, signal: AbortSignal): Promise<void> {
  const request = podRequest(access, pod, "portforward", new URLSearchParams());
  try {
    await Channels.open(access, request, "v4.channel.k8s.io", signal);
  } catch (error) {
    const isScheduled = textAt(pod, "spec", "nodeName") !== undefined;
    if (!(error instanceof ApiError && error.status === 400 && isScheduled)) throw error;
  }
}

/** Relays one connection. If the way to the pod fails, the client gets a reset and not an end. */
async function serve(route: Route, socket: Socket, lifetime: AbortSignal): Promise<void> {
  const scope = openScope([lifetime]);
  const { signal } = scope;
  socket.on("error", () => scope.close());
  const stopWatching = onAbort(signal, () => reset(socket));
  try {
    await relay(route, await route.open(signal), socket, signal);
    stopWatching();
    socket.destroySoon();
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    scope.close();
  }
}

function reset(socket: Socket): void {
  if (!socket.destroyed) socket.resetAndDestroy();
}

async function relay(
  route: Route,
  channels: Channels,
  socket: Socket,
  signal: AbortSignal,
): Promise<void> {
  const client = new Output("the client", socket);
  let linger: NodeJS.Timeout | undefined;
  let isWriting = false;
  const upload = async (): Promise<void> => {
    for await (const bytes of socket.iterator({ destroyOnReturn: false })) {
      if (!(await channels.send(DATA, bytes as Buffer))) return void socket.resume();
    }
    linger = setTimeout(
      () => (isWriting ? linger?.refresh() : channels.close()),
      LINGER_MS,
    ).unref();
  };
  // The socket's own listener ends the relay if the client fails.
  upload().catch(() => undefined);
  const greeted = new Set<number>();
  try {
    for await (const frame of channels.frames()) {
      const bytes = greeted.has(frame.channel) ? frame.bytes : frame.bytes.subarray(PORT_BYTES);
      greeted.add(frame.channel);
      if (bytes.length === 0) continue;
      if (frame.channel === ERRORS) throw route.refusal(bytes.toString());
      if (frame.channel !== DATA) continue;
      corkForThisTurn(socket);
      isWriting = true;
      if (socket.writableLength < MOST_QUEUED) socket.write(bytes);
      else await client.write(bytes, signal);
      isWriting = false;
      linger?.refresh();
    }
    // Until the queue has left, closing the forward must still be able to end the connection.
    await client.write(Buffer.alloc(0), signal);
  } finally {
    clearTimeout(linger);
  }
}

/** Frames that arrive together then leave in one write, which saves a quarter of the CPU time. */
function corkForThisTurn(socket: Socket): void {
  if (socket.writableCorked > 0) return;
  socket.cork();
  setImmediate(() => socket.uncork());
}
