import { hasCode, type KubeObject, messageOf } from "../../core/internal.js";
import type { Discovery, ResourcesOptions } from "../../discovery/internal.js";
import { textAt } from "../../manifest/internal.js";
import { servedVersions } from "../prepare/providers.js";
import type { Goal } from "./goals.js";
import { readinessOf } from "./readiness.js";
import { excerpt, pending, READY } from "./status.js";

/** Discovery spaces its refreshes, so these outlast the usual lag. Later looks are a second apart. */
const QUICK_LOOKS = 4;
/** An APIService for the same group can hide a kind for good. */
const LONGEST_LAG_MS = 5000;

/** A CRD is established before discovery lists its kind, and until then clients call it unknown. */
export function definitionGoal(
  discovery: Discovery,
  signal: AbortSignal,
  applied: KubeObject | undefined,
): Goal {
  let patienceEnds: number | undefined;
  return {
    phrase: "to be ready",
    async judge(definition, isSlow) {
      const readiness = readinessOf(definition);
      if (readiness.state !== "ready") return readiness;
      patienceEnds ??= performance.now() + LONGEST_LAG_MS;

      for (let look = 1; ; look++) {
        // The cache may know a new CRD's kind from a predecessor that was deleted.
        const fresh = look > 1 || isSlow || definition !== applied;
        const options = { signal, fresh, timeoutMs: LONGEST_LAG_MS };
        const reason = await whyUnlisted(discovery, definition, options);
        if (reason === undefined) return READY;
        if (performance.now() >= patienceEnds) return { state: "ready", warning: reason };
        if (isSlow || look === QUICK_LOOKS) return pending(reason);
      }
    },
  };
}

async function whyUnlisted(
  discovery: Discovery,
  definition: KubeObject,
  options: ResourcesOptions,
): Promise<string | undefined> {
  const kind = textAt(definition, "spec", "names", "kind") ?? "";
  try {
    const { resources } = await discovery.resources(options);
    const missing = servedVersions(definition).find(
      (apiVersion) => !resources.some((r) => r.apiVersion === apiVersion && r.kind === kind),
    );
    return missing && `discovery does not list ${kind} in ${missing}`;
  } catch (error) {
    if (hasCode(error, "ABORTED")) throw error;
    return `discovery could not be read (${excerpt(messageOf(error))})`;
  }
}
