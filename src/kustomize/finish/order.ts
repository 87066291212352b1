import type { KubeObject } from "../../core/internal.js";
import { groupOf } from "../../manifest/internal.js";
import { FIRST_KINDS, LAST_KINDS } from "../fields/index.js";
import type { Kustomization } from "../load/settings.js";

const DEFAULT_RANKS = { orderFirst: FIRST_KINDS, orderLast: LAST_KINDS };

export function inOrder(
  objects: KubeObject[],
  options: Kustomization["sortOptions"],
): KubeObject[] {
  if (options && options.order !== "legacy") {
    const { order, legacySortOptions, entry } = options;
    if (order !== "fifo") throw entry.at("order").error("This must be legacy or fifo.");
    if (legacySortOptions) throw legacySortOptions.entry.error("This needs `order: legacy`.");
    return objects;
  }
  const { orderFirst, orderLast } = options?.legacySortOptions ?? DEFAULT_RANKS;
  const ranks = new Map([
    ...orderFirst.map((kind, index) => [kind, index - orderFirst.length] as const),
    ...orderLast.map((kind, index) => [kind, index + 1] as const),
  ]);
  return objects
    .map((object) => ({ object, rank: ranks.get(object.kind) ?? 0, ...sortKeysOf(object) }))
    .sort((a, b) => {
      // Kubernetes' own Namespace goes before a custom kind of that name.
      const sign = (a.isNamespace || b.isNamespace) && a.object.kind === b.object.kind ? -1 : 1;
      return a.rank - b.rank || sign * compareBytes(a.type, b.type) || compareBytes(a.id, b.id);
    })
    .map(({ object }) => object);
}

/** What is absent sorts last. */
function sortKeysOf(object: KubeObject): { type: string; id: string; isNamespace: boolean } {
  const { kind, metadata } = object;
  const apiVersion = typeof object.apiVersion === "string" ? object.apiVersion : "";
  const group = groupOf(apiVersion);
  const version = apiVersion.slice(apiVersion.indexOf("/") + 1);
  return {
    type: `${group || "~G"}_${version || "~V"}_${kind}`,
    id: `${metadata.namespace || "~X"}|${metadata.name || "~N"}`,
    isNamespace: kind === "Namespace" && group === "",
  };
}

/** Go's order of strings. It differs from JavaScript's only past U+D7FF. */
function compareBytes(a: string, b: string): number {
  if (a === b) return 0;
  if (/[\ud800-\udfff]/.test(a + b)) return Buffer.compare(Buffer.from(a), Buffer.from(b));
  return a < b ? -1 : 1;
}
