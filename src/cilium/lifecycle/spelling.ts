import { nearSpellings, printable } from "../../core/text.js";
import type { Chart } from "../../helm/chart/chart.js";
import type { Values } from "../values/tree.js";

const KEY_IN_TEMPLATE = /(?<=\.Values(?:\.| "))\w+/g;

/** A warning for each top-level key that would be ignored. The chart's schema lets them pass. */
export function unknownKeyWarnings(stated: Values, chart: Chart): string[] {
  const known = new Set([...Object.keys(chart.values), "global"]);
  if (Object.keys(stated).every((key) => known.has(key))) return [];
  // Templates read some keys that values.yaml shows only in comments.
  for (const { data } of chart.templates) {
    for (const key of data.toString().match(KEY_IN_TEMPLATE) ?? []) known.add(key);
  }
  return Object.keys(stated)
    .filter((key) => !known.has(key))
    .map((key) => {
      const [nearest] = nearSpellings(key, known);
      return printable(
        `The chart cilium ${chart.metadata.version} has no value "${key}", so it has no effect.` +
          (nearest ? ` Did you mean "${nearest}"?` : ""),
      );
    });
}
