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

const PREFIX = "pulumi.kubewright.dev/";
/** A list in another format goes unseen, and its claim then covers every object. */
const LIST_PREFIX = "objects-v1.";

/** A Pulumi resource. Its `owner` is the organization and the URN. */
export interface Claim {
  readonly id: string;
  readonly owner: string;
  /** Names the objects that it needs. Without the list, it needs them all. */
  readonly objects?: readonly string[] | undefined;
}

interface Patch {
  readonly metadata: { readonly annotations: Record<string, string | null> };
  readonly data: Record<string, string | null>;
}

/**
 * The Pulumi resources that stand for one set, release or connection, kept in the cluster. Pulumi
 * renames or replaces a resource by creating one and deleting the other, and either may be the one
 * that is left. So only the last to go deletes anything.
 */
export class Claims {
  readonly #cluster: Cluster;
  readonly #ref: ObjectRef;
  readonly #call: CallOptions;

  constructor(cluster: Cluster, ref: ObjectRef, call: CallOptions) {
    this.#cluster = cluster;
    this.#ref = ref;
    this.#call = call;
  }

  async read(): Promise<Claim[]> {
    return claimsIn(await this.#cluster.get(this.#ref, this.#call));
  }

  async add(claim: Claim, displaced: readonly Claim[]): Promise<void> {
    const annotations = { [PREFIX + claim.id]: claim.owner };
    const objects = claim.objects?.join("\n");
    try {
      const erased = erasing(displaced);
      await this.#patch({
        metadata: { annotations: { ...erased.metadata.annotations, ...annotations } },
        data: { ...erased.data, [LIST_PREFIX + claim.id]: objects ?? null },
      });
    } catch (error) {
      if (!hasCode(error, "NOT_FOUND")) throw error;
      const { apiVersion, kind, name, namespace } = this.#ref;
      const metadata = { name, namespace, annotations };
      const data = objects === undefined ? undefined : { [LIST_PREFIX + claim.id]: objects };
      // With a manager for each claim, two first claims at once do not erase each other.
      const fieldManager = `kubewright-pulumi-${claim.id}`;
      const options = { ...this.#call, type: "apply", fieldManager } as const;
      const object = { apiVersion, kind, metadata, data };
      await this.#cluster.patch(this.#ref, object, options);
    }
  }

  /**
   * Gives the claims that are left. Of several that withdraw at once, the last sees none, and
   * deletes the object that held them.
   */
  async withdraw(id: string): Promise<Claim[]> {
    try {
      const left = await this.#patch(erasing([{ id }]));
      if (left.length === 0) await this.#cluster.delete(this.#ref, this.#call);
      return left;
    } catch (error) {
      if (hasCode(error, "NOT_FOUND")) return [];
      throw error;
    }
  }

  /** For people: who holds these claims, and where that is written. */
  describe(claims: readonly Claim[]): string {
    const owners = printable(claims.map(({ owner }) => owner).join(", "));
    return `${owners}, as the annotations of ${formatRef(this.#ref)} record`;
  }

  /** The claims that `own` puts an end to. Throws if it may not be made. */
  displacedBy(own: Claim, claims: readonly Claim[], adopt: boolean): Claim[] {
    const others = claims.filter(({ id }) => id !== own.id);
    const isHeld = others.length < claims.length;
    const foreign = isHeld ? [] : others.filter(({ owner }) => !inOneStack(owner, own.owner));
    if (foreign.length > 0 && !adopt) {
      throw new KubewrightError(
        "OWNED_BY_OTHER",
        `Another stack manages this already: ${this.describe(foreign)}. Choose another name or ` +
          "namespace, or pass adopt: true to take it over.",
        { ref: this.#ref },
      );
    }
    // An equal owner is a resource being replaced, or one whose create Pulumi never heard back from.
    return [...foreign, ...others.filter(({ owner }) => owner === own.owner)];
  }

  async #patch(patch: Patch): Promise<Claim[]> {
    return claimsIn(await this.#cluster.patch(this.#ref, patch, this.#call));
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

function erasing(claims: readonly Pick<Claim, "id">[]): Patch {
  const nulls = (prefix: string): Record<string, null> =>
    Object.fromEntries(claims.map(({ id }) => [prefix + id, null]));
  return { metadata: { annotations: nulls(PREFIX) }, data: nulls(LIST_PREFIX) };
}
