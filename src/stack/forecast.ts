// What the parts of a stack bring to each other. All of it is worked out from their outlines.
import {
  type Brought,
  CRD,
  definedKind,
  type Forecast,
  indexProviders,
  type Outline,
  type Outlined,
  type Provider,
  type Question,
  servedApis,
} from "../apply/internal.js";
import type { KindRef, ObjectRef } from "../core/internal.js";
import { groupKind, groupOf, identityOf, textAt } from "../manifest/internal.js";

/** The outlines by the names of their parts, in the program's order. */
export type Outlines = ReadonlyMap<string, Outline>;

/** What one part offers to the others. */
interface Offer {
  readonly part: string;
  readonly objects: readonly Brought[];
  /** As `.Capabilities` lists them. */
  readonly apis: readonly string[];
  readonly providerOf: (kind: KindRef) => Provider | undefined;
}

/** All that the parts bring, with each object in its place and given to one part. */
export class Prospect {
  readonly outlines: Outlines;
  readonly #hasCluster: boolean;
  readonly #offers: readonly Offer[];
  readonly #writers = new Map<string, Brought>();

  constructor(outlines: Outlines, hasCluster: boolean) {
    this.#hasCluster = hasCluster;
    this.outlines = withoutShared(withTrueScopes(outlines));
    this.#offers = Array.from(this.outlines, ([part, outline]) => offerOf(part, outline));
    for (const [part, { objects }] of this.outlines) {
      for (const { ref, manifest } of objects) {
        this.#writers.set(identityOf(ref), { part, ref, manifest });
      }
    }
  }

  /** What a part sees before anything is written. `note` hears its chart's questions. */
  forPlan(name: string, note: (question: Question) => void = () => undefined): Forecast {
    const others = this.#offers.filter(({ part }) => part !== name);
    return {
      hasCluster: this.#hasCluster,
      apiVersions: [...new Set(others.flatMap(({ apis }) => apis))],
      pending: others.flatMap(({ objects }) => objects),
      find: (ref) => {
        const found = this.#writers.get(identityOf(ref));
        return found?.part === name ? undefined : found;
      },
      providerOf(kind) {
        const providers = others.flatMap((offer) => offer.providerOf(kind) ?? []);
        return providers.find(({ definition }) => definition) ?? providers[0];
      },
      note,
    };
  }

  /** What a part sees when its turn has come. */
  forApply(name: string): Forecast {
    return { ...this.forPlan(name), pending: [], providerOf: () => undefined };
  }

  /** The parts that bring an API version or a kind, whether or not the cluster has it yet. */
  bringersOf(api: string): string[] {
    const brings = ({ objects, hooks, registers }: Outline): boolean =>
      registeredApis(registers).includes(api) ||
      [...objects, ...hooks].some(({ manifest }) => servedApis(manifest).includes(api));
    return [...this.outlines].filter(([, outline]) => brings(outline)).map(([part]) => part);
  }
}

function offerOf(part: string, { objects, hooks, registers }: Outline): Offer {
  const written = [...objects, ...hooks].filter(({ isSkipped }) => !isSkipped);
  const manifests = written.map(({ manifest }) => manifest);
  const definerOf = indexProviders(manifests);
  return {
    part,
    objects: written.map(({ ref, manifest }) => ({ part, ref, manifest })),
    apis: [...manifests.flatMap(servedApis), ...registeredApis(registers)],
    providerOf(kind) {
      const provider = definerOf(kind) ?? registrarOf(registers, kind);
      return provider && { ...provider, part };
    },
  };
}

function registeredApis(registers: Outline["registers"]): string[] {
  const kinds = registers?.kinds ?? [];
  return kinds.flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]);
}

/** The workload that registers the kind's group once it runs. */
export function registrarOf(registers: Outline["registers"], kind: KindRef): Provider | undefined {
  const group = groupOf(kind.apiVersion);
  if (!registers?.kinds.some(({ apiVersion }) => groupOf(apiVersion) === group)) return undefined;
  const known = registers.kinds.find((each) => groupKind(each) === groupKind(kind));
  const definition = known && { namespaced: known.namespaced, apiVersions: [known.apiVersion] };
  return { ref: registers.by, definition };
}

/** An outline takes a kind that it does not know to be namespaced. Another part may know better. */
function withTrueScopes(outlines: Outlines): Outlines {
  const unscoped = new Set<string>();
  for (const { objects, hooks, registers } of outlines.values()) {
    for (const { ref, manifest, isSkipped } of [...objects, ...hooks]) {
      if (groupKind(ref) !== CRD || isSkipped) continue;
      if (textAt(manifest, "spec", "scope") === "Cluster") unscoped.add(definedKind(manifest));
    }
    for (const kind of registers?.kinds ?? []) if (!kind.namespaced) unscoped.add(groupKind(kind));
  }
  const place = (object: Outlined): Outlined => {
    const { namespace, ...ref }: ObjectRef = object.ref;
    return unscoped.has(groupKind(ref)) ? { ...object, ref } : object;
  };
  return mapOutlines(outlines, ({ objects, hooks }) => ({
    objects: objects.map(place),
    hooks: hooks.map(place),
  }));
}

/** An object with no owner is left to the part that owns it, or else to the first that has it. */
function withoutShared(outlines: Outlines): Outlines {
  const all = [...outlines.values()].flatMap(({ objects }) => objects);
  const taken = new Set(all.filter(({ owner }) => owner).map(({ ref }) => identityOf(ref)));
  return mapOutlines(outlines, (outline) => {
    const objects = outline.objects.filter(
      ({ ref, owner }) => owner ?? !taken.has(identityOf(ref)),
    );
    for (const { ref } of objects) taken.add(identityOf(ref));
    return { objects };
  });
}

function mapOutlines(outlines: Outlines, edit: (outline: Outline) => Partial<Outline>): Outlines {
  return new Map(Array.from(outlines, ([part, one]) => [part, { ...one, ...edit(one) }]));
}
