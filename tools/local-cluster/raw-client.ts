import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export interface RawObject {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; [field: string]: unknown };
  [field: string]: unknown;
}

/** A URL path, a reference, or an object. A reference without a name means the collection. */
export type Target =
  string | { apiVersion: string; kind: string; name?: string; namespace?: string } | RawObject;

export interface RawEvent<T> {
  readonly type: string;
  readonly object: T;
}

export interface RawRequest {
  /** A string is sent as it is; anything else as JSON. */
  readonly body?: unknown;
  readonly headers?: Record<string, string>;
}

export interface RawResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly text: string;
}

/** The server answered with a status other than 2xx. */
export class RawError extends Error {
  readonly status: number;

  constructor(what: string, response: RawResponse) {
    super(`${what} answered ${response.status}: ${response.text}`);
    this.status = response.status;
  }
}

const patchTypes = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
};

/** A minimal API client that shares no code with the product, so that tests can judge it. */
export class RawClient {
  readonly #server: string;
  readonly #token: string;
  readonly #agent: Agent;

  constructor(server: string, ca: string, token: string) {
    this.#server = server;
    this.#token = token;
    // The timeout retires idle sockets long before the server closes them under a request.
    this.#agent = new Agent({ ca, keepAlive: true, maxSockets: 32, timeout: 10_000 });
  }

  /** The answer as it came, whatever its status. The other methods throw unless it is 2xx. */
  async request(method: string, target: Target, options: RawRequest = {}): Promise<RawResponse> {
    const response = await this.#open(method, await this.pathOf(target), options);
    const { statusCode = 0, headers } = response;
    return { status: statusCode, headers, text: await text(response) };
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

  /** One watch request, from the present state until the connection ends. */
  async *watch<T = RawObject>(target: Target): AsyncGenerator<RawEvent<T>> {
    const path = await this.pathOf(target);
    const response = await this.#open("GET", `${path}${path.includes("?") ? "&" : "?"}watch=1`, {});
    try {
      for await (const line of createInterface({ input: response })) {
        yield JSON.parse(line) as RawEvent<T>;
      }
    } finally {
      response.destroy();
    }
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

  /** Ends every connection, and with them the requests and watches under way. */
  disconnect(): void {
    this.#agent.destroy();
  }

  async #json<T>(method: string, target: Target, options?: RawRequest): Promise<T> {
    const path = await this.pathOf(target);
    let response = await this.request(method, path, options);
    // A server that is still filling a new kind's cache asks its clients to come back.
    for (let attempt = 1; response.status === 429 && attempt < 100; attempt++) {
      await sleep(100);
      response = await this.request(method, path, options);
    }
    if (response.status >= 300) throw new RawError(`${method} ${path}`, response);
    return JSON.parse(response.text) as T;
  }

  #open(method: string, path: string, options: RawRequest): Promise<IncomingMessage> {
    const { body = "" } = options;
    const payload = typeof body === "string" ? body : JSON.stringify(body);
    const headers = {
      authorization: `Bearer ${this.#token}`,
      "user-agent": "test",
      "content-type": "application/json",
      "content-length": Buffer.byteLength(payload),
      ...options.headers,
    };
    return new Promise((resolve, reject) => {
      request(this.#server, { method, path, headers, agent: this.#agent }, resolve)
        .on("error", reject)
        .end(payload);
    });
  }
}

async function unlessAbsent<T>(call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof RawError && error.status === 404) return undefined;
    throw error;
  }
}
