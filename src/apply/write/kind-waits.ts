import type { ApiResource } from "../../client/internal.js";
import { hasCode, ignoring, retry } from "../../core/internal.js";
import { kindKey } from "../prepare/kinds.js";
import type { Target } from "../prepare/target.js";
import type { Run } from "../run.js";

const NOT_SERVED = ["UNKNOWN_KIND", "GROUP_UNAVAILABLE"] as const;
const FIRST_DELAY_MS = 18;
/** A valid CRD is served within these attempts. If not, its conditions say what is wrong. */
const WHILE_PROVIDER_STARTS = { attempts: 15, firstDelayMs: FIRST_DELAY_MS, longestDelayMs: 100 };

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

  async #poll({ ref, provider }: Target): Promise<ApiResource> {
    const { cluster, signal, waiter } = this.run;
    let isLastChance = false;
    const resolve = (): Promise<ApiResource> => {
      isLastChance = !provider && performance.now() >= this.#graceEnds;
      return cluster.discovery.resolve(ref, { signal });
    };
    const shouldRetry = (error: unknown): boolean => {
      if (!hasCode(error, ...NOT_SERVED)) return false;
      const advice = "If an operator registers this kind late, raise kindGraceMs.";
      if (isLastChance) throw error.amend({ message: `${error.message} ${advice}` });
      return true;
    };
    if (provider) {
      const soon = retry(resolve, { ...WHILE_PROVIDER_STARTS, signal, shouldRetry });
      const resource = await soon.catch(ignoring(...NOT_SERVED));
      if (resource) return resource;
      await waiter.rollout(provider.ref, { signal });
    }
    return retry(resolve, { signal, firstDelayMs: FIRST_DELAY_MS, shouldRetry });
  }
}
