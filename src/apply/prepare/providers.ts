import type { KindRef, KubeObject, ObjectRef } from "../../core/internal.js";
import { groupKind, listAt, valueAt } from "../../manifest/internal.js";
import { API_SERVICE, CRD } from "../order.js";

/** A CRD or an APIService, as far as the kinds that it serves are concerned. */
export interface Provider {
  readonly ref: ObjectRef;
  /** Only a CRD says these. */
  readonly definition?: { readonly namespaced: boolean; readonly apiVersions: readonly string[] };
}

interface ProviderSpec {
  group?: string;
  version?: string;
  scope?: string;
  names?: { kind?: string };
  versions?: unknown;
}

function specOf(object: KubeObject): ProviderSpec {
  return object.spec ?? {};
}

/** The kind that a CRD defines, in the spelling of `groupKind`. */
export function definedKind(crd: KubeObject): string {
  const { names, group = "" } = specOf(crd);
  return `${names?.kind ?? ""}.${group}`;
}

/** The API versions in which a CRD serves its kind. */
export function servedVersions(crd: KubeObject): string[] {
  const { group = "" } = specOf(crd);
  return listAt(crd, "spec", "versions")
    .filter((entry) => valueAt(entry, "served") === true)
    .map((entry) => `${group}/${String(valueAt(entry, "name"))}`);
}

/** Finds which of the objects, if any, brings a kind to the cluster. */
export function indexProviders(
  objects: readonly KubeObject[],
): (kind: KindRef) => Provider | undefined {
  const providers = new Map<string, Provider>();
  for (const object of objects) {
    const ref = { apiVersion: object.apiVersion, kind: object.kind, name: object.metadata.name };
    const type = groupKind(object);
    if (type !== API_SERVICE && type !== CRD) continue;
    const { group = "", version = "", scope, versions } = specOf(object);
    if (type === API_SERVICE) providers.set(`${group}/${version}`, { ref });
    // A malformed CRD is left for the server to explain.
    else if (Array.isArray(versions)) {
      const definition = {
        namespaced: scope === "Namespaced",
        apiVersions: servedVersions(object),
      };
      providers.set(definedKind(object), { ref, definition });
    }
  }
  return (kind) => providers.get(groupKind(kind)) ?? providers.get(kind.apiVersion);
}
