// Refuses the objects that the server would accept, and a controller then delete.
import {
  hasCode,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
  type OwnerReference,
} from "../../core/internal.js";
import { formatRef, sourceOf, textAt } from "../../manifest/internal.js";
import { Lineage } from "../keep.js";
import { allOrFail } from "../parallel.js";
import { explainFailure, formatTarget, type Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { Stall } from "../stall.js";

/** A controller makes a new namespace's default account within this time. */
const ACCOUNT_LAG_MS = 5000;
const ACCOUNT_UID = "kubernetes.io/service-account.uid";

/** The server accepts a token Secret whose account does not exist, and a controller then deletes it. */
export async function requireAccount(
  { cluster }: Run,
  secret: Target,
  ref: ObjectRef,
  signal: AbortSignal,
): Promise<void> {
  const stall = new Stall(cluster, secret.ref);
  const reason = `${formatRef(ref)} does not exist`;
  let account: KubeObject | undefined;
  try {
    while (!(account = await cluster.get(ref, { signal }))) {
      if (stall.elapsedMs >= ACCOUNT_LAG_MS) {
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
  const uid = secret.manifest.metadata.annotations?.[ACCOUNT_UID];
  if (account && uid && uid !== account.metadata.uid) {
    const cause = `it is the token of an earlier ${formatRef(ref)}`;
    throw wouldBeDeleted(secret, cause, `its data and the annotation ${ACCOUNT_UID}`);
  }
}

/** The server accepts an object whose owners are all gone, and the garbage collector then deletes it. */
export async function requireOwners(run: Run, targets: readonly Target[]): Promise<void> {
  const lineage = new Lineage(run, []);
  const check = async (target: Target): Promise<void> => {
    const { namespace } = target.ref;
    const gone = await allOrFail(
      newOwnersOf(target).map(({ apiVersion, kind, name, uid }) =>
        lineage.goes({ apiVersion, kind, name, namespace }, uid),
      ),
    );
    if (gone.includes(false)) return;
    const cause = "no owner with the UID that it names exists";
    throw wouldBeDeleted(target, cause, "metadata.ownerReferences");
  };
  await allOrFail(targets.filter((target) => newOwnersOf(target).length > 0).map(check));
}

/** None if the live object has an owner, or if the server will refuse a reference anyway. */
function newOwnersOf({ manifest, live }: Target): readonly OwnerReference[] {
  const owners: unknown = manifest.metadata.ownerReferences;
  if (!Array.isArray(owners) || live?.metadata.ownerReferences?.length) return [];
  const isWhole = (owner: unknown): owner is OwnerReference =>
    ["apiVersion", "kind", "name", "uid"].every((key) => textAt(owner, key));
  return owners.every(isWhole) ? owners : [];
}

function wouldBeDeleted(target: Target, cause: string, fields: string): KubewrightError {
  const message = `Kubernetes would delete ${formatTarget(target)} at once: ${cause}. Remove ${fields} from the manifest.`;
  const source = sourceOf(target.manifest);
  return new KubewrightError("NOT_FOUND", message, { ref: target.ref, source });
}
