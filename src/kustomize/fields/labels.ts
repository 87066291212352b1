import type { Resource } from "../resource.js";
import type { FieldConfig } from "./config.js";
import { OWN_LABELS } from "./default-specs.js";
import { type FieldSpec, mergeFieldSpecs, slotsAt, specsByKind } from "./field-spec.js";
import { looksTyped } from "./scalar-types.js";
import { Slot } from "./slot.js";

/** How far an entry of `labels` reaches. */
export interface LabelReach {
  readonly fields?: readonly FieldSpec[];
  readonly includeSelectors?: boolean;
  readonly includeTemplates?: boolean;
}

export function labelSpecs(reach: LabelReach, config: FieldConfig): readonly FieldSpec[] {
  const tables = reach.includeSelectors
    ? [config.commonLabels]
    : [reach.includeTemplates ? config.templateLabels : [], OWN_LABELS];
  return [config.labels, ...tables].reduce(mergeFieldSpecs, reach.fields ?? []);
}

/** Sets labels or annotations in each map that the specs lead to. */
export function setPairs(
  resources: readonly Resource[],
  pairs: Readonly<Record<string, string>>,
  specs: readonly FieldSpec[],
): void {
  const entries = Object.entries(pairs).sort(([a], [b]) => (a < b ? -1 : 1));
  if (entries.length === 0) return;
  const specsOf = specsByKind(specs);
  for (const resource of resources) {
    const maps = specsOf(resource.object)
      .flatMap((spec) => slotsAt(Slot.of(resource), spec, "map"))
      .filter((map) => map.shape !== "null");
    for (const [key, value] of entries) {
      // The added fields are one node, which takes the style of each field that it overwrites.
      const added: Slot[] = [];
      let inQuotes = false;
      for (const map of maps) {
        const known = map.field(key);
        inQuotes = known ? known.isQuoted : inQuotes || looksTyped(value);
        if (known) known.setStringAs(value, inQuotes);
        else added.push(map.add(key, "scalar"));
      }
      for (const slot of added) slot.setStringAs(value, inQuotes);
      Slot.tie(added);
    }
  }
}
