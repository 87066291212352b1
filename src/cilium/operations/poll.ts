import type { Cluster } from "../../cluster.js";
import {
  bulletList,
  hasCode,
  KubewrightError,
  type ObjectRef,
  printable,
  sleep,
} from "../../core/internal.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;

/** A wait on a state that is pieced together from many objects, some of which may not exist yet. */
interface Poll<T> {
  /** Completes "waiting for ... to be ready". */
  readonly subject: string;
  /** The object that progress events are about. */
  readonly ref: ObjectRef;
  readonly read: () => Promise<T>;
  readonly obstacles: (state: T) => readonly string[];
}

/** Reads until nothing is in the way. A timeout lists what last was. */
export async function pollUntilClear<T>(
  cluster: Cluster,
  signal: AbortSignal,
  { subject, ref, read, obstacles: obstaclesIn }: Poll<T>,
): Promise<T> {
  const startedAt = performance.now();
  let obstacles: readonly string[] = [];
  let outcome: "done" | "failed" = "failed";
  try {
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS)) {
      const [earlier] = obstacles;
      try {
        const state = await read();
        const found = obstaclesIn(state);
        if (found.length === 0) {
          outcome = "done";
          return state;
        }
        obstacles = found;
      } catch (error) {
        // A cluster that has never answered is more likely misconfigured than restarting.
        if (!earlier || !hasCode(error, "UNREACHABLE", "SERVER_ERROR")) throw error;
        obstacles = [error.message];
      }
      const [reason] = obstacles;
      if (reason && reason !== earlier) cluster.emit({ type: "waiting", ref, reason });
      await sleep(pause, signal);
    }
  } catch (error) {
    if (!hasCode(error, "TIMEOUT") || obstacles.length === 0) throw error;
    const message = [
      `${error.message.replace(/\.$/, "")} waiting for ${subject} to be ready:`,
      bulletList(obstacles.map(printable)),
      "Remove the cause, or raise timeoutMs.",
    ].join("\n");
    throw new KubewrightError("TIMEOUT", message, { ref });
  } finally {
    const elapsedMs = Math.round(performance.now() - startedAt);
    if (obstacles.length > 0) cluster.emit({ type: "waited", ref, outcome, elapsedMs });
  }
}
