import type { ApiResource } from "../client/internal.js";
import { isRecord } from "../core/internal.js";

/** What discovery says of one version of one group. */
export interface GroupVersion {
  readonly apiVersion: string;
  /** Absent when the server could not say, which is not the same as none. */
  readonly resources: readonly ApiResource[] | undefined;
  /** An index listed it, but its own endpoint answered 404. */
  readonly isNotFound?: boolean;
}

interface AggregatedResource {
  readonly resource: string;
  readonly responseKind?: { readonly kind?: string };
  readonly scope: string;
  readonly verbs?: readonly string[] | null;
}

interface AggregatedDocument {
  readonly kind: "APIGroupDiscoveryList";
  readonly items?: readonly {
    readonly metadata?: { readonly name?: string };
    readonly versions?: readonly {
      readonly version: string;
      readonly freshness?: string;
      readonly resources?: readonly AggregatedResource[];
    }[];
  }[];
}

interface GroupDocument {
  readonly versions: readonly { readonly groupVersion: string }[];
  readonly preferredVersion?: { readonly groupVersion: string };
}

/** These only name the versions, each of which must then be asked for its resources. */
export type IndexDocument =
  | { readonly kind: "APIVersions"; readonly versions: readonly string[] }
  | { readonly kind: "APIGroupList"; readonly groups: readonly GroupDocument[] }
  | ({ readonly kind: "APIGroup" } & GroupDocument);

export type RootDocument = AggregatedDocument | IndexDocument;

interface ResourceListDocument {
  readonly resources:
    | readonly {
        readonly name: string;
        readonly kind: string;
        readonly namespaced: boolean;
        readonly verbs?: readonly string[] | null;
      }[]
    | null;
}

export function isRootDocument(body: unknown): body is RootDocument {
  return (isRecord(body) && body.kind === "APIGroupDiscoveryList") || isIndexDocument(body);
}

export function isIndexDocument(body: unknown): body is IndexDocument {
  if (!isRecord(body)) return false;
  if (body.kind === "APIGroupList") return Array.isArray(body.groups);
  return (body.kind === "APIVersions" || body.kind === "APIGroup") && Array.isArray(body.versions);
}

export function isResourceList(body: unknown): body is ResourceListDocument {
  return isRecord(body) && (body.resources === null || Array.isArray(body.resources));
}

/** Within each group, the preferred version comes first. */
export function readAggregated({ items }: AggregatedDocument): GroupVersion[] {
  return (items ?? []).flatMap(({ metadata, versions = [] }) =>
    versions.map(({ version, freshness, resources = [] }) => {
      const apiVersion = metadata?.name ? `${metadata.name}/${version}` : version;
      if (freshness === "Stale") return { apiVersion, resources: undefined };
      const served = resources.flatMap(({ resource: plural, responseKind, scope, verbs }) => {
        const kind = responseKind?.kind;
        const namespaced = scope === "Namespaced";
        return kind ? [{ apiVersion, kind, plural, namespaced, verbs: verbs ?? [] }] : [];
      });
      return { apiVersion, resources: served };
    }),
  );
}

/** The API versions that an index names, each group's preferred one first. */
export function readIndex(document: IndexDocument): readonly string[] {
  if (document.kind === "APIVersions") return document.versions;
  const groups = document.kind === "APIGroup" ? [document] : document.groups;
  const versions = groups.flatMap(({ preferredVersion, versions }) =>
    preferredVersion ? [preferredVersion, ...versions] : versions,
  );
  return [...new Set(versions.map(({ groupVersion }) => groupVersion))];
}

export function readResourceList(apiVersion: string, document: ResourceListDocument): GroupVersion {
  const resources = (document.resources ?? [])
    .filter(({ name }) => !name.includes("/"))
    .map(({ name: plural, kind, namespaced, verbs }) => ({
      apiVersion,
      kind,
      plural,
      namespaced,
      verbs: verbs ?? [],
    }));
  return { apiVersion, resources };
}
