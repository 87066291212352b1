// The models of @kubernetes/client-node rename some fields, and only its own serializer names them
// back. That serializer drops the fields it does not know, so the renames are undone here instead.
import { isRecord, type KubeObject } from "../core/internal.js";
import { flaw, type Flaw } from "./check.js";
import { fieldAt, type FieldPath, matchFields, parseFieldPattern } from "./field-path.js";
import { groupKind } from "./ref.js";

type Renames = Readonly<Record<string, string>>;

interface Place {
  readonly path: FieldPath;
  readonly renames: Renames;
}

const DEFAULT: Renames = { _default: "default" };
const INT: Renames = { _int: "int" };

const RENAMES_BY_KIND = new Map<string, Readonly<Record<string, Renames>>>([
  ["NetworkPolicy.networking.k8s.io", { "spec.ingress[*]": { _from: "from" } }],
  ["LimitRange", { "spec.limits[*]": DEFAULT }],
  [
    "ResourceSlice.resource.k8s.io",
    {
      "spec.devices[*].attributes.*": INT,
      "spec.devices[*].capacity.*.requestPolicy": DEFAULT,
      "spec.devices[*].basic.attributes.*": INT,
      "spec.devices[*].basic.capacity.*.requestPolicy": DEFAULT,
      "namedResources.instances[*].attributes[*]": INT,
    },
  ],
]);

const SCHEMA_RENAMES: Renames = {
  ...DEFAULT,
  _enum: "enum",
  ref: "$ref",
  schema: "$schema",
  x_kubernetes_embedded_resource: "x-kubernetes-embedded-resource",
  x_kubernetes_int_or_string: "x-kubernetes-int-or-string",
  x_kubernetes_list_map_keys: "x-kubernetes-list-map-keys",
  x_kubernetes_list_type: "x-kubernetes-list-type",
  x_kubernetes_map_type: "x-kubernetes-map-type",
  x_kubernetes_preserve_unknown_fields: "x-kubernetes-preserve-unknown-fields",
  x_kubernetes_validations: "x-kubernetes-validations",
};
const HOLD_SCHEMA_OR_LIST = new Set([
  "items",
  "additionalItems",
  "additionalProperties",
  "not",
  "allOf",
  "anyOf",
  "oneOf",
]);
const HOLD_NAMED_SCHEMAS = new Set([
  "properties",
  "patternProperties",
  "definitions",
  "dependencies",
]);

/** Edits `object`, which must be our own copy. A field that has both names is a flaw. */
export function restoreWireNames(object: KubeObject): Flaw[] {
  const flaws: Flaw[] = [];
  for (const { path, renames } of placesIn(object)) {
    const holder = fieldAt(object, path);
    if (!isRecord(holder)) continue;
    for (const key of Object.keys(holder)) {
      const wireName = Object.hasOwn(renames, key) ? renames[key] : undefined;
      if (wireName === undefined) continue;
      if (Object.hasOwn(holder, wireName)) {
        flaws.push(flaw([...path, key], `is another name for "${wireName}"; keep one of them`));
      }
      holder[wireName] = holder[key];
      Reflect.deleteProperty(holder, key);
    }
  }
  return flaws;
}

function placesIn(object: KubeObject): Place[] {
  const find = (pattern: string): FieldPath[] => matchFields(object, parseFieldPattern(pattern));
  const kind = groupKind(object);
  if (kind === "CustomResourceDefinition.apiextensions.k8s.io") {
    return find("spec.versions[*].schema.openAPIV3Schema")
      .flatMap((path) => schemaPaths(fieldAt(object, path), path))
      .map((path) => ({ path, renames: SCHEMA_RENAMES }));
  }
  return Object.entries(RENAMES_BY_KIND.get(kind) ?? {}).flatMap(([pattern, renames]) =>
    find(pattern).map((path) => ({ path, renames })),
  );
}

/** A schema and those inside it. Property names, defaults and examples are the user's data. */
function schemaPaths(schema: unknown, path: FieldPath): FieldPath[] {
  if (Array.isArray(schema)) return schema.flatMap((item, i) => schemaPaths(item, [...path, i]));
  if (!isRecord(schema)) return [];
  const inner = Object.entries(schema).flatMap(([key, value]) => {
    if (HOLD_SCHEMA_OR_LIST.has(key)) return schemaPaths(value, [...path, key]);
    if (!HOLD_NAMED_SCHEMAS.has(key) || !isRecord(value)) return [];
    return Object.entries(value).flatMap(([name, item]) => schemaPaths(item, [...path, key, name]));
  });
  return [path, ...inner];
}
