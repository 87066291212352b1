import type { KubeObject } from "../core/internal.js";
import { fieldAt } from "./field-path.js";
import { parseJson } from "./json.js";

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** The manifest that client-side kubectl stored on the object, if there is one and it is JSON. */
export function lastAppliedOf(object: KubeObject): unknown {
  const text = fieldAt(object, ["metadata", "annotations", LAST_APPLIED]);
  try {
    return typeof text === "string" ? parseJson(text) : undefined;
  } catch {
    return undefined;
  }
}
