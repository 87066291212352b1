import { hasCode, KubewrightError } from "../../core/error.js";
import type { ObjectRef } from "../../core/object.js";
import { formatRef } from "../../manifest/ref.js";
import type { Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { Stall } from "../stall.js";
import { explainFailure } from "./refusal.js";

/** A controller makes a new namespace's default account within this time. */
const LONGEST_LAG_MS = 5000;

/** The server accepts a token Secret whose account does not exist, and a controller then deletes it. */
export async function requireAccount(
  { cluster }: Run,
  secret: Target,
  account: ObjectRef,
  signal: AbortSignal,
): Promise<void> {
  const stall = new Stall(cluster, secret.ref);
  const reason = `${formatRef(account)} does not exist`;
  try {
    while (!(await cluster.get(account, { signal }))) {
      if (stall.elapsedMs >= LONGEST_LAG_MS) {
        throw new KubewrightError("NOT_FOUND", `${reason}, so Kubernetes would delete its token.`);
      }
      await stall.pause(reason, signal);
    }
  } catch (error) {
    // A user may write Secrets without the right to read accounts.
    if (!hasCode(error, "FORBIDDEN")) {
      stall.end("failed");
      throw explainFailure(error, secret, "apply");
    }
  }
  stall.end("done");
}
