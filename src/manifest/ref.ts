import { type KindRef, type KubeObject, type ObjectRef, printable } from "../core/internal.js";

export function refOf({ apiVersion, kind, metadata }: KubeObject): ObjectRef {
  const { name, namespace } = metadata;
  return namespace ? { apiVersion, kind, name, namespace } : { apiVersion, kind, name };
}

/** The core group is the empty string. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** A kind whatever its version, as kubectl spells it: `ConfigMap`, `Deployment.apps`. */
export function groupKind({ apiVersion, kind }: KindRef): string {
  const group = groupOf(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

/** Equal for two references to one object, through whichever version of its API. */
export function identityOf(ref: ObjectRef): string {
  return `${groupKind(ref)}/${ref.namespace ?? ""}/${ref.name}`;
}

/** Equal for the objects that one list or watch gives. */
export function collectionOf({ apiVersion, kind, namespace = "" }: ObjectRef): string {
  return `${apiVersion}/${kind}/${namespace}`;
}

/** For people: `Deployment shop/web`, `Namespace shop`. */
export function formatRef({ kind, name, namespace }: ObjectRef): string {
  return printable(`${kind} ${namespace ? `${namespace}/` : ""}${name}`);
}
