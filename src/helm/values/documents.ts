import { isRecord } from "../../core/internal.js";
import { fieldAt, setField } from "../../manifest/internal.js";

type Table = Record<string, unknown>;

/** The documents of one values file as one map. Undefined if one of them is not a map. */
export function mergeDocuments(documents: readonly unknown[]): Table | undefined {
  const tables = documents.filter((document) => document !== null);
  return tables.every(isRecord) ? tables.reduce(mergeInto, {}) : undefined;
}

/** In place, since a copy for each document would take minutes on a file with very many. */
function mergeInto(merged: Table, upper: Table): Table {
  for (const [key, value] of Object.entries(upper)) {
    const beneath = fieldAt(merged, [key]);
    const own = isRecord(value) ? mergeInto(isRecord(beneath) ? beneath : {}, value) : value;
    setField(merged, key, own);
  }
  return merged;
}
