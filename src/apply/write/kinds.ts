import type { ApiResource } from "../../client/internal.js";
import { hasCode } from "../../core/internal.js";
import { kindKey } from "../prepare/prepare.js";
import type { Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { pauseAfter } from "../stall.js";

/** By this attempt a sound CRD is served, so it is worth asking what is wrong with this one. */
const ATTEMPT_THAT_CHECKS_PROVIDER = 7;

/** Waits for kinds to be served, once for all the objects of each. */
export class KindWaits {
  readonly #run: Run;
  readonly #waits = new Map<string, Promise<ApiResource>>();
  #graceEnds = Infinity;

  constructor(run: Run) {
    this.#run = run;
  }

  /** No workload of this call is still rolling out, so no operator is still to start. */
  startGrace(): void {
    this.#graceEnds = performance.now() + this.#run.settings.kindGraceMs;
  }

  served(target: Target): Promise<ApiResource> {
    const key = kindKey(target.ref);
    const wait = this.#waits.get(key) ?? this.#poll(target).finally(() => this.#waits.delete(key));
    this.#waits.set(key, wait);
    return wait;
  }

  async #poll({ ref, provider }: Target): Promise<ApiResource> {
    const { cluster, signal, waiter } = this.#run;
    for (let attempt = 1; ; attempt++) {
      const lastChance = !provider && performance.now() >= this.#graceEnds;
      try {
        return await cluster.discovery.resolve(ref, { signal });
      } catch (error) {
        if (!hasCode(error, "UNKNOWN_KIND", "GROUP_UNAVAILABLE")) throw error;
        if (lastChance) {
          const advice = "If an operator registers this kind late, raise kindGraceMs.";
          throw error.amend({ message: `${error.message} ${advice}` });
        }
      }
      if (provider && attempt === ATTEMPT_THAT_CHECKS_PROVIDER) {
        await waiter.rollout(provider, { signal });
      }
      await pauseAfter(attempt, signal);
    }
  }
}
