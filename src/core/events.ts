import type { Change } from "./change.js";
import type { ObjectRef } from "./object.js";

/** Which call an event comes from, and what that call works on. */
export interface CallSource {
  /** The same on all events of one call, and different for each call on one `Cluster`. */
  readonly call: number;
  /** Absent if the call works on none of these, as a wait or an apply without a set does. */
  readonly type?: "set" | "release" | "cilium";
  /** The name of the set or the release. */
  readonly name?: string;
  /** The namespace of its record, unless the call leaves that to the context. */
  readonly namespace?: string;
  /** The part of a stack that the event is about. */
  readonly part?: string;
}

/** Everything that a cluster, and the calls made on it, report while they work. */
export type ClusterEvent = {
  /** Absent for a method of `Cluster` itself, and for what concerns the whole connection. */
  readonly source?: CallSource;
} &
  /** Something to look at that does not stop the call, such as a deprecated API version. */
  (
    | { readonly type: "warning"; readonly message: string; readonly ref?: ObjectRef }
    /** A request failed in passing, and will be sent again after `delayMs`. */
    | {
        readonly type: "retry";
        readonly reason: string;
        readonly attempt: number;
        readonly delayMs: number;
      }
    /** A call is about to apply or delete `total` objects. */
    | { readonly type: "start"; readonly operation: "apply" | "delete"; readonly total: number }
    /** An object has been written, deleted, or left as it is. Plans emit none. */
    | { readonly type: "change"; readonly change: Change }
    /** A wait has begun, or its reason has changed. */
    | { readonly type: "waiting"; readonly ref: ObjectRef; readonly reason: string }
    /** A wait that emitted `waiting` has ended. */
    | {
        readonly type: "waited";
        readonly ref: ObjectRef;
        readonly outcome: "done" | "failed";
        readonly elapsedMs: number;
      }
  );

export type Emit = (event: ClusterEvent) => void;

export const EVENT_TYPES: readonly ClusterEvent["type"][] = [
  "warning",
  "retry",
  "start",
  "change",
  "waiting",
  "waited",
];
