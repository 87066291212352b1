import { asRecord, isRecord } from "../core/internal.js";
import { fieldAt, listAt, textAt } from "../manifest/internal.js";
import { ANY_FIELD, type FieldRule, kindKey, type SchemaTable } from "./schema.js";

const KIND_MARK = "x-kubernetes-group-version-kind";
const DEFINITIONS = "#/definitions/";

/** Reads the merge keys and scopes of an OpenAPI 2 document, such as a server's `/openapi/v2`. */
export function tableOfOpenApi(document: unknown): SchemaTable {
  const definitions = asRecord(fieldAt(document, ["definitions"]));
  const types = new Map<string, Record<string, FieldRule>>();

  /** Follows references, which may go round in a circle. A nameless schema takes `place`. */
  function resolve(schema: unknown, place: string): [schema: unknown, name: string] {
    const seen = new Set<string>();
    let resolved: [unknown, string] = [schema, place];
    for (let ref = textAt(schema, "$ref"); ref && !seen.has(ref);) {
      seen.add(ref);
      const name = ref.slice(DEFINITIONS.length);
      resolved = [fieldAt(definitions, [name]), name];
      ref = textAt(resolved[0], "$ref");
    }
    return resolved;
  }

  function ruleOf(property: unknown, place: string): FieldRule {
    const [schema, name] = resolve(property, place);
    const items = fieldAt(schema, ["items"]);
    const [element, type] = items === undefined ? [schema, name] : resolve(items, `${name}[]`);
    if (!Object.hasOwn(definitions, type)) addType(type, element);
    const mergeKeys = mergeKeysOf(schema);
    // Nothing inside a list that is replaced whole is merged.
    if (items !== undefined && !mergeKeys) return {};
    return mergeKeys ? { type, mergeKeys } : { type };
  }

  function addType(name: string, schema: unknown): void {
    if (types.has(name)) return;
    types.set(name, {});
    const fields = Object.entries(asRecord(fieldAt(schema, ["properties"])));
    const others = fieldAt(schema, ["additionalProperties"]);
    if (isRecord(others)) fields.push([ANY_FIELD, others]);
    const rules = fields.map(([key, field]) => [key, ruleOf(field, `${name}/${key}`)] as const);
    types.set(name, Object.fromEntries(rules));
  }

  for (const [name, schema] of Object.entries(definitions)) addType(name, schema);
  const kinds = Object.entries(definitions).flatMap(([name, schema]) =>
    listAt(schema, KIND_MARK).map((mark) => [keyOfMark(mark), name] as const),
  );
  return {
    clusterScoped: clusterScopedKinds(asRecord(fieldAt(document, ["paths"]))),
    kinds: Object.fromEntries(kinds),
    types: Object.fromEntries(types),
  };
}

function mergeKeysOf(schema: unknown): string[] | undefined {
  const strategies = textAt(schema, "x-kubernetes-patch-strategy")?.split(",");
  // Kubernetes marks a few strings too.
  if (!strategies?.includes("merge") || textAt(schema, "type") === "string") return undefined;
  const keys = fieldAt(schema, ["x-kubernetes-list-map-keys"]);
  if (Array.isArray(keys)) return keys.filter((key) => typeof key === "string");
  const key = textAt(schema, "x-kubernetes-patch-merge-key");
  return key === undefined ? [] : [key];
}

/** The kinds that can be read, but at no path inside a namespace. */
function clusterScopedKinds(paths: Record<string, unknown>): string[] {
  const readable = new Set<string>();
  const namespaced = new Set<string>();
  for (const [path, verbs] of Object.entries(paths)) {
    const mark = fieldAt(verbs, ["get", KIND_MARK]);
    if (!isRecord(mark)) continue;
    readable.add(keyOfMark(mark));
    if (path.includes("namespaces/{namespace}")) namespaced.add(keyOfMark(mark));
  }
  return [...readable].filter((kind) => !namespaced.has(kind));
}

function keyOfMark(mark: unknown): string {
  const apiVersion = [textAt(mark, "group"), textAt(mark, "version")].filter(Boolean).join("/");
  return kindKey({ apiVersion, kind: textAt(mark, "kind") ?? "" });
}
