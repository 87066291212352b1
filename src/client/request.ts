import type { Emit, ObjectRef } from "../core/internal.js";

/** One request to the API server, however many attempts it takes. */
export interface ApiRequest {
  readonly method: "GET" | "POST" | "PATCH" | "DELETE";
  readonly path: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** Sent as JSON. It is serialised only when the request's turn comes. */
  readonly body?: unknown;
  /** Completes "Could not ...": "list Pod". The `ref`, if there is one, follows it. */
  readonly action: string;
  readonly ref?: ObjectRef;
  /** Whether it does no harm to send it again when it may have landed already. */
  readonly repeatable: boolean;
  /** Skips the queue. */
  readonly urgent?: boolean;
  /** Values to keep out of errors and warnings. */
  readonly secrets?: () => readonly string[];
  /** Gets the server's warnings, in place of the cluster's listeners. */
  readonly emit?: Emit;
  /** Runs before each attempt, and throws if the request must not be sent. */
  readonly guard?: ((signal: AbortSignal) => Promise<void>) | undefined;
  /** Shorter limits than the cluster's, for a request whose failure the caller can live with. */
  readonly timeouts?: { readonly silenceMs: number; readonly outageMs: number };
}

/** A request whose answer is read whole. */
export interface JsonRequest<T> extends ApiRequest {
  /** Tells the expected answer from whatever else a gateway may send with HTTP 200. */
  readonly expects: (body: unknown) => body is T;
}

export function withQuery(
  path: string,
  parameters: Readonly<Record<string, string | number | boolean | undefined>>,
): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters)) {
    if (value) query.set(name, String(value));
  }
  return query.size > 0 ? `${path}?${query.toString()}` : path;
}
