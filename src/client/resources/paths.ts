import { type KindRef, optionError, printable } from "../../core/internal.js";

/** A kind that the server serves, in one version. */
export interface ApiResource extends KindRef {
  /** The kind's name in URLs and RBAC rules, such as `deployments`. */
  readonly plural: string;
  /** Whether its objects live in namespaces. */
  readonly namespaced: boolean;
  /** What the server can do with it, such as `get` and `watch`. */
  readonly verbs: readonly string[];
}

export function groupVersionPath(apiVersion: string): string {
  return `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}`;
}

/** Without a namespace, the objects of all namespaces. */
export function collectionPath(resource: ApiResource, namespace: string | undefined): string {
  const scope =
    resource.namespaced && namespace ? `/namespaces/${segment("namespace", namespace)}` : "";
  return `${groupVersionPath(resource.apiVersion)}${scope}/${resource.plural}`;
}

/**
 * Encodes one segment of a URL path. Refuses a value that would address something else, such as
 * `..`.
 */
export function segment(role: string, value: unknown): string {
  if (typeof value === "string" && !/^\.{0,2}$|[/%\p{Cs}]/u.test(value)) {
    return encodeURIComponent(value);
  }
  throw optionError(
    `"${printable(String(value))}" is not a valid ${role}. It must be text other than "", "." and "..", without "/" or "%".`,
  );
}
