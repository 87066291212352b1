import {
  type Answer,
  ApiError,
  type Client,
  ConnectionError,
  groupVersionPath,
  hasStatus,
} from "../client/internal.js";
import {
  type GroupVersion,
  type IndexDocument,
  isIndexDocument,
  isResourceList,
  isRootDocument,
  readAggregated,
  readIndex,
  readResourceList,
  type RootDocument,
} from "./documents.js";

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
const GROUP_REQUEST = { ...ROOT_REQUEST, patience: { silenceMs: 5_000, outageMs: 200 } };
const GROUP_NAME = /^[a-z0-9][a-z0-9.-]*$/;

/** Fetches the server's discovery documents. */
export class DiscoveryReader {
  readonly #client: Client;
  readonly #roots = new Map<string, Answer<RootDocument>>();

  constructor(client: Client) {
    this.#client = client;
  }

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
      return await this.#readVersions((await this.#client.send(request, signal)).body, signal);
    } catch (error) {
      if (isNotServed(error)) return [];
      if (concernsOneGroup(error)) return undefined;
      throw error;
    }
  }

  async #readRoot(path: string, signal: AbortSignal): Promise<GroupVersion[]> {
    const headers = { accept: AGGREGATED_OR_INDEX };
    const request = { ...ROOT_REQUEST, path, headers, expects: isRootDocument };
    const answer = await this.#client.send(request, signal, this.#roots.get(path));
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
      return readResourceList(apiVersion, (await this.#client.send(request, signal)).body);
    } catch (error) {
      if (!concernsOneGroup(error)) throw error;
      return { apiVersion, resources: undefined, isNotFound: isNotServed(error) };
    }
  }
}

/** The API server's own two ways to say 404. Any other page is a gateway's, and proves nothing. */
function isNotServed(error: unknown): boolean {
  if (!hasStatus(error, 404)) return false;
  return error.reason === "NotFound" || error.serverMessage === "404 page not found";
}

function concernsOneGroup(error: unknown): boolean {
  if (error instanceof ConnectionError) return error.stage === "sent";
  return error instanceof ApiError && error.code !== "UNAUTHORIZED";
}
