import type { KubeObject, ObjectRef } from "../../core/internal.js";
import { groupKind, identityOf } from "../../manifest/internal.js";
import type { PlannedChange } from "../plan.js";
import type { Permit } from "./compare.js";
import type { SavedPlan } from "./format.js";

/** What a saved plan permits, object by object. */
export class Permits {
  readonly #byIdentity = new Map<string, Permit>();
  /** Without the cluster or the CRD, an object's namespace was a guess. By kind and name. */
  readonly #guessed = new Map<string, string>();
  /** What has passed a check without being listed. */
  readonly #passed = new Map<string, Permit>();

  constructor(saved: SavedPlan) {
    this.read(saved);
  }

  /** Call it again when more of the plan's names are known. */
  read({ changes, unchecked, seal }: SavedPlan): void {
    this.#byIdentity.clear();
    this.#guessed.clear();
    const estimates = new Set(unchecked.map(({ ref }) => identityOf(ref)));
    for (const change of changes) {
      const identity = identityOf(change.ref);
      this.#byIdentity.set(identity, {
        changes: [...(this.#byIdentity.get(identity)?.changes ?? []), change],
        isUnchecked: estimates.has(identity),
        uid: seal.uids[identity],
      });
    }
    for (const { ref, cause } of unchecked) {
      if (cause === "no-cluster" || cause === "unknown-kind" || cause === "pending-kind") {
        this.#guessed.set(kindAndName(ref), identityOf(ref));
      }
    }
  }

  of(ref: ObjectRef): Permit | undefined {
    const listed = this.#byIdentity.get(identityOf(ref)) ?? this.#passed.get(identityOf(ref));
    return listed ?? this.#byIdentity.get(this.#guessed.get(kindAndName(ref)) ?? "");
  }

  /** Changes that have passed a step's check also pass the later ones, which know less. */
  add(changes: readonly PlannedChange[], lives: ReadonlyMap<string, KubeObject>): void {
    for (const change of changes) {
      if (this.of(change.ref)) continue;
      const identity = identityOf(change.ref);
      const uid = lives.get(identity)?.metadata.uid;
      this.#passed.set(identity, { changes: [change], isUnchecked: false, uid });
    }
  }
}

function kindAndName(ref: ObjectRef): string {
  return `${groupKind(ref)} ${ref.name}`;
}
