import { entriesHolding } from "../../../apply/internal.js";
import { reuseValues } from "../../values/coalesce.js";
import type { Layer } from "../../values/layer.js";
import type { ValuesOrigin } from "../history/ledger.js";
import type { InstallOptions } from "../options.js";
import type { Revision } from "../history/revision.js";

/** The manager that the server names after our user agent. */
const RECORD_WRITER = "kubewright";

/**
 * The values of the next revision. A call that gives none drops those that were stated through us,
 * and keeps another tool's, as `helm upgrade` does.
 */
export function chooseValues(
  current: Revision | undefined,
  supplied: Layer,
  options: Pick<InstallOptions, "values" | "reuseValues">,
): { values: Layer; origin: ValuesOrigin } {
  const stored = current?.config() ?? new Map<string, never>();
  const origin = current && stored.size > 0 ? originOfValues(current) : "stated";
  if (options.reuseValues) return { values: reuseValues(stored, supplied), origin };
  const isStated = supplied.size > 0 || options.values !== undefined;
  if (isStated || origin === "stated") return { values: supplied, origin: "stated" };
  return { values: stored, origin };
}

/** Whether the stored values were stated through us, or kept from another tool. */
export function originOfValues({ record, secret }: Revision): ValuesOrigin {
  if (record.kubewright?.values) return record.kubewright.values;
  // Version 0.1 left no mark, and helm drops ours from a record that it rewrites.
  const isOurs = [["type"], ["data", "release"]].every((path) =>
    entriesHolding(secret, path).some(({ manager }) => manager === RECORD_WRITER),
  );
  return isOurs && !record.info.description?.startsWith("Rollback") ? "stated" : "kept";
}
