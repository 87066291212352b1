import type { KindRef, KubeObject } from "../../core/object.js";
import type { Discovery, ResourcesOptions } from "../../discovery/discovery.js";
import { textAt } from "../../manifest/read-field.js";
import { servedVersions } from "../prepare/providers.js";
import type { Goal } from "./goals.js";
import { readinessOf } from "./readiness.js";
import { pending, READY } from "./status.js";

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

      // The cache may know a new CRD's kind from a predecessor that was deleted.
      const fresh = isSlow || definition !== applied;
      let unlisted = await findUnlisted(discovery, definition, { signal, fresh });
      for (let look = 1; unlisted && !isSlow && look < QUICK_LOOKS; look++) {
        unlisted = await findUnlisted(discovery, definition, { signal, fresh: true });
      }
      if (!unlisted) return READY;
      const reason = `discovery does not list ${unlisted.kind} in ${unlisted.apiVersion}`;
      const isOverdue = performance.now() >= patienceEnds;
      return isOverdue ? { state: "ready", warning: reason } : pending(reason);
    },
  };
}

async function findUnlisted(
  discovery: Discovery,
  definition: KubeObject,
  options: ResourcesOptions,
): Promise<KindRef | undefined> {
  const kind = textAt(definition, "spec", "names", "kind") ?? "";
  const { resources } = await discovery.resources(options);
  const apiVersion = servedVersions(definition).find(
    (served) => !resources.some((each) => each.apiVersion === served && each.kind === kind),
  );
  return apiVersion === undefined ? undefined : { apiVersion, kind };
}
