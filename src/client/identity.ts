// A cluster is told from all others by the UID of one lasting object.
import {
  type CallOptions,
  hasCode,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
} from "../core/internal.js";
import { formatRef, identityOf } from "../manifest/internal.js";
import type { GetOptions } from "./resources/objects.js";

/** The object whose UID identifies a cluster, unless `identifyBy` names another. */
export const KUBE_SYSTEM: ObjectRef = { apiVersion: "v1", kind: "Namespace", name: "kube-system" };

interface Reader {
  get(ref: ObjectRef, options: GetOptions): Promise<KubeObject | undefined>;
}

/** Undefined if there is no such object. */
export async function readUid(
  reader: Reader,
  ref: ObjectRef,
  options: CallOptions,
): Promise<string | undefined> {
  try {
    // Requests that wait for the guard keep their places in the queue.
    const read = { ...options, urgent: true };
    return (await reader.get(ref, read))?.metadata.uid;
  } catch (error) {
    if (!hasCode(error, "FORBIDDEN")) throw error;
    const remedy =
      identityOf(ref) === identityOf(KUBE_SYSTEM)
        ? "Allow that, or set identifyBy to a lasting object that you may read, such as your own Namespace."
        : "Allow that, or change identifyBy while you may still read both objects.";
    const message = `${error.message}\nIts UID tells this cluster from others. ${remedy}`;
    throw error.amend({ message });
  }
}

export function requireUid(ref: ObjectRef, uid: string | undefined): string {
  if (uid) return uid;
  const message = `identifyBy names ${formatRef(ref)}, which does not exist. Name an object that does.`;
  throw new KubewrightError("NOT_FOUND", message, { ref });
}
