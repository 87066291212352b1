import { once } from "node:events";
import { type IncomingMessage, request as httpRequest } from "node:http";
import { buffer } from "node:stream/consumers";
import { StringDecoder } from "node:string_decoder";
import { ApiError, ConnectionError } from "../client/internal.js";
import {
  abortError,
  boolean,
  CALL_HINTS,
  CALL_OPTIONS,
  type CallOptions,
  didYouMean,
  hasCode,
  type KubeObject,
  KubewrightError,
  nonEmptyString,
  type ObjectRef,
  openScope,
  parseOptions,
  sleep,
  type Table,
  wholeNumber,
  watchStreams,
} from "../core/internal.js";
import { fieldAt, formatRef, listAt, MIB, numberAt, refOf, textAt } from "../manifest/internal.js";
import { type PodAccess, podRequest, refusalOf } from "./access.js";
import { chooseContainer, choosePod, hasEnded, parsePodSource, unavailable } from "./choose.js";
import { MAX_KEPT_MIB, Output, writable } from "./output.js";

/** Options of `followLogs`. */
export interface FollowLogsOptions extends CallOptions {
  /** The default is the one that kubectl would choose. */
  readonly container?: string;
  /** Starts this many lines before the end. */
  readonly tailLines?: number;
  /** Starts this long ago. */
  readonly sinceSeconds?: number;
  /** Puts the time before each line. */
  readonly timestamps?: boolean;
}

/** Options of `logs`. */
export interface LogOptions extends FollowLogsOptions {
  /** Reads the container's run before its last restart. */
  readonly previous?: boolean;
  /** Gets the log as bytes, in place of the result, which is then empty. It is not ended. */
  readonly output?: NodeJS.WritableStream;
}

const FOLLOW_OPTIONS: Table<FollowLogsOptions> = {
  ...CALL_OPTIONS,
  container: nonEmptyString,
  tailLines: wholeNumber(0),
  sinceSeconds: wholeNumber(1),
  timestamps: boolean,
};

const LOG_OPTIONS: Table<LogOptions> = { ...FOLLOW_OPTIONS, previous: boolean, output: writable };

const hints = {
  ...CALL_HINTS,
  tail: didYouMean("tailLines"),
  since: didYouMean("sinceSeconds"),
  follow: "followLogs follows a log, and logs reads it once.",
};

/** The kubelet says this in place of a log, with HTTP 200. */
const NO_LOG = /^unable to retrieve container logs for \S+$/;
/** The kubelet ends a log before it reports that the container has ended. */
const STATUS_LAG_MS = 15_000;
const STATUS_POLL_MS = 250;
/** So short a log passes in an instant, and is not worth a second request. */
const UNCHECKED_BYTES = 4096;
const COMPARED_BYTES = 256;

type LogQuery = LogOptions & { readonly container: string; readonly follow?: boolean };

export async function readLogs(
  access: PodAccess,
  given: ObjectRef,
  options: LogOptions,
): Promise<string> {
  const ref = parsePodSource(given);
  const parsed = parseOptions("Cluster.logs", options, LOG_OPTIONS, { hints });
  return access.client.calls.run(parsed, async (call) => {
    const scope = openScope([call]);
    const { signal } = scope;
    watchStreams(scope, { output: parsed.output });
    try {
      const { pod } = await choosePod(access, ref, signal);
      const container = chooseContainer(pod, parsed.container);
      const output = new Output("output", parsed.output);
      for await (const bytes of wholeLog(access, pod, { ...parsed, container }, signal)) {
        await output.write(bytes, signal);
      }
      return output.text;
    } finally {
      scope.close();
    }
  });
}

export async function* followLogs(
  access: PodAccess,
  given: ObjectRef,
  options: FollowLogsOptions,
): AsyncIterable<string> {
  const ref = parsePodSource(given);
  const parsed = parseOptions("Cluster.followLogs", options, FOLLOW_OPTIONS, { hints });
  const scope = access.client.calls.open(parsed.signal, parsed.timeoutMs ?? Infinity);
  const { signal } = scope;
  try {
    const { pod } = await choosePod(access, ref, signal);
    const container = chooseContainer(pod, parsed.container);
    const decoder = new StringDecoder();
    let unfinished = "";
    for await (const bytes of wholeLog(
      access,
      pod,
      { ...parsed, container, follow: true },
      signal,
    )) {
      const [first = "", ...others] = decoder.write(bytes).split("\n");
      const lines = [unfinished + first, ...others];
      unfinished = lines.pop() ?? "";
      for (const line of lines) {
        signal.throwIfAborted();
        yield line;
      }
      if (unfinished.length > MAX_KEPT_MIB * MIB) throw lineTooLong();
    }
    unfinished += decoder.end();
    if (unfinished !== "") yield unfinished;
  } finally {
    scope.detach();
  }
}

function lineTooLong(): KubewrightError {
  return new KubewrightError(
    "LIMIT_EXCEEDED",
    `A line of the log is over ${MAX_KEPT_MIB} MiB, which is the limit. Call logs with a stream as output.`,
  );
}

