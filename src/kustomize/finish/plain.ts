import { isEmpty, type KubeObject } from "../../core/internal.js";
import { originOf, setField, setOrigin, wasQuoted } from "../../manifest/internal.js";
import { textMap } from "../resource.js";

/** A copy as kustomize would print it: no styles, no key without a value, no empty annotations. */
export function toPlainObject(object: KubeObject): KubeObject {
  const plain = toPlain(object) as KubeObject;
  const annotations = textMap(object.metadata.annotations);
  if (isEmpty(annotations)) delete plain.metadata.annotations;
  else plain.metadata.annotations = annotations;
  if (plain.apiVersion === "") Reflect.deleteProperty(plain, "apiVersion");
  setOrigin(plain, originOf(object));
  return plain;
}

function toPlain(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value ?? null;
  if (Array.isArray(value)) return value.map(toPlain);
  const copy: Record<string, unknown> = {};
  for (const key of Object.keys(value)) {
    const field = (value as Record<string, unknown>)[key];
    setField(copy, key, field === undefined && wasQuoted(value, key) ? "" : toPlain(field));
  }
  return copy;
}
