import { isRecord } from "../core/internal.js";
import { patchError } from "./error.js";
import { tableOfOpenApi } from "./openapi.js";
import { MergeSchema } from "./schema.js";
import { KUSTOMIZE_TABLE } from "./tables/kustomize.js";

/** What kustomize knows unless a kustomization names a schema. */
export const BUILT_IN_SCHEMA = new MergeSchema(KUSTOMIZE_TABLE);

/** As in kustomize, a schema of one's own takes the place of the built-in merge keys, but not of the scopes. */
export function readOpenApi(document: unknown): MergeSchema {
  if (!isRecord(document ?? {})) throw patchError("an OpenAPI schema must be a map");
  return new MergeSchema(tableOfOpenApi(document), { ...KUSTOMIZE_TABLE, kinds: {}, types: {} });
}
