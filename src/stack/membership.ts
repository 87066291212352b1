// What a call changes in a stack's record, and the changes that it refuses.
import { formatOwner, formatTarget, type Outlined } from "../apply/internal.js";
import { KubewrightError, type ObjectRef, optionError } from "../core/internal.js";
import { identityOf, ManifestError, type ManifestProblem, sourceOf } from "../manifest/internal.js";
import type { Edge, PartFacts } from "./edges.js";
import { type Place, type Program, statedOptions } from "./program.js";
import {
  type Entry,
  formatStack,
  keyOf,
  ownerOfEntry,
  type StackRef,
  type StoredNeed,
} from "./record.js";

/** The entries of the program's parts. */
export function entriesOf(
  places: readonly Place[],
  parts: readonly PartFacts[],
  edges: readonly Edge[],
): Entry[] {
  const keys = new Map(places.map((place) => [place.part, keyOf(place)]));
  const charts = new Map(parts.map(({ name, outline }) => [name, outline.chart]));
  return places.map((place) => {
    const needs = edges
      .filter(({ part }) => part === place.part)
      .map(({ needs: other, cause, groups }) => ({
        key: keys.get(other) ?? "",
        cause,
        ...(groups && { groups }),
      }));
    const chart = charts.get(place.part);
    return { ...place, ...(chart && { chart }), needs };
  });
}

/** `entries`, with those of `next` added or put in their place. */
export function withEntries(entries: readonly Entry[], next: readonly Entry[]): Entry[] {
  return [...new Map([...entries, ...next].map((entry) => [keyOf(entry), entry])).values()];
}

/**
 * Like `withEntries`, but a part keeps its old needs and strays as well, for the
 * objects that it has yet to prune.
 */
export function withPendingEntries(entries: readonly Entry[], next: readonly Entry[]): Entry[] {
  const before = new Map(entries.map((entry) => [keyOf(entry), entry]));
  const distinct = (needs: readonly StoredNeed[]): StoredNeed[] => [
    ...new Map(
      needs.map((need) => [JSON.stringify([need.key, need.cause, need.groups]), need]),
    ).values(),
  ];
  return withEntries(
    entries,
    next.map((entry) => {
      const { needs = [], strays = [] } = before.get(keyOf(entry)) ?? {};
      return withStrays({ ...entry, needs: distinct([...needs, ...entry.needs]) }, strays);
    }),
  );
}

export function withStrays(entry: Entry, more: readonly ObjectRef[]): Entry {
  const all = new Map([...(entry.strays ?? []), ...more].map((ref) => [identityOf(ref), ref]));
  return all.size > 0 ? { ...entry, strays: [...all.values()] } : entry;
}

/** `entries` without some, and without the needs for those. */
export function withoutEntries(entries: readonly Entry[], gone: readonly Entry[]): Entry[] {
  const keys = new Set(gone.map(keyOf));
  return entries
    .filter((entry) => !keys.has(keyOf(entry)))
    .map((entry) => ({ ...entry, needs: entry.needs.filter(({ key }) => !keys.has(key)) }));
}

export function refuseSharedOwners(places: readonly Place[]): void {
  const seen = new Map<string, Place>();
  for (const place of places) {
    const first = seen.get(keyOf(place));
    if (first) {
      throw optionError(
        `The parts ${first.part} and ${place.part} are both the ${formatOwner(ownerOfEntry(place))}. Give one of them another name.`,
      );
    }
    seen.set(keyOf(place), place);
  }
}

/** The two parts would take the object from each other on every run. */
export function refuseSharedObjects(parts: readonly PartFacts[]): void {
  const seen = new Map<string, { part: string; object: Outlined }>();
  const problems: ManifestProblem[] = [];
  for (const { name, outline } of parts) {
    for (const object of outline.objects.filter(({ owner }) => owner)) {
      const { ref, manifest } = object;
      const first = seen.get(identityOf(ref));
      if (first === undefined) seen.set(identityOf(ref), { part: name, object });
      else {
        const message = `The part ${name} has this object, and the part ${first.part} has ${formatTarget(first.object)} too. Keep it in one of them.`;
        problems.push({ message, ref, source: sourceOf(manifest) });
      }
    }
  }
  if (problems.length > 0) throw new ManifestError(problems);
}

export function refuseOtherStacks(
  { parts }: Program,
  places: readonly Place[],
  claims: ReadonlyMap<string, StackRef>,
  adopt: boolean,
): void {
  for (const place of places) {
    const [other, part] = [claims.get(keyOf(place)), parts.get(place.part)];
    if (!other || !part || (statedOptions(part).adopt ?? adopt)) continue;
    throw new KubewrightError(
      "OWNED_BY_OTHER",
      `The ${formatOwner(ownerOfEntry(place))} of the part ${place.part} belongs to the ${formatStack(other)}. ` +
        "To move it here, apply this stack with adopt: true, and then drop the part from the other, which leaves it in place.",
    );
  }
}

/** A new release beside a dropped one of the same chart is most likely a part that was renamed. */
export function refuseRenamedReleases(
  { parts }: Program,
  added: readonly Entry[],
  dropped: readonly Entry[],
): void {
  for (const entry of added) {
    const part = parts.get(entry.part);
    const oldNetwork = entry.type === "cilium" && dropped.find(({ type }) => type === "cilium");
    if (oldNetwork) {
      throw new KubewrightError(
        "UNSAFE_CHANGE",
        `The stack's Cilium is the ${formatOwner(ownerOfEntry(oldNetwork))}. To install another and uninstall that one would cut the network. ` +
          `State release: "${oldNetwork.name}" and namespace: "${oldNetwork.namespace}" in the part ${entry.part}, or drop the part and apply first.`,
      );
    }
    if (!part || !("helm" in part) || part.helm.name !== undefined) continue;
    // A chart that cannot be rendered before its turn has no name yet, and may be any.
    const old = dropped.find(
      ({ type, chart, namespace }) =>
        type !== "set" && chart === (entry.chart ?? chart) && namespace === entry.namespace,
    );
    if (!old) continue;
    throw new KubewrightError(
      "UNSAFE_CHANGE",
      `The part ${entry.part} would be a new release, and the ${formatOwner(ownerOfEntry(old))}, which may be the same one renamed, would be ` +
        `uninstalled with its data. To keep that release, state name: "${old.name}" in the part's helm options. ` +
        `To replace it, state name: "${entry.name}".`,
    );
  }
}
