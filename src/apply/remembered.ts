import type { Cluster } from "../cluster.js";
import type { ClusterEvent } from "../core/internal.js";
import type { Run } from "./run.js";

/** Work that a step's outline, plan and apply share. Each of them hears its warnings. */
export class Remembered<T> {
  readonly value: Promise<T>;
  readonly #call: number;
  readonly #warnings: ClusterEvent[] = [];
  #listener: Cluster;

  constructor(run: Run, task: (run: Run) => Promise<T>) {
    this.#call = run.source.call;
    this.#listener = run.cluster;
    const cluster = run.cluster.forCaller((event) => {
      if (event.type === "warning") this.#warnings.push(event);
      this.#listener.emit(event);
    });
    this.value = task({ ...run, cluster });
  }

  /** Files and charts may change between two calls, so nothing is kept from one to the next. */
  isOf(run: Run): boolean {
    return run.source.call === this.#call;
  }

  recall({ cluster }: Run): Promise<T> {
    this.#listener = cluster;
    for (const warning of this.#warnings) cluster.emit(warning);
    return this.value;
  }
}

/** Runs `task` once for each call. */
export function oncePerCall<T>(task: (run: Run) => Promise<T>): (run: Run) => Promise<T> {
  let last: Remembered<T> | undefined;
  return (run) => (last?.isOf(run) ? last.recall(run) : (last = new Remembered(run, task)).value);
}

/** Starts `task` before any step needs it. The step that asks for it hears its warnings and its error. */
export function inAdvance<T>(call: Run, task: (run: Run) => Promise<T>): (run: Run) => Promise<T> {
  const unheard = call.cluster.forCaller(() => undefined);
  const work = new Remembered({ ...call, cluster: unheard }, task);
  work.value.catch(() => undefined);
  return (run) => work.recall(run);
}
