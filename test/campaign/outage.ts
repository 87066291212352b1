import type { LocalCluster } from "../../tools/local-cluster/cluster.js";

/** One real restart of the API server, shared by several seeds because it is costly. */
export class Outage {
  /** Resolves once the server is ready again. */
  readonly over: Promise<void>;
  readonly #down: Promise<void>;
  readonly #arrived = new Set<object>();
  #check = (): void => undefined;

  constructor(local: LocalCluster, seeds: number) {
    const allArrived = new Promise<void>((resolve) => {
      this.#check = () => void (this.#arrived.size === seeds && resolve());
    });
    this.#down = allArrived.then(() => local.stopApiServer());
    this.over = this.#down.then(() => local.restartApiServer());
  }

  /** Says that a seed is at its point of the crash, or past it. Resolves once the server is down. */
  reach(seed: object): Promise<void> {
    this.#arrived.add(seed);
    this.#check();
    return this.#down;
  }
}
