import { KubewrightError } from "../../core/internal.js";
import type { ResourceOptions } from "../options.js";
import type { Properties } from "../wire.js";
import type { Adapter, Job } from "./adapter.js";
import { type Claim, Claims } from "./claims.js";
import { warn } from "./session.js";

/** The claims on one cluster, as the operation found them. */
interface Register {
  readonly claims: Claims;
  readonly displaced: readonly Claim[];
  /** The other resources that go on standing for the target. */
  readonly others: readonly Claim[];
}

export function claimsOn<Options extends ResourceOptions, T>(
  adapter: Adapter<Options, T>,
  { clusters, target, options: { timeoutMs } }: Job<Options, T>,
): Claims[] {
  const refs = adapter.claimsRefs(target);
  return clusters.flatMap((cluster, index) =>
    refs[index] ? [new Claims(cluster, refs[index], { timeoutMs })] : [],
  );
}

/** One create or update, with the claims that say what it may take and what it must spare. */
export class Enrolment<Options extends ResourceOptions, T> {
  readonly #adapter: Adapter<Options, T>;
  readonly #job: Job<Options, T>;
  readonly #claim: Claim;
  /** Whether the resource has yet to stand for anything on these clusters. */
  readonly #isNew: boolean;
  #registers: readonly Register[] = [];
  #existed = true;

  constructor(adapter: Adapter<Options, T>, job: Job<Options, T>, claim: Claim, isNew: boolean) {
    this.#adapter = adapter;
    this.#job = job;
    this.#claim = claim;
    this.#isNew = isNew;
  }

  /** Whether the target was there before this operation. */
  get existed(): boolean {
    return this.#existed;
  }

  /** Refuses what the resource may not take. It writes nothing. */
  async admit(): Promise<void> {
    const { adopt = false } = this.#job.options;
    // In this order, a claim counts as left over only if its target was missing after it was made.
    let reads = await this.#read();
    this.#existed = await this.#adapter.exists(this.#job);
    const isUnclaimed = (): boolean => reads.every(({ found }) => found.length === 0);
    // Another resource may have made the claim and the target between the two reads.
    if (this.#existed && isUnclaimed()) reads = await this.#read();
    const isTakeover = this.#isNew && adopt;
    if (this.#existed && this.#isNew && !adopt && isUnclaimed()) this.#refuseForeign();
    this.#registers = reads.map(({ claims, found }) => {
      const rest = found.filter(({ id }) => id !== this.#claim.id);
      const displaced = this.#existed ? claims.displacedBy(this.#claim, found, adopt) : rest;
      return { claims, displaced, others: rest.filter((claim) => !displaced.includes(claim)) };
    });
    if (!isTakeover) await this.#refuseHarm();
  }

  /** Applies, claims the result, and prunes what no resource needs any more. */
  async apply(): Promise<Properties> {
    const [adapter, job] = [this.#adapter, this.#job];
    // Two new resources may be at work on one target, neither having seen the other.
    const isAlone = !this.#isNew && this.#registers.every(({ others }) => others.length === 0);
    const results = await this.#claimingEarly(() => adapter.apply(job, isAlone));
    await this.claim(adapter.shares?.objectsOf(job.options, results));
    for (const { claims, others } of this.#registers) {
      if (!this.#isNew && others.length > 0) {
        const sharers = claims.describe(others);
        warn(`${this.#claim.owner} overwrites what it shares with ${sharers}. Keep one of them.`);
      }
      if (!isAlone && this.#existed) await adapter.shares?.pruneUnclaimed(job, () => claims.read());
    }
    return results;
  }

  async claim(objects?: readonly string[]): Promise<void> {
    const claim = { ...this.#claim, objects };
    // The leftovers of a missing target went with the early claim, and a live one may be back.
    const adding = this.#registers.map(({ claims, displaced }) =>
      claims.add(claim, this.#existed ? displaced : []),
    );
    await Promise.all(adding);
  }

  /** For a create that made nothing. */
  async withdraw(): Promise<void> {
    if (this.#existed) return;
    await Promise.all(this.#registers.map(({ claims }) => claims.withdraw(this.#claim.id)));
  }

  /**
   * Claims the whole target before the work. What a killed create leaves must not look like another
   * tool's, and what an update is about to add must not look unclaimed.
   */
  async #claimingEarly<R>(work: () => Promise<R>): Promise<R> {
    // The claim of a killed rename would keep the old resource from ever deleting anything.
    if (this.#existed && this.#isNew) return work();
    const attempt = (): Promise<boolean> =>
      Promise.all(
        this.#registers.map(({ claims, displaced }) =>
          claims.add(this.#claim, this.#existed ? [] : displaced),
        ),
      ).then(
        () => true,
        // The work may make the claim's namespace. Any other cause fails the claim that follows it.
        () => false,
      );
    let isClaimed = attempt();
    await isClaimed;
    const homes = this.#adapter.claimsRefs(this.#job.target).map(({ namespace }) => namespace);
    const stop = this.#job.clusters[0].on("change", ({ change: { ref } }) => {
      if (ref.kind !== "Namespace" || !homes.includes(ref.name)) return;
      isClaimed = isClaimed.then((isDone) => isDone || attempt());
    });
    try {
      return await work();
    } finally {
      stop();
      await isClaimed;
    }
  }

  #read(): Promise<{ claims: Claims; found: Claim[] }[]> {
    const all = claimsOn(this.#adapter, this.#job);
    return Promise.all(all.map(async (claims) => ({ claims, found: await claims.read() })));
  }

  #refuseForeign(): void {
    const name = this.#adapter.nameIfForeign(this.#job);
    if (name === undefined) return;
    throw new KubewrightError(
      "OWNED_BY_OTHER",
      `The ${name} exists already, and no Pulumi resource made it. This one would overwrite it, ` +
        "and a destroy would remove it. If that is meant, pass adopt: true.",
    );
  }

  async #refuseHarm(): Promise<void> {
    const shared = this.#registers.find(({ others }) => others.length > 0);
    const harm = shared && (await this.#adapter.findHarm?.(this.#job));
    if (!shared || !harm) return;
    throw new KubewrightError(
      "OWNED_BY_OTHER",
      `This would ${harm}, which is still in use by ${shared.claims.describe(shared.others)}. ` +
        "If you renamed the resource, list its old name in Pulumi's aliases option. If two " +
        "resources name one release, change or remove one. If the other is no longer in the " +
        "state, remove its annotation.",
    );
  }
}
