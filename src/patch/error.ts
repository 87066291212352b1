import { type KubeObject, KubewrightError, type SourceLocation } from "../core/internal.js";
import { formatRef, formatSource, refOf } from "../manifest/internal.js";

/** The message may name fields but never quotes a value, since a patch may hold a secret. */
export function patchError(
  message: string,
  source?: SourceLocation,
  object?: KubeObject,
): KubewrightError {
  const ref = object && refOf(object);
  const parts = [source && formatSource(source), ref && `cannot patch ${formatRef(ref)}`, message];
  return new KubewrightError("INVALID_PATCH", parts.filter(Boolean).join(": "), { ref, source });
}
