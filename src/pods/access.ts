import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import {
  type ApiRequest,
  type Client,
  jsonOrText,
  type ListQuery,
  segment,
  type ServerVersion,
  toApiError,
} from "../client/internal.js";
import {
  type CallOptions,
  type Emit,
  type KubeObject,
  type KubewrightError,
  type ObjectRef,
  printable,
} from "../core/internal.js";
import { formatRef, refOf } from "../manifest/internal.js";

/** What the calls on pods need of a cluster. */
export interface PodAccess {
  readonly client: Client;
  readonly guard: ApiRequest["guard"];
  readonly emit: Emit;
  readonly reader: {
    get(ref: ObjectRef, options: CallOptions): Promise<KubeObject | undefined>;
    list(query: ListQuery, options: CallOptions): Promise<KubeObject[]>;
    version(options: CallOptions): Promise<ServerVersion>;
  };
}

const ACTIONS = {
  log: "read the log of",
  exec: "run a command in",
  portforward: "forward a port of",
} as const;

/** A request that the API server passes on to the pod's node. */
export function podRequest(
  { guard }: PodAccess,
  pod: KubeObject,
  subresource: keyof typeof ACTIONS,
  query: URLSearchParams,
): ApiRequest {
  const { name, namespace } = pod.metadata;
  const path = `/api/v1/namespaces/${segment("namespace", namespace)}/pods/${segment("name", name)}`;
  return {
    method: "GET",
    path: `${path}/${subresource}?${query.toString()}`,
    action: ACTIONS[subresource],
    ref: refOf(pod),
    // A command must not run twice, and a node's failure is no outage of the API server.
    repeatable: false,
    urgent: true,
    guard,
  };
}

/** The error for an answer that does not start the stream. */
export async function refusalOf(
  response: IncomingMessage,
  request: ApiRequest,
): Promise<KubewrightError> {
  const { statusCode: status = 0, headers } = response;
  const body = jsonOrText(await text(response));
  const error = toApiError({ status, body, retryAfter: headers["retry-after"] }, request);
  const isOfPod =
    error.code === "INVALID_OBJECT" || (status === 500 && error.code === "SERVER_ERROR");
  if (!isOfPod || !request.ref) return error;
  const message = `Could not ${request.action} ${formatRef(request.ref)}: ${printable(error.serverMessage)}. Check the state of the pod and its node.`;
  return error.amend({ code: "POD_UNAVAILABLE", message });
}
