import { type Run, Stall } from "../../apply/internal.js";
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
  { cluster, signal }: Run,
  { subject, ref, read, obstacles: obstaclesIn }: Poll<T>,
): Promise<T> {
  const stall = new Stall(cluster, ref);
  let obstacles: readonly string[] = [];
  try {
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS)) {
      try {
        const state = await read();
        obstacles = obstaclesIn(state);
        if (obstacles.length === 0) {
          stall.end("done");
          return state;
        }
      } catch (error) {
        // A cluster that has never answered is more likely misconfigured than restarting.
        if (!stall.reason || !hasCode(error, "UNREACHABLE", "SERVER_ERROR")) throw error;
        obstacles = [error.message];
      }
      stall.announce(obstacles[0] ?? "");
      await sleep(pause, signal);
    }
  } catch (error) {
    stall.end("failed");
    if (!hasCode(error, "TIMEOUT") || obstacles.length === 0) throw error;
    const message = [
      `${error.message.replace(/\.$/, "")} waiting for ${subject} to be ready:`,
      bulletList(obstacles.map(printable)),
      "Remove the cause, or raise timeoutMs.",
    ].join("\n");
    throw new KubewrightError("TIMEOUT", message, { ref });
  }
}
