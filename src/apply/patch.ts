import type { PatchOptions } from "../client/internal.js";
import type { CallOptions, Change, KubeObject, ObjectRef } from "../core/internal.js";
import { fieldAt, formatFieldPath, refOf, withField } from "../manifest/internal.js";
import type { Run } from "./run.js";

/** Changes single fields of an object, outside an apply, and through the run's fence. */
export function patchFields(
  { cluster, fence }: Run,
  ref: ObjectRef,
  patch: object,
  options: Omit<PatchOptions, keyof CallOptions> = {},
): Promise<KubeObject> {
  return fence((signal) => cluster.patch(ref, patch, { ...options, signal }));
}

/** A merge patch that has not been sent yet, so that a plan and a write can share it. */
export interface FieldPatch {
  readonly ref: ObjectRef;
  readonly patch: object;
  readonly fieldManager: string;
  /** Absent for our own bookkeeping, which is not reported. */
  readonly change?: Change;
}

/** Sets each text field to `after`, or removes it if that is undefined. */
export function patchOf(
  live: KubeObject,
  paths: readonly (readonly string[])[],
  after: string | undefined,
  fieldManager: string,
): Required<FieldPatch> {
  const ref = refOf(live);
  const fields = paths.map((path) => {
    const before = fieldAt(live, path);
    return {
      path: formatFieldPath(path),
      ...(typeof before === "string" && { before }),
      ...(after && { after }),
    };
  });
  const patch = paths.reduce((all, path) => withField(all, path, after ?? null), {});
  return { ref, patch, fieldManager, change: { action: "update", ref, fields } };
}

/** Sends the patch and records its change. */
export async function sendPatch(
  run: Run,
  { ref, patch, fieldManager, change }: FieldPatch,
): Promise<KubeObject> {
  const patched = await patchFields(run, ref, patch, { fieldManager });
  if (change) run.record(change);
  return patched;
}
