// What the API server would say of an object, worked out from a CRD that it does not have yet.
import { isDeepStrictEqual } from "node:util";
import { isRecord, type KubeObject } from "../core/internal.js";
import { fieldAt, type FieldPath, listAt } from "../manifest/internal.js";
import { fingerprint } from "./assertions.js";
import { type Schema, SchemaDocuments, SchemaError } from "./documents.js";
import { type SchemaFault, unknownKey, validate } from "./validate.js";

export interface SchemaVerdict {
  /** Each would make the server refuse the object, unless a mutating webhook mends it first. */
  readonly faults: readonly SchemaFault[];
  /** What the schema asks for beyond that, and only the server can check. */
  readonly unchecked: readonly ("rules" | "formats" | "schema")[];
}

/** The server checks these by its own types, whatever the schema says. */
const OBJECT_KEYS = ["apiVersion", "kind", "metadata"];

/**
 * Checks an object against the schema that a CRD gives its version. For an update, `object` is the
 * whole predicted object. A value that `live` has already is let pass, as the server does.
 */
export async function checkCustomResource(
  crd: KubeObject,
  object: KubeObject,
  live?: KubeObject,
): Promise<SchemaVerdict> {
  const version = listAt(crd, "spec", "versions").find(
    (each) => fieldAt(each, ["name"]) === object.apiVersion.split("/")[1],
  );
  const schema = fieldAt(version, ["schema", "openAPIV3Schema"]);
  if (!isRecord(schema)) return { faults: [], unchecked: ["schema"] };
  const structure = new Structure();
  const value = structure.complete(schema, object, [], true) as Record<string, unknown>;
  // A write to the object does not set a status that has its own subresource.
  const ignoresStatus = fieldAt(version, ["subresources", "status"]) !== undefined;
  const counts = ({ path }: SchemaFault): boolean =>
    !(ignoresStatus && path[0] === "status") &&
    !(live && isDeepStrictEqual(present(live, path), present(object, path)));
  try {
    const documents = new SchemaDocuments(schema, "urn:crd", 4);
    const found = await validate(documents, value, { used: { steps: 0 }, isOpenApi: true });
    const faults = [...structure.faults, ...found].filter(counts);
    return { faults, unchecked: [...structure.unchecked] };
  } catch (error) {
    if (!(error instanceof SchemaError)) throw error;
    return { faults: [], unchecked: ["schema"] };
  }
}

/** The value at a path or, for a field that is missing, the map that lacks it. */
function present(object: KubeObject, path: FieldPath): unknown {
  return fieldAt(object, path) ?? fieldAt(object, path.slice(0, -1));
}

/** The rules that Kubernetes adds to JSON Schema: defaults, closed maps and keyed lists. */
class Structure {
  readonly faults: SchemaFault[] = [];
  readonly unchecked = new Set<SchemaVerdict["unchecked"][number]>();

  /** The value as the server would validate it: with defaults, and without nulls that it drops. */
  complete(schema: unknown, value: unknown, path: FieldPath, isRoot = false): unknown {
    if (!isRecord(schema) || value === null) return value;
    if (listAt(schema["x-kubernetes-validations"]).length > 0) this.unchecked.add("rules");
    if (typeof value === "string" && schema.format !== undefined) this.unchecked.add("formats");
    const isIntOrString = ["string", "bigint"].includes(typeof value) || Number.isInteger(value);
    if (schema["x-kubernetes-int-or-string"] === true && !isIntOrString && !schema.anyOf) {
      this.faults.push({ path, message: "must be an integer or a string" });
    }
    if (Array.isArray(value)) return this.#completeList(schema, value, path);
    if (!isRecord(value) || (schema.type !== "object" && !schema.properties)) return value;
    const isObject = isRoot || schema["x-kubernetes-embedded-resource"] === true;
    return this.#completeMap(schema, value, path, isObject ? OBJECT_KEYS : []);
  }

  #completeMap(
    schema: Schema,
    map: Record<string, unknown>,
    path: FieldPath,
    builtIn: readonly string[],
  ): Record<string, unknown> {
    const defaults = Object.entries(isRecord(schema.properties) ? schema.properties : {}).filter(
      ([key, rule]) => !Object.hasOwn(map, key) && fieldAt(rule, ["default"]) !== undefined,
    );
    const given = [...Object.entries(map), ...defaults.map(([key]) => [key, undefined] as const)];
    const entries = given.flatMap(([key, value]): [string, unknown][] => {
      if (builtIn.includes(key)) return [[key, value]];
      const rule = fieldAt(schema.properties, [key]) ?? schema.additionalProperties;
      if (!rule && schema["x-kubernetes-preserve-unknown-fields"] !== true) {
        this.faults.push({ path: [...path, key], message: unknownKey(key, schema) });
        return [];
      }
      const filled = withDefault(rule, value);
      return filled === undefined ? [] : [[key, this.complete(rule, filled, [...path, key])]];
    });
    return Object.fromEntries(entries);
  }

  #completeList(schema: Schema, list: readonly unknown[], path: FieldPath): unknown[] {
    const items = list.map((item, index) =>
      this.complete(schema.items, withDefault(schema.items, item) ?? null, [...path, index]),
    );
    const type = schema["x-kubernetes-list-type"];
    if (type !== "set" && type !== "map") return items;
    const keys = listAt(schema["x-kubernetes-list-map-keys"]).map(String);
    const message =
      type === "set"
        ? "repeats an earlier item"
        : `repeats an earlier item's ${keys.join(" and ")}`;
    const seen = new Set<string>();
    items.forEach((item, index) => {
      const identity = type === "set" ? item : keys.map((key) => fieldAt(item, [key]));
      const text = fingerprint(identity, { spend: () => undefined });
      if (seen.has(text)) this.faults.push({ path: [...path, index], message });
      seen.add(text);
    });
    return items;
  }
}

/** A null counts as absent, unless the schema allows it. */
function withDefault(rule: unknown, value: unknown): unknown {
  if (!isRecord(rule) || (value === null && rule.nullable === true)) return value;
  return value ?? rule.default;
}
