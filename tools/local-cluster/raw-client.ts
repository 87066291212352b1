import {
  ApiClient,
  RawError,
  type RawEvent,
  type RawRequest,
  type RawResponse,
  unlessAbsent,
} from "../../src/testing/control-plane/api-client.js";

export interface RawObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; [field: string]: unknown };
  [field: string]: unknown;
}

/** A URL path, a reference, or an object. A reference without a name means the collection. */
export type Target =
  string | { apiVersion: string; kind: string; name?: string; namespace?: string } | RawObject;

const patchTypes = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
};

/** A client that shares no code with the product's, so that tests can judge it. */
export class RawClient extends ApiClient {
  /** The answer as it came, whatever its status. The other methods throw unless it is 2xx. */
  override async request(
    method: string,
    target: Target,
    options?: RawRequest,
  ): Promise<RawResponse> {
    return super.request(method, await this.pathOf(target), options);
  }

  /** Undefined on 404. */
  get<T = RawObject>(target: Target): Promise<T | undefined> {
    return unlessAbsent(this.#json<T>("GET", target));
  }

  async list<T = RawObject>(target: Target): Promise<T[]> {
    return (await this.#json<{ items: T[] }>("GET", target)).items;
  }

  create(object: RawObject): Promise<RawObject> {
    const { apiVersion, kind, metadata } = object;
    const collection = { apiVersion, kind, namespace: metadata.namespace };
    return this.#json("POST", collection, { body: object });
  }

  /** Server-side apply, forced. */
  async apply(object: RawObject, fieldManager = "test"): Promise<RawObject> {
    const query = new URLSearchParams({ fieldManager, force: "true" }).toString();
    return this.#json("PATCH", `${await this.pathOf(object)}?${query}`, {
      body: object,
      headers: { "content-type": "application/apply-patch+yaml" },
    });
  }

  patch(
    target: Target,
    body: unknown,
    type: keyof typeof patchTypes = "merge",
  ): Promise<RawObject> {
    return this.#json("PATCH", target, { body, headers: { "content-type": patchTypes[type] } });
  }

  /** Merges into `/status`, as the object's controller would. */
  async setStatus(target: Target, status: unknown): Promise<RawObject> {
    return this.patch(`${await this.pathOf(target)}/status`, { status });
  }

  /** Does not wait for finalizers, and does not mind a 404. */
  async delete(target: Target, deleteOptions?: object): Promise<void> {
    await unlessAbsent(this.#json("DELETE", target, { body: deleteOptions }));
  }

  override async *watch<T = RawObject>(target: Target): AsyncGenerator<RawEvent<T>> {
    yield* super.watch<T>(await this.pathOf(target));
  }

  /** Asks discovery every time, since tests add and remove kinds. */
  async pathOf(target: Target): Promise<string> {
    if (typeof target === "string") return target;
    const { apiVersion, kind } = target;
    const { name, namespace } = "metadata" in target ? target.metadata : target;
    const base = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
    const { resources } = await this.#json<{
      resources: { name: string; kind: string; namespaced: boolean }[];
    }>("GET", base);
    const resource = resources.find((each) => each.kind === kind && !each.name.includes("/"));
    if (!resource) {
      throw new RawError(`GET ${base}`, { status: 404, headers: {}, text: `no kind ${kind}` });
    }
    const scope = resource.namespaced && namespace ? `/namespaces/${namespace}` : "";
    return `${base}${scope}/${resource.name}${name ? `/${encodeURIComponent(name)}` : ""}`;
  }

  async #json<T>(method: string, target: Target, options?: RawRequest): Promise<T> {
    return this.send(method, await this.pathOf(target), options);
  }
}
