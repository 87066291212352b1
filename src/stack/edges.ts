import {
  indexProviders,
  isWorkload,
  NAMESPACE,
  type Outline,
  type Owner,
} from "../apply/internal.js";
import { type KubeObject, type ObjectRef, printable } from "../core/internal.js";
import { formatRef, groupOf, identityOf } from "../manifest/internal.js";
import { type Arrow, Order } from "./order.js";
import type { NeedCause } from "./results.js";
import { admitter, backendOf, webhooksOf } from "./webhooks.js";

/** All that decides a part's place in the order. */
export interface PartFacts {
  readonly name: string;
  readonly owner: Owner;
  readonly isNetwork: boolean;
  readonly needs: readonly string[];
  readonly outline: Outline;
  readonly consults: readonly { readonly part: string; readonly reason: string }[];
}

export interface Edge extends Arrow {
  readonly cause: NeedCause;
  readonly reason: string;
  /** For `crd`: the API groups in which `needs` defines kinds of the part's objects. */
  readonly groups?: readonly string[];
}

/** In a cycle the later causes give way, since what they stand for can be written ahead. */
const FIRMEST_FIRST: readonly NeedCause[] = [
  "needs",
  "network",
  "webhook",
  "capability",
  "crd",
  "namespace",
];

export function byFirmness<T extends { readonly cause: NeedCause }>(
  edges: readonly T[],
  causes: readonly NeedCause[],
): T[] {
  return causes.flatMap((cause) => edges.filter((edge) => edge.cause === cause));
}

/** The order in which to apply the parts. Edges to other parts are left out. */
export function applyOrder(parts: readonly PartFacts[], edges: readonly Edge[]): Order<Edge> {
  const waiting = new Set(
    parts.filter(({ outline }) => outline.waitsForPods).map(({ name }) => name),
  );
  const due = edges.filter(({ part, cause }) => cause !== "network" || waiting.has(part));
  return new Order(
    parts.map(({ name }) => name),
    byFirmness(due, FIRMEST_FIRST),
  );
}

/** The parts whose CRDs and Namespaces must be written before any part starts. */
export function writtenAhead({ broken }: Order<Edge>): Set<string> {
  const causes: readonly NeedCause[] = ["capability", "crd", "namespace"];
  return new Set(byFirmness(broken, causes).map(({ needs }) => needs));
}

/**
 * The stated and the inferred edges, cycles and all. There is one for each pair of parts and cause.
 */
export function findEdges(parts: readonly PartFacts[]): Edge[] {
  const bringersOf = indexBringers(parts);
  const manifests = parts.flatMap(({ outline }) => outline.objects.map(({ manifest }) => manifest));
  const found = [
    ...parts.flatMap(statedEdges),
    ...networkEdges(parts),
    ...webhookEdges(parts, manifests, bringersOf),
    ...crdEdges(parts, manifests, bringersOf),
    ...parts.flatMap((part) => namespaceEdges(part, bringersOf)),
  ];
  const edges = new Map<string, Edge>();
  for (const edge of found.filter(({ part, needs }) => part !== needs)) {
    const key = `${edge.part} ${edge.needs} ${edge.cause}`;
    const first = edges.get(key) ?? edge;
    const groups = edge.groups && [...new Set([...(first.groups ?? []), ...edge.groups])];
    edges.set(key, groups ? { ...first, groups } : first);
  }
  return [...edges.values()];
}

/** The part that brings an object, as a list of one or none. */
type Bringers = (ref: ObjectRef) => readonly string[];

export function indexBringers(parts: readonly PartFacts[]): Bringers {
  const bringers = new Map(
    parts.flatMap(({ name, outline }) =>
      outline.objects.map(({ ref }) => [identityOf(ref), [name]] as const),
    ),
  );
  return (ref) => bringers.get(identityOf(ref)) ?? [];
}

function writesOf({ outline }: PartFacts): Outline["objects"] {
  return [...outline.objects, ...outline.hooks];
}

function statedEdges({ name: part, needs, consults }: PartFacts): Edge[] {
  return [
    ...needs.map((other): Edge => ({
      part,
      needs: other,
      cause: "needs",
      reason: "it is listed in needs",
    })),
    ...consults.map(({ part: other, reason }): Edge => ({
      part,
      needs: other,
      cause: "capability",
      reason,
    })),
  ];
}

/** A part that has pods gets its edge even if this run does not wait for them, for the teardown. */
function networkEdges(parts: readonly PartFacts[]): Edge[] {
  const network = parts.find(({ isNetwork }) => isNetwork);
  if (!network) return [];
  return parts.flatMap((part): Edge[] => {
    const workload = writesOf(part).find(({ ref }) => isWorkload(ref));
    if (!workload && !part.outline.waitsForPods) return [];
    const reason = `${workload ? `the pods of ${formatRef(workload.ref)}` : "its pods"} need a network`;
    return [{ part: part.name, needs: network.name, cause: "network", reason }];
  });
}

function webhookEdges(
  parts: readonly PartFacts[],
  manifests: readonly KubeObject[],
  bringersOf: Bringers,
): Edge[] {
  const admits = admitter(manifests);
  const webhooks = parts.flatMap(({ name, outline }) =>
    outline.objects.flatMap(({ ref, manifest }) =>
      webhooksOf(manifest).map((webhook) => {
        const backend = backendOf(webhook);
        return { ref, webhook, bringers: [...(backend ? bringersOf(backend) : []), name] };
      }),
    ),
  );
  return webhooks.flatMap(({ ref, webhook, bringers }) =>
    parts.flatMap((part) => {
      const admitted =
        !bringers.includes(part.name) && writesOf(part).find((one) => admits(webhook, one));
      if (!admitted) return [];
      const reason = `${formatRef(admitted.ref)} is admitted by ${formatRef(ref)}`;
      return bringers.map((needs): Edge => ({ part: part.name, needs, cause: "webhook", reason }));
    }),
  );
}

function crdEdges(
  parts: readonly PartFacts[],
  manifests: readonly KubeObject[],
  bringersOf: Bringers,
): Edge[] {
  const providerOf = indexProviders(manifests);
  return parts.flatMap((part) =>
    writesOf(part).flatMap(({ ref }) => {
      const provider = providerOf(ref)?.ref;
      if (!provider) return [];
      const reason = `${formatRef(ref)} needs ${formatRef(provider)}`;
      const groups = [groupOf(ref.apiVersion)];
      return bringersOf(provider).map((needs): Edge => ({
        part: part.name,
        needs,
        cause: "crd",
        reason,
        groups,
      }));
    }),
  );
}

function namespaceEdges(part: PartFacts, bringersOf: Bringers): Edge[] {
  const used = new Set([
    ...writesOf(part).flatMap(({ ref }) => ref.namespace ?? []),
    part.owner.namespace,
  ]);
  return [...used].flatMap((name) => {
    const reason = `it writes to the namespace ${printable(name)}`;
    return bringersOf(namespaceRef(name)).map((needs): Edge => ({
      part: part.name,
      needs,
      cause: "namespace",
      reason,
    }));
  });
}

export function namespaceRef(name: string): ObjectRef {
  return { apiVersion: "v1", kind: NAMESPACE, name };
}
