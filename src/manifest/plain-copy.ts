import { types } from "node:util";
import { isRecord, type KubeObject } from "../core/internal.js";
import { flaw, type Flaw } from "./check.js";
import { fieldAt, type FieldPath, matchFields, parseFieldPattern, setField } from "./field-path.js";
import { fromInteger, isInt64 } from "./json.js";
import { MAX_DEPTH } from "./limits.js";
import { groupKind } from "./object.js";

class Refusal extends Error {}

/** A deep copy that holds only what JSON can carry, or the first thing that it cannot. */
export function plainCopy(root: unknown): { copy: unknown } | { flaw: Flaw } {
  const path: (string | number)[] = [];
  const ancestors: object[] = [];

  function copyValue(value: unknown): unknown {
    switch (typeof value) {
      case "number":
        if (Number.isFinite(value)) return value;
        throw new Refusal(`is ${value}, which JSON cannot carry`);
      case "bigint":
        if (isInt64(value)) return fromInteger(value);
        throw new Refusal("does not fit a 64-bit integer");
      case "function":
      case "symbol":
        throw new Refusal(`is a ${typeof value}, which JSON cannot carry`);
      case "object":
        return value && copyObject(value);
      default:
        return value;
    }
  }

  function copyObject(value: object): unknown {
    if (ancestors.includes(value)) throw new Refusal("refers back to an object that holds it");
    if (ancestors.length >= MAX_DEPTH) {
      path.length = 1;
      throw new Refusal(`is nested more than ${MAX_DEPTH} levels deep, which is the limit`);
    }
    ancestors.push(value);
    const copy = Array.isArray(value) ? copyList(value) : copyInstance(value);
    ancestors.pop();
    return copy;
  }

  function copyList(list: readonly unknown[]): unknown[] {
    return list.map((item, index) => copyField(index, item)).filter((item) => item !== undefined);
  }

  function copyInstance(value: object): unknown {
    // Not by prototype: generated models are classes, and test runners have several realms.
    const tag = Object.prototype.toString.call(value);
    if (tag === "[object Object]") return copyMap(value as Record<string, unknown>);
    if (types.isPromise(value)) throw new Refusal("is a Promise; await it");
    if (!types.isDate(value)) {
      const type = tag.slice("[object ".length, -1);
      throw new Refusal(`is of type ${type}; use a plain object, an array or a string`);
    }
    if (Number.isNaN(value.getTime())) throw new Refusal("is an invalid Date");
    return value.toISOString();
  }

  function copyMap(map: Record<string, unknown>): Record<string, unknown> {
    const copy: Record<string, unknown> = {};
    for (const key of Object.keys(map)) {
      const field = copyField(key, map[key]);
      if (field !== undefined) setField(copy, key, field);
    }
    return copy;
  }

  function copyField(step: string | number, value: unknown): unknown {
    if (typeof value === "string") return value;
    path.push(step);
    const copy = copyValue(value);
    path.pop();
    return copy;
  }

  try {
    return { copy: copyValue(root) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { flaw: flaw(path, error.message) };
  }
}

// The models of @kubernetes/client-node rename some fields, and only its own serializer names them
// back. That serializer drops the fields it does not know, so the renames are undone here instead.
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
