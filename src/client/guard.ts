import { KubewrightError, type ObjectRef, printable, SharedTask } from "../core/internal.js";
import { formatRef } from "../manifest/internal.js";
import type { Client } from "./client.js";

export interface Expectation {
  readonly ref: ObjectRef;
  readonly uid: string;
  /** Reads the UID that `ref` has now, past the guard. Undefined if there is no such object. */
  readonly read: (signal: AbortSignal) => Promise<string | undefined>;
}

/**
 * Lets requests through only to the expected cluster. It asks again whenever a connection has
 * closed, since the same address may lead elsewhere by then, as a restarted `kubectl proxy` does.
 */
export class ClusterGuard {
  readonly #client: Client;
  readonly #check: SharedTask<void>;
  #confirmedAt: number | undefined;

  constructor(client: Client, { ref, uid, read }: Expectation) {
    this.#client = client;
    this.#check = new SharedTask(async (signal) => {
      const { disconnections } = client;
      const found = await read(signal);
      if (found === uid) {
        this.#confirmedAt = disconnections;
        return;
      }
      const { server } = await client.connection(signal);
      const finding = found ? `has the UID ${printable(found)}` : "does not exist";
      // The next call reads the kubeconfig again, which may have been corrected.
      client.forgetConfiguration();
      throw new KubewrightError(
        "WRONG_CLUSTER",
        `The cluster at ${printable(new URL(server).host)} is not the expected one: its ` +
          `${formatRef(ref)} ${finding}, and expectUid is ${printable(uid)}. Nothing was written ` +
          "to it. Check the kubeconfig and its context.",
      );
    });
  }

  readonly confirm = async (signal: AbortSignal): Promise<void> => {
    if (this.#confirmedAt !== this.#client.disconnections) await this.#check.join(signal);
  };
}
