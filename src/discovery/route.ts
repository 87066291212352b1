import { type ApiResource, hasStatus } from "../client/internal.js";
import type { KindRef } from "../core/internal.js";
import type { Discovery } from "./discovery.js";
import { pauseForLag } from "./lag.js";

/**
 * Runs a request against the resource that serves a kind. A 404 that names no object has three
 * causes: the kind has gone, which discovery then reports; its CRD is moments old; or a gateway is
 * failing. None of them says anything about the object.
 */
export async function route<T>(
  discovery: Discovery,
  kind: KindRef,
  signal: AbortSignal,
  send: (resource: ApiResource) => Promise<T>,
): Promise<T> {
  let resource = discovery.cached(kind) ?? (await discovery.lookUp(kind, signal));
  for (let attempt = 1; ; attempt++) {
    try {
      return await send(resource);
    } catch (error) {
      if (!hasStatus(error, 404, 503)) throw error;
      resource = await discovery.lookUp(kind, signal, { fresh: true });
      // After a 503, discovery was asked only in case it knows that the group is unavailable.
      if (error.status !== 404 || !(await pauseForLag(attempt, signal))) throw error;
    }
  }
}
