// The streams that a caller lends to a call.
import { EventEmitter } from "node:events";
import { onAbort, type Scope } from "./deadline.js";
import { KubewrightError, messageOf } from "./error.js";
import { printable } from "./text.js";

/** Until the scope ends, a failure of one of the caller's streams ends it, and not the process. */
export function watchStreams(scope: Scope, streams: Readonly<Record<string, unknown>>): void {
  for (const [option, stream] of Object.entries(streams)) {
    if (!(stream instanceof EventEmitter)) continue;
    const fail = (error: unknown): void => scope.close(streamFailed(option, error));
    // Many calls may share one stream, such as process.stdout, and Node would warn of a leak.
    const room = stream.getMaxListeners() === 0 ? 0 : 1;
    stream.setMaxListeners(stream.getMaxListeners() + room).once("error", fail);
    onAbort(scope.signal, () => {
      stream.setMaxListeners(stream.getMaxListeners() - room);
      // A file reports a failed write first, and emits the error only once it has closed.
      if (!("errored" in stream && stream.errored)) stream.off("error", fail);
    });
  }
}

export function streamFailed(option: string, cause: unknown): KubewrightError {
  const message = `The stream that was given as ${option} failed: ${printable(messageOf(cause))}`;
  return new KubewrightError("ABORTED", message, { cause });
}
