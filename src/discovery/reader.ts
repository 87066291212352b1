import {
  type Answer,
  ApiError,
  type ApiResource,
  type Client,
  ConnectionError,
  groupVersionPath,
  hasStatus,
} from "../client/internal.js";
import { isRecord } from "../core/internal.js";

const AGGREGATED_OR_INDEX = [
  "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
  "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList",
  "application/json",
].join(",");

const ROOT_REQUEST = {
  method: "GET",
  action: "discover the cluster's kinds",
  repeatable: true,
  urgent: true,
} as const;
/** One dead aggregated API must not hold up the rest. */
const GROUP_REQUEST = { ...ROOT_REQUEST, timeouts: { silenceMs: 5_000, outageMs: 200 } };
const GROUP_NAME = /^[a-z0-9][a-z0-9.-]*$/;

/** Fetches the server's discovery documents. */
export class DiscoveryReader {
  readonly #roots = new Map<string, Answer<RootDocument>>();

  constructor(private readonly client: Client) {}

  async readAll(signal: AbortSignal): Promise<GroupVersion[]> {
    const roots = await Promise.all(["/api", "/apis"].map((path) => this.#readRoot(path, signal)));
    return roots.flat();
  }

  /** Asks one group's own endpoints. `undefined` means that they could not say. */
  async readGroup(group: string, signal: AbortSignal): Promise<GroupVersion[] | undefined> {
    if (group === "") return [await this.#readVersion("v1", signal)];
    if (!GROUP_NAME.test(group)) return [];
    try {
      const request = { ...GROUP_REQUEST, path: `/apis/${group}`, expects: isIndexDocument };
      return await this.#readVersions((await this.client.send(request, signal)).body, signal);
    } catch (error) {
      if (isNotServed(error)) return [];
      if (concernsOneGroup(error)) return undefined;
      throw error;
    }
  }

  async #readRoot(path: string, signal: AbortSignal): Promise<GroupVersion[]> {
    const headers = { accept: AGGREGATED_OR_INDEX };
    const request = { ...ROOT_REQUEST, path, headers, expects: isRootDocument };
    const answer = await this.client.send(request, signal, this.#roots.get(path));
    this.#roots.set(path, answer);
    return answer.body.kind === "APIGroupDiscoveryList"
      ? readAggregated(answer.body)
      : this.#readVersions(answer.body, signal);
  }

  #readVersions(index: IndexDocument, signal: AbortSignal): Promise<GroupVersion[]> {
    return Promise.all(readIndex(index).map((version) => this.#readVersion(version, signal)));
  }

  async #readVersion(apiVersion: string, signal: AbortSignal): Promise<GroupVersion> {
    const path = groupVersionPath(apiVersion);
    try {
      const request = { ...GROUP_REQUEST, path, expects: isResourceList };
      return readResourceList(apiVersion, (await this.client.send(request, signal)).body);
    } catch (error) {
      if (!concernsOneGroup(error)) throw error;
      return { apiVersion, resources: undefined, isNotFound: isNotServed(error) };
    }
  }
}

/** Whether a 404 came from the API server. A gateway's 404 does not prove that the group is absent. */
function isNotServed(error: unknown): boolean {
  if (!hasStatus(error, 404)) return false;
  return error.reason === "NotFound" || error.serverMessage === "404 page not found";
}

function concernsOneGroup(error: unknown): boolean {
  if (error instanceof ConnectionError) return error.stage === "sent";
  return error instanceof ApiError && error.code !== "UNAUTHORIZED";
}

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
type IndexDocument =
  | { readonly kind: "APIVersions"; readonly versions: readonly string[] }
  | { readonly kind: "APIGroupList"; readonly groups: readonly GroupDocument[] }
  | ({ readonly kind: "APIGroup" } & GroupDocument);

type RootDocument = AggregatedDocument | IndexDocument;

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

function isRootDocument(body: unknown): body is RootDocument {
  return (isRecord(body) && body.kind === "APIGroupDiscoveryList") || isIndexDocument(body);
}

function isIndexDocument(body: unknown): body is IndexDocument {
  if (!isRecord(body)) return false;
  if (body.kind === "APIGroupList") return Array.isArray(body.groups);
  return (body.kind === "APIVersions" || body.kind === "APIGroup") && Array.isArray(body.versions);
}

function isResourceList(body: unknown): body is ResourceListDocument {
  return isRecord(body) && (body.resources === null || Array.isArray(body.resources));
}

/** Within each group, the preferred version comes first. */
function readAggregated({ items }: AggregatedDocument): GroupVersion[] {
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
function readIndex(document: IndexDocument): readonly string[] {
  if (document.kind === "APIVersions") return document.versions;
  const groups = document.kind === "APIGroup" ? [document] : document.groups;
  const versions = groups.flatMap(({ preferredVersion, versions }) =>
    preferredVersion ? [preferredVersion, ...versions] : versions,
  );
  return [...new Set(versions.map(({ groupVersion }) => groupVersion))];
}

function readResourceList(apiVersion: string, document: ResourceListDocument): GroupVersion {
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
