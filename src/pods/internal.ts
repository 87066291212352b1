// All that the layers above use of this one.

export type { PodAccess } from "./access.js";
export { exec, type ExecOptions, type ExecResult } from "./exec.js";
export { followLogs, type FollowLogsOptions, type LogOptions, readLogs } from "./logs.js";
export { portForward, type PortForward, type PortForwardOptions } from "./port-forward.js";
