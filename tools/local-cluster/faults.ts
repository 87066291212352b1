import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";

export interface ProxiedRequest {
  readonly method: string;
  /** Without the query. */
  readonly path: string;
  readonly query: URLSearchParams;
  /** A rule may change these before they are forwarded. */
  readonly headers: IncomingHttpHeaders;
  readonly body: string;
  readonly httpVersion: string;
  readonly isWatch: boolean;
  /** Neither a read nor a dry run. */
  readonly isWrite: boolean;
  /** What the client was told, once it has been. */
  status?: number;
}

/** An answer in place of the server's. */
export interface Reply {
  readonly status: number;
  readonly headers?: OutgoingHttpHeaders;
  /** A string is sent as it is; anything else as JSON. */
  readonly body?: unknown;
}

/** `reset` cuts the request's connection. `silence` never answers. Undefined is no fault. */
export type Fault = Reply | "reset" | "silence" | undefined;

/** Lets the request land, and holds the server's answer back until it has decided on a fault. */
export interface AfterLanding {
  /** A watch has no body yet. */
  readonly after: (answer: { status: number; body: string }) => Fault | Promise<Fault>;
}

/** Runs before the request is forwarded; the request waits for it. */
export type FaultRule = (
  request: ProxiedRequest,
) => Fault | AfterLanding | Promise<Fault | AfterLanding>;

/** A failure in the API server's own format. */
export function statusReply(code: number, reason: string, message: string): Reply {
  return {
    status: code,
    body: { kind: "Status", apiVersion: "v1", status: "Failure", code, reason, message },
  };
}

export function tooManyRequests(retryAfterSeconds: number): Reply {
  return {
    ...statusReply(429, "TooManyRequests", "Too many requests, please try again later."),
    headers: { "retry-after": String(retryAfterSeconds) },
  };
}

/** What a load balancer in front of the API server would say. */
export function gatewayPage(status = 502): Reply {
  return {
    status,
    headers: { "content-type": "text/html" },
    body: `<html><body><h1>Error ${status}</h1><hr>gateway</body></html>\n`,
  };
}
