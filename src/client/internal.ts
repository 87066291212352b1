// All that the layers above use of this one.

export { ApiError, hasStatus } from "./api-error.js";
export { type Answer, Client } from "./client.js";
export type { Connection } from "./config/connection.js";
export type { ServerConfig } from "./config/options.js";
export { runProgram } from "./config/program.js";
export { chooseProxy } from "./config/proxy.js";
export { checkOptions } from "./config/sources/check-options.js";
export { EventHub } from "./event-hub.js";
export { CONNECT_OPTIONS, type ConnectOptions, parseConnectOptions } from "./options.js";
export { waitUntilReachable } from "./reachability.js";
export type { JsonRequest } from "./request.js";
export {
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
  tableRequest,
  type Target,
  throwUnlessAbsent,
} from "./resources/objects.js";
export { type ApiResource, groupVersionPath } from "./resources/paths.js";
export { type ServerVersion, VERSION_REQUEST } from "./resources/version.js";
export {
  Watch,
  WATCH_QUERY,
  type WatchEvent,
  type WatchQuery,
  type WatchSource,
} from "./resources/watch.js";
export { backoff } from "./retry.js";
export { SharedTask } from "./shared-task.js";
export { addressOf } from "./transport/address.js";
export { ConnectionError } from "./transport/connection-error.js";
export { dial } from "./transport/dial.js";
export { loginHeader } from "./transport/tunnel.js";
