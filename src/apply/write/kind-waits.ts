import type { ApiResource } from "../../client/internal.js";
import { hasCode, retry } from "../../core/internal.js";
import { kindKey } from "../prepare/kinds.js";
import type { Target } from "../prepare/target.js";
import type { Run } from "../run.js";

/** A valid CRD is served by this attempt. If not, its conditions say what is wrong. */
const PROVIDER_CHECK_ATTEMPT = 7;

/** Waits for kinds to be served, once for all the objects of each. */
export class KindWaits {
  readonly #waits = new Map<string, Promise<ApiResource>>();
  #graceEnds = Infinity;

  constructor(private readonly run: Run) {}

  /** Starts `kindGraceMs`. Called once the call's workloads, such as operators, are ready. */
  startGrace(): void {
    this.#graceEnds = performance.now() + this.run.settings.kindGraceMs;
  }

  served(target: Target): Promise<ApiResource> {
    const key = kindKey(target.ref);
    const wait = this.#waits.get(key) ?? this.#poll(target).finally(() => this.#waits.delete(key));
    this.#waits.set(key, wait);
    return wait;
  }

  #poll({ ref, provider }: Target): Promise<ApiResource> {
    const { cluster, signal, waiter } = this.run;
    let isLastChance = false;
    const resolve = (): Promise<ApiResource> => {
      isLastChance = !provider && performance.now() >= this.#graceEnds;
      return cluster.discovery.resolve(ref, { signal });
    };
    return retry(resolve, {
      signal,
      firstDelayMs: 18,
      async shouldRetry(error, { attempt }) {
        if (!hasCode(error, "UNKNOWN_KIND", "GROUP_UNAVAILABLE")) return false;
        const advice = "If an operator registers this kind late, raise kindGraceMs.";
        if (isLastChance) throw error.amend({ message: `${error.message} ${advice}` });
        if (provider && attempt === PROVIDER_CHECK_ATTEMPT) {
          await waiter.rollout(provider.ref, { signal });
        }
        return true;
      },
    });
  }
}
