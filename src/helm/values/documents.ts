import { isRecord } from "../../core/object.js";
import { fieldAt, setField } from "../../manifest/field-path.js";

type Table = Record<string, unknown>;

/** The documents of one values file as one map. Undefined if one of them is not a map. */
export function mergeDocuments(documents: readonly unknown[]): Table | undefined {
  const tables = documents.filter((document) => document !== null);
  return tables.every(isRecord) ? tables.reduce(merge, {}) : undefined;
}

function merge(lower: Table, upper: Table): Table {
  const merged = { ...lower };
  for (const [key, value] of Object.entries(upper)) {
    const beneath = fieldAt(lower, [key]);
    setField(merged, key, isRecord(beneath) && isRecord(value) ? merge(beneath, value) : value);
  }
  return merged;
}
