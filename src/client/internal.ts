// All that the layers above use of this one.

export { ApiError, hasStatus, toApiError } from "./api-error.js";
export { type Answer, Client } from "./client.js";
export type { Connection } from "./config/connection.js";
export { checkOptions, type ServerConfig } from "./config/options.js";
export { runProgram } from "./config/program.js";
export { EventHub } from "./event-hub.js";
export { ClusterGuard } from "./guard.js";
export { KUBE_SYSTEM, readUid, requireUid } from "./identity.js";
export { CONNECT_OPTIONS, type ConnectOptions, parseConnectOptions } from "./options.js";
export { type ManifestSource, manifestSources, readManifests } from "./read-manifests.js";
export type { ApiRequest, JsonRequest } from "./request.js";
export {
  keyOf,
  LIST_QUERY,
  listAll,
  listPages,
  type ListQuery,
  type PageOptions,
} from "./resources/list.js";
export {
  type CreateOptions,
  createRequest,
  DELETE_OBJECT_OPTIONS,
  type DeleteObjectOptions,
  deleteRequest,
  type GetOptions,
  getRequest,
  OBJECT_HINTS,
  outlivesDeletion,
  PATCH_OPTIONS,
  type PatchOptions,
  patchRequest,
  type ResolvedRef,
  tableRequest,
  throwUnlessAbsent,
} from "./resources/objects.js";
export { type ApiResource, groupVersionPath, segment } from "./resources/paths.js";
export {
  Watch,
  WATCH_QUERY,
  type WatchEvent,
  type WatchQuery,
  type WatchSource,
} from "./resources/watch.js";
export { jsonOrText } from "./response.js";
export { type ServerVersion, VERSION_REQUEST, waitUntilReachable } from "./server.js";
export {
  bodyOf,
  describeUrl,
  download,
  type Download,
  downloadFailed,
  isDenied,
  linkFrom,
  type Reply,
  ServerDownError,
  type ServerTls,
} from "./transport/download.js";
export { ConnectionError } from "./transport/exchange.js";
export type { OwnConnection } from "./transport/link.js";