/** When the API server loses the node, it ends a log as if it were whole. So the end is checked. */
async function* wholeLog(
  access: PodAccess,
  pod: KubeObject,
  query: LogQuery,
  signal: AbortSignal,
): AsyncIterable<Buffer> {
  let end = Buffer.alloc(0);
  let size = 0;
  for await (const bytes of logBytes(access, pod, query, signal)) {
    end = Buffer.concat([end, bytes.subarray(-COMPARED_BYTES)]).subarray(-COMPARED_BYTES);
    size += bytes.length;
    yield bytes;
  }
  if (query.follow) {
    const after = await podAfterRun(access, pod, query.container, signal);
    if (after && hasEnded(after) && size > 0) await confirmEnd(access, after, query, end, signal);
  } else if (size > UNCHECKED_BYTES) {
    await confirmEnd(access, pod, query, end, signal);
  }
}

async function* logBytes(
  access: PodAccess,
  pod: KubeObject,
  options: LogQuery,
  parent: AbortSignal,
): AsyncIterable<Buffer> {
  const query = new URLSearchParams();
  for (const key of [
    "container",
    "tailLines",
    "sinceSeconds",
    "timestamps",
    "previous",
    "follow",
  ] as const) {
    if (options[key] !== undefined) query.set(key, String(options[key]));
  }
  const request = podRequest(access, pod, "log", query);
  const scope = openScope([parent]);
  try {
    const { response, server } = await access.client.streamAlone(
      request,
      scope.signal,
      async (own) => {
        const { socket, server, path } = own;
        const headers = { host: server.host, ...own.headers };
        const sent = httpRequest({ createConnection: () => socket, path, headers }).end();
        // A later failure reaches the response too.
        sent.on("error", () => undefined);
        const [response] = (await once(sent, "response")) as [IncomingMessage];
        if (response.statusCode !== 200) throw await refusalOf(response, request);
        return { response, server };
      },
    );
    try {
      let isFirst = true;
      for await (const bytes of response as AsyncIterable<Buffer>) {
        if (isFirst && NO_LOG.test(bytes.toString())) {
          throw unavailable(
            pod,
            `has no log of that run of ${options.container} on its node any more`,
          );
        }
        isFirst = false;
        yield bytes;
      }
    } catch (error) {
      if (parent.aborted) throw abortError(parent);
      throw error instanceof KubewrightError ? error : new ConnectionError(server, "sent", error);
    }
  } finally {
    scope.close();
  }
}

/** The node must still answer and, if the pod can write no more, have the same last line. */
async function confirmEnd(
  access: PodAccess,
  pod: KubeObject,
  { container, previous }: LogQuery,
  end: Buffer,
  signal: AbortSignal,
): Promise<void> {
  let lastLine: Buffer;
  try {
    lastLine = await buffer(logBytes(access, pod, { container, previous, tailLines: 1 }, signal));
  } catch (error) {
    if (error instanceof ApiError && error.status === 500)
      throw cutShort(pod, "as its node was lost. Read it again");
    // A node finishes sending a log that is removed meanwhile.
    if (hasCode(error, "NOT_FOUND", "POD_UNAVAILABLE")) return;
    throw error;
  }
  const length = Math.min(end.length, lastLine.length);
  if (!hasEnded(pod) || length === 0) return;
  if (!end.subarray(-length).equals(lastLine.subarray(-length))) {
    throw cutShort(pod, "before its last line. Read it again");
  }
}

function cutShort(pod: KubeObject, detail: string): KubewrightError {
  const ref = refOf(pod);
  return new KubewrightError("UNREACHABLE", `The log of ${formatRef(ref)} was cut ${detail}.`, {
    ref,
  });
}

/** The pod once it reports that the container's run is over, or nothing if it is gone. */
async function podAfterRun(
  { reader }: PodAccess,
  before: KubeObject,
  container: string,
  signal: AbortSignal,
): Promise<KubeObject | undefined> {
  const ref = refOf(before);
  const restarts = (pod: KubeObject): number =>
    numberAt(statusOf(pod, container), "restartCount") ?? 0;
  for (let waited = 0; waited < STATUS_LAG_MS; waited += STATUS_POLL_MS) {
    const pod = await reader.get(ref, { signal });
    if (!pod || pod.metadata.uid !== before.metadata.uid) return undefined;
    const isRunning = fieldAt(statusOf(pod, container), ["state", "running"]) !== undefined;
    if (!isRunning || restarts(pod) !== restarts(before)) return pod;
    await sleep(STATUS_POLL_MS, signal);
  }
  throw cutShort(before, `while ${container} is still running. Follow it again, with sinceSeconds`);
}

function statusOf(pod: KubeObject, container: string): unknown {
  return ["containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses"]
    .flatMap((list) => listAt(pod, "status", list))
    .find((status) => textAt(status, "name") === container);
}
