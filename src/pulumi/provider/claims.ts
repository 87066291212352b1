import type { Cluster } from "../../cluster.js";
import type { CallOptions } from "../../core/deadline.js";
import { hasCode, KubewrightError } from "../../core/error.js";
import type { KubeObject, ObjectRef } from "../../core/object.js";
import { printable } from "../../core/text.js";
import { formatRef } from "../../manifest/ref.js";

const PREFIX = "pulumi.kubewright.dev/";

/** A Pulumi resource. Its `owner` is the organization and the URN. */
export interface Claim {
  readonly id: string;
  readonly owner: string;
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
    const added = { [PREFIX + claim.id]: claim.owner };
    try {
      await this.#annotate({ ...erasing(displaced), ...added });
    } catch (error) {
      if (!hasCode(error, "NOT_FOUND")) throw error;
      const { apiVersion, kind, name, namespace } = this.#ref;
      const object = { apiVersion, kind, metadata: { name, namespace, annotations: added } };
      // With a manager for each claim, two first claims at once do not erase each other.
      const fieldManager = `kubewright-pulumi-${claim.id}`;
      await this.#cluster.patch(this.#ref, object, { ...this.#call, type: "apply", fieldManager });
    }
  }

  /** Gives the claims that are left. Of several that withdraw at once, the last sees none. */
  async withdraw(id: string): Promise<Claim[]> {
    try {
      return claimsIn(await this.#annotate(erasing([{ id }])));
    } catch (error) {
      if (hasCode(error, "NOT_FOUND")) return [];
      throw error;
    }
  }

  async discard(): Promise<void> {
    await this.#cluster.delete(this.#ref, this.#call);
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

  #annotate(annotations: Record<string, string | null>): Promise<KubeObject> {
    return this.#cluster.patch(this.#ref, { metadata: { annotations } }, this.#call);
  }
}

/** A URN begins with the stack and the project. */
export function inOneStack(a: string, b: string): boolean {
  return a.split("::", 2).join() === b.split("::", 2).join();
}

function claimsIn(object: KubeObject | undefined): Claim[] {
  return Object.entries(object?.metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(PREFIX))
    .map(([key, owner]) => ({ id: key.slice(PREFIX.length), owner }));
}

function erasing(claims: readonly Pick<Claim, "id">[]): Record<string, null> {
  return Object.fromEntries(claims.map(({ id }) => [PREFIX + id, null]));
}
