// Kustomize ends a generated object's name with a fast hash of its content. For a Secret, a plan
// shows an alias in its place, and the call that follows the plan puts the real suffix back.
import type { ObjectRef } from "../../core/internal.js";
import { isSecret } from "../../manifest/internal.js";
import type { PlannedChange } from "../plan.js";
import type { SlowHasher } from "./digest.js";
import type { PlannedWork } from "./format.js";

const SUFFIX = /-[24-9b-df-hkmt]{10}(?![\da-z])/g;
const ALIAS = /-\[masked:[\da-f]{10}\]/g;

/** `isConfidential` tells the ConfigMaps that hold a secret too. */
export async function hideSuffixes<P extends PlannedWork>(
  plan: P,
  hasher: SlowHasher,
  isConfidential: (ref: ObjectRef) => boolean,
): Promise<P> {
  const refs = refsOf(plan).filter(({ name }) => name.search(SUFFIX) >= 0);
  const stems = stemsOf(
    refs.filter((ref) => isSecret(ref) || isConfidential(ref)),
    SUFFIX,
  );
  if (stems.length === 0) return plan;
  const text = JSON.stringify(plan);
  const aliases = new Map(await aliasesIn(text, stems, hasher));
  return JSON.parse(text.replace(SUFFIX, (suffix) => aliases.get(suffix) ?? suffix)) as P;
}

/** Those of a saved plan's aliases that stand for a suffix in `now`, each with that suffix. */
export async function findSuffixes(
  saved: PlannedWork,
  now: PlannedWork,
  hasher: SlowHasher,
): Promise<Map<string, string>> {
  const stems = stemsOf(refsOf(saved), ALIAS);
  const pairs = stems.length > 0 ? await aliasesIn(JSON.stringify(now), stems, hasher) : [];
  return new Map(pairs.map(([suffix, alias]) => [alias, suffix]));
}

export function withSuffixes<P>(saved: P, suffixes: ReadonlyMap<string, string>): P {
  const text = JSON.stringify(saved).replace(ALIAS, (alias) => suffixes.get(alias) ?? alias);
  return JSON.parse(text) as P;
}

function refsOf({ changes, hookChanges = [] }: PlannedWork): ObjectRef[] {
  const named = ({ ref, contents }: PlannedChange): ObjectRef[] => [
    ref,
    ...(contents?.objects ?? []),
  ];
  return [...changes, ...hookChanges].flatMap(named);
}

/** What comes before the ending, in each name that has one. */
function stemsOf(refs: readonly ObjectRef[], ending: RegExp): string[] {
  const stems = refs.flatMap(({ name }) =>
    Array.from(name.matchAll(ending), ({ index }) => name.slice(0, index)),
  );
  return [...new Set(stems)];
}

/** It goes by the stem, since a workload may still refer to a Secret that the plan does not list. */
function aliasesIn(
  text: string,
  stems: readonly string[],
  hasher: SlowHasher,
): Promise<[suffix: string, alias: string][]> {
  const suffixes = [...text.matchAll(SUFFIX)]
    .filter(({ index }) => stems.some((stem) => text.endsWith(stem, index)))
    .map(([suffix]) => suffix);
  return Promise.all(
    [...new Set(suffixes)].map(async (suffix): Promise<[string, string]> => {
      const hash = Buffer.from(await hasher.hash(suffix), "base64");
      return [suffix, `-[masked:${hash.toString("hex", 0, 5)}]`];
    }),
  );
}
