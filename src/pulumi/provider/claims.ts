import { patchFields, withRun } from "../../apply/internal.js";
import type { PatchOptions } from "../../client/internal.js";
import type { Cluster } from "../../cluster.js";
import {
  type CallOptions,
  hasCode,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
  printable,
} from "../../core/internal.js";
import { fieldAt, formatRef } from "../../manifest/internal.js";
import type { Properties } from "../inputs/wire.js";
import { type Adapter, applyStep, type Claim, inRun, type Job } from "./adapter.js";
import { warn } from "./session.js";

const PREFIX = "pulumi.kubewright.dev/";
/** A list with another version is ignored, so its claim covers every object. */
const LIST_PREFIX = "objects-v1.";

/**
 * The Pulumi resources that use one set, release or connection, recorded in the cluster. Pulumi
 * renames or replaces a resource by creating one and deleting another, and both have the same
 * target. So only the last resource to be deleted removes the target.
 */
export class Claims {
  constructor(
    private readonly cluster: Cluster,
    private readonly ref: ObjectRef,
    private readonly call: CallOptions,
  ) {}

  async read(): Promise<Claim[]> {
    return claimsIn(await this.cluster.get(this.ref, this.call));
  }

  async add(claim: Claim, displaced: readonly Claim[]): Promise<void> {
    const annotations = { [PREFIX + claim.id]: claim.owner };
    const objects = claim.objects?.join("\n");
    try {
      await this.#patch({
        metadata: { annotations: { ...nulls(PREFIX, displaced), ...annotations } },
        data: { ...nulls(LIST_PREFIX, displaced), [LIST_PREFIX + claim.id]: objects ?? null },
      });
    } catch (error) {
      if (!hasCode(error, "NOT_FOUND")) throw error;
      const { apiVersion, kind, name, namespace } = this.ref;
      const metadata = { name, namespace, annotations };
      const data = objects === undefined ? undefined : { [LIST_PREFIX + claim.id]: objects };
      // With a manager for each claim, two first claims at once do not erase each other.
      const fieldManager = `kubewright-pulumi-${claim.id}`;
      await this.#patch({ apiVersion, kind, metadata, data }, { type: "apply", fieldManager });
    }
  }

  /** Gives the remaining claims. The last resource to withdraw deletes the object that held them. */
  async withdraw(id: string): Promise<Claim[]> {
    try {
      const left = await this.#patch({
        metadata: { annotations: { [PREFIX + id]: null } },
        data: { [LIST_PREFIX + id]: null },
      });
      if (left.length === 0) await this.cluster.delete(this.ref, this.call);
      return left;
    } catch (error) {
      if (hasCode(error, "NOT_FOUND")) return [];
      throw error;
    }
  }

  /** For people: who holds these claims, and where that is written. */
  describe(claims: readonly Claim[]): string {
    const owners = printable(claims.map(({ owner }) => owner).join(", "));
    return `${owners}, as the annotations of ${formatRef(this.ref)} record`;
  }

  /** The claims that `own` replaces. Throws if one is another stack's, unless `adopt` is on. */
  displacedBy(own: Claim, claims: readonly Claim[], adopt: boolean): Claim[] {
    const others = claims.filter(({ id }) => id !== own.id);
    const isHeld = others.length < claims.length;
    const foreign = isHeld ? [] : others.filter(({ owner }) => !inOneStack(owner, own.owner));
    if (foreign.length > 0 && !adopt) {
      throw new KubewrightError(
        "OWNED_BY_OTHER",
        `Another stack manages this already: ${this.describe(foreign)}. Choose another name or ` +
          "namespace, or pass adopt: true to take it over.",
        { ref: this.ref },
      );
    }
    // A claim with the same owner comes from a replaced resource, or from a create that was killed.
    return [...foreign, ...others.filter(({ owner }) => owner === own.owner)];
  }

  #patch(patch: object, options?: PatchOptions): Promise<Claim[]> {
    return withRun(this.cluster, this.call, async (run) =>
      claimsIn(await patchFields(run, this.ref, patch, options)),
    );
  }
}

/** A URN begins with the stack and the project. */
export function inOneStack(a: string, b: string): boolean {
  return a.split("::", 2).join() === b.split("::", 2).join();
}

function claimsIn(object: KubeObject | undefined): Claim[] {
  return Object.entries(object?.metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(PREFIX))
    .map(([key, owner]) => {
      const id = key.slice(PREFIX.length);
      const list = fieldAt(object, ["data", LIST_PREFIX + id]);
      return { id, owner, objects: typeof list === "string" ? list.split("\n") : undefined };
    });
}

function nulls(prefix: string, claims: readonly Claim[]): Record<string, null> {
  return Object.fromEntries(claims.map(({ id }) => [prefix + id, null]));
}

/** The claims on one cluster, as the operation found them. */
interface FoundClaims {
  readonly claims: Claims;
  readonly displaced: readonly Claim[];
  /** The other resources that keep using the target. */
  readonly others: readonly Claim[];
}

export function claimsOn(adapter: Adapter, { clusters, target, options }: Job): Claims[] {
  const refs = adapter.claimsRefs(target);
  return clusters.flatMap((cluster, index) =>
    refs[index] ? [new Claims(cluster, refs[index], { timeoutMs: options.timeoutMs })] : [],
  );
}

