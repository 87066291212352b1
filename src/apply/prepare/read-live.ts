import { hasCode, type KubeObject, type ObjectRef } from "../../core/internal.js";
import { collectionOf, fieldAt, formatRef, textAt } from "../../manifest/internal.js";
import { wasScaledUnseen } from "../fields/replicas.js";
import type { Run } from "../run.js";
import type { Target } from "./target.js";

/** Below this, parallel gets are as fast as a list, and fetch only what is wanted. */
const FEWEST_WORTH_A_LIST = 32;
const PAGE_SIZE = 500;
/** A list is given up once it has passed this many objects for each one wanted. */
const MOST_SCANNED_PER_WANTED = 4;

/** Starts to read all the objects, in a few lists where many share a kind and a namespace. */
export function readLive(
  run: Run,
  refs: readonly ObjectRef[],
): (ref: ObjectRef) => Promise<KubeObject | undefined> {
  const wanted = new Map<string, Set<string>>();
  for (const ref of refs) {
    wanted.set(
      collectionOf(ref),
      (wanted.get(collectionOf(ref)) ?? new Set<string>()).add(ref.name),
    );
  }
  const scans = new Map<string, Promise<Scan>>();
  return async (ref) => {
    const key = collectionOf(ref);
    const names = wanted.get(key);
    if (names && names.size >= FEWEST_WORTH_A_LIST) {
      const pending = scans.get(key) ?? scan(run, ref, names);
      scans.set(key, pending);
      const { found, complete } = await pending;
      if (complete || found.has(ref.name)) return found.get(ref.name);
    }
    return run.cluster.get(ref, { signal: run.signal });
  };
}

/** Adds the live object, and looks for an autoscaler if its managed fields cannot show one. */
export async function withLive(
  run: Run,
  target: Target,
  live: KubeObject | undefined,
): Promise<Target> {
  run.secrets.learn([live]);
  const isInDoubt = live !== undefined && wasScaledUnseen(target.manifest, live);
  return { ...target, live, hasAutoscaler: isInDoubt && (await hasAutoscaler(run, target.ref)) };
}

async function hasAutoscaler({ cluster, signal }: Run, ref: ObjectRef): Promise<boolean> {
  const { kind, name, namespace } = ref;
  if (!namespace) return false;
  const query = { apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler", namespace };
  try {
    return (await cluster.list(query, { signal })).some((autoscaler) => {
      const scaled = fieldAt(autoscaler, ["spec", "scaleTargetRef"]);
      return textAt(scaled, "kind") === kind && textAt(scaled, "name") === name;
    });
  } catch (error) {
    if (!hasCode(error, "FORBIDDEN")) throw error;
    const message =
      `${formatRef(ref)} was scaled, and keeps its count unless the manifest's changes. To tell ` +
      "a person from an autoscaler takes the right to list HorizontalPodAutoscalers.";
    cluster.emit({ type: "warning", message, ref });
    return true;
  }
}

interface Scan {
  readonly found: ReadonlyMap<string, KubeObject>;
  /** Whether what was not found is absent. */
  readonly complete: boolean;
}

async function scan(run: Run, sample: ObjectRef, names: ReadonlySet<string>): Promise<Scan> {
  const { apiVersion, kind, namespace } = sample;
  const limit = Math.min(4 * PAGE_SIZE, Math.max(PAGE_SIZE, names.size + 50));
  const pages = run.cluster.pages({ apiVersion, kind, namespace }, { limit, signal: run.signal });
  const found = new Map<string, KubeObject>();
  let scanned = 0;
  try {
    for await (const page of pages) {
      for (const object of page) {
        if (names.has(object.metadata.name)) found.set(object.metadata.name, object);
      }
      scanned += page.length;
      const wasteful = page.length >= limit && scanned > names.size * MOST_SCANNED_PER_WANTED;
      if (wasteful || found.size === names.size) return { found, complete: false };
    }
    return { found, complete: true };
  } catch (error) {
    if (hasCode(error, "FORBIDDEN")) return { found, complete: false };
    throw error;
  }
}
