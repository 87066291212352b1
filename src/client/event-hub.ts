import { EventEmitter } from "eventemitter3";
import type { ClusterEvent, Emit } from "../core/internal.js";

type Topic = ClusterEvent["type"] | "all";

/** Delivers events. A listener's failure is its own: it reaches no call and no other listener. */
export class EventHub {
  readonly #emitter = new EventEmitter<Record<Topic, Emit>>();
  /** How many calls have been given a number for their events. */
  numberedCalls = 0;

  readonly emit: Emit = (event) => {
    this.#emitter.emit("all", event);
    this.#emitter.emit(event.type, event);
  };

  subscribe(topic: Topic, listener: (event: ClusterEvent) => unknown): () => void {
    const deliver = async (event: ClusterEvent): Promise<void> => {
      await listener(event);
    };
    const guarded: Emit = (event) => void deliver(event).catch(() => undefined);
    this.#emitter.on(topic, guarded);
    return () => void this.#emitter.off(topic, guarded);
  }
}