/** One create or update: checks the claims on the target, applies it, and claims it. */
export class ClaimedApply {
  #found: readonly FoundClaims[] = [];
  /** Whether the target was there before this operation. `admit` finds out. */
  existed = true;

  constructor(
    private readonly adapter: Adapter,
    private readonly job: Job,
    private readonly own: Claim,
    /** True for a create, and for an update that starts over on a new cluster. */
    private readonly isNew: boolean,
  ) {}

  /** Refuses what the resource may not take. It writes nothing. */
  async admit(): Promise<void> {
    const { adopt = false } = this.job.options;
    // Reads the claims first, so that one counts as stale only if the target was missing after that.
    let reads = await this.#read();
    this.existed = await inRun(this.job, (run) => this.adapter.exists(run, this.job));
    const isUnclaimed = (): boolean => reads.every(({ found }) => found.length === 0);
    // Another resource may have made the claim and the target between the two reads.
    if (this.existed && isUnclaimed()) reads = await this.#read();
    if (this.existed && this.isNew && !adopt && isUnclaimed()) this.#refuseForeign();
    this.#found = reads.map(({ claims, found }) => {
      const rest = found.filter(({ id }) => id !== this.own.id);
      const displaced = this.existed ? claims.displacedBy(this.own, found, adopt) : rest;
      return { claims, displaced, others: rest.filter((claim) => !displaced.includes(claim)) };
    });
    if (!(this.isNew && adopt)) await this.#refuseHarm();
  }

  /** Applies, claims the result, and prunes what no resource needs any more. */
  async apply(): Promise<Properties> {
    const { adapter, job } = this;
    // A new resource is never alone: another may be creating the same target, and have no claim yet.
    const isAlone = !this.isNew && this.#found.every(({ others }) => others.length === 0);
    const results = await this.#claimingEarly(() => applyStep(adapter, job, isAlone));
    await this.claim(adapter.shares?.objectsOf(job.options, results));
    for (const { claims, others } of this.#found) {
      if (!this.isNew && others.length > 0) {
        const sharers = claims.describe(others);
        warn(`${this.own.owner} overwrites what it shares with ${sharers}. Keep one of them.`);
      }
      if (isAlone || !this.existed) continue;
      await inRun(job, (run) => adapter.shares?.pruneUnclaimed(run, job, claims));
    }
    return results;
  }

  async claim(objects?: readonly string[]): Promise<void> {
    const claim = { ...this.own, objects };
    // If the target was missing, the early claim has removed the stale ones. Any others are new.
    const adding = this.#found.map(({ claims, displaced }) =>
      claims.add(claim, this.existed ? displaced : []),
    );
    await Promise.all(adding);
  }

  /** For a create that made nothing. */
  async withdraw(): Promise<void> {
    if (this.existed) return;
    await Promise.all(this.#found.map(({ claims }) => claims.withdraw(this.own.id)));
  }

  /**
   * Claims the whole target before the work. Otherwise a killed create would leave what looks like
   * another tool's objects, and another resource could prune what an update has just added.
   */
  async #claimingEarly<R>(work: () => Promise<R>): Promise<R> {
    // Not for a rename: if that is killed, its claim would stop the old resource from deleting.
    if (this.existed && this.isNew) return work();
    const attempt = async (): Promise<boolean> => {
      const adding = this.#found.map(({ claims, displaced }) =>
        claims.add(this.own, this.existed ? [] : displaced),
      );
      // The work may create the claim's namespace. Any other error comes again with the final claim.
      return (await Promise.allSettled(adding)).every(({ status }) => status === "fulfilled");
    };
    let isClaimed = attempt();
    await isClaimed;
    const namespaces = this.adapter.claimsRefs(this.job.target).map(({ namespace }) => namespace);
    const stop = this.job.clusters[0].on("change", ({ change: { ref } }) => {
      if (ref.kind !== "Namespace" || !namespaces.includes(ref.name)) return;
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
    const all = claimsOn(this.adapter, this.job);
    return Promise.all(all.map(async (claims) => ({ claims, found: await claims.read() })));
  }

  #refuseForeign(): void {
    const name = this.adapter.nameIfForeign(this.job);
    if (name === undefined) return;
    throw new KubewrightError(
      "OWNED_BY_OTHER",
      `The ${name} exists already, and no Pulumi resource made it. This one would overwrite it, ` +
        "and a destroy would remove it. If that is meant, pass adopt: true.",
    );
  }

  async #refuseHarm(): Promise<void> {
    const shared = this.#found.find(({ others }) => others.length > 0);
    if (!shared) return;
    const harm = await inRun(this.job, (run) => this.adapter.findHarm?.(run, this.job));
    if (!harm) return;
    throw new KubewrightError(
      "OWNED_BY_OTHER",
      `This would ${harm}, which is still in use by ${shared.claims.describe(shared.others)}. ` +
        "If you renamed the resource, list its old name in Pulumi's aliases option. If two " +
        "resources name one release, change or remove one. If the other is no longer in the " +
        "state, remove its annotation.",
    );
  }
}
