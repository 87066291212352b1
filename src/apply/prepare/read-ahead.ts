import type { KubeObject, ObjectRef } from "../../core/internal.js";
import { identityOf } from "../../manifest/internal.js";
import type { Run } from "../run.js";
import { kindKey, scopedRef } from "./kinds.js";
import { type ReadAhead, readLive } from "./prepare.js";

/** Starts to read the objects that `prepare` will want, while their caller awaits something else. */
export async function startReading(
  run: Run,
  manifests: readonly KubeObject[],
  namespace: string,
): Promise<ReadAhead> {
  // `prepare` meets any failure again, and reports it.
  const served = await run.cluster.discovery
    .resources({ signal: run.signal })
    .catch(() => undefined);
  const kinds = new Map(served?.resources.map((resource) => [kindKey(resource), resource]));
  const refs = manifests.flatMap((manifest) => {
    const resource = kinds.get(kindKey(manifest));
    return resource ? scopedRef(manifest, resource.namespaced, namespace) : [];
  });
  const read = readLive(run, refs);
  const reads = new Map(refs.map((ref) => [keyOf(ref), read(ref)]));
  // Nobody may ask for them.
  void Promise.allSettled(reads.values());
  return (ref) => reads.get(keyOf(ref));
}

function keyOf(ref: ObjectRef): string {
  return `${ref.apiVersion} ${identityOf(ref)}`;
}
