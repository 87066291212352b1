import { printable } from "../../core/internal.js";
import { buildError, idsOf, type Resource } from "../resource.js";
import { type FieldSpec, gvkOf, selects, slotsAt, specsByKind } from "./field-spec.js";
import { indexByName } from "./ids.js";
import { Slot } from "./slot.js";

export interface ReplicaCount {
  readonly name?: string;
  readonly count?: number | bigint;
}

export function setReplicas(
  resources: readonly Resource[],
  counts: readonly ReplicaCount[],
  specs: readonly FieldSpec[],
): void {
  const byName = indexByName(resources);
  const specsOf = specsByKind(specs);
  for (const { name = "", count = 0 } of counts) {
    let isFound = false;
    for (const resource of byName.get(name)) {
      const { apiVersion } = resource.object;
      const matching = idsOf(resource)
        .filter((id) => id.name === name)
        .flatMap(({ kind }) => specsOf({ apiVersion, kind }));
      isFound ||= matching.length > 0;
      for (const spec of matching.filter((each) => selects(each, gvkOf(resource.object)))) {
        for (const slot of slotsAt(Slot.of(resource), spec, "scalar")) {
          if (slot.expect("scalar").isQuoted) slot.setText(String(count));
          else slot.set(count);
        }
      }
    }
    if (!isFound) {
      const kinds = [...new Set(specs.map(({ kind }) => kind || "any kind"))].join(", ");
      throw buildError(
        `No object that can be scaled is named ${printable(name)}. The kinds are: ${printable(kinds)}.`,
      );
    }
  }
}
