import { hasCode, type KubeObject, KubewrightError } from "../../core/internal.js";
import { formatRef, groupOf, identityOf } from "../../manifest/internal.js";
import { type Member, memberIdentity } from "../delete/judge.js";
import type { SetRef } from "../options.js";
import { formatOwner, type Owner, ownerInContext } from "../ownership.js";
import type { Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { decodeInventory, inventoryRef } from "./inventory.js";

/** The set that a call means. `input` is what the call applies, if it applies anything. */
export async function findSet(
  run: Run,
  { set: name, namespace, setNamespace = namespace }: SetRef,
  input?: readonly KubeObject[],
): Promise<Owner> {
  const setIn = (place: string): Owner => ({ type: "set", name, namespace: place });
  if (setNamespace !== undefined) return setIn(setNamespace);
  const read = (place: string): Promise<KubeObject | undefined> =>
    run.cluster.get(inventoryRef(setIn(place)), { signal: run.signal });
  return ownerInContext(run, setIn("default"), {
    option: "setNamespace",
    // Ignores FORBIDDEN, since the later read of the inventory reports it with a remedy.
    existsIn: (place) => read(place).then(Boolean, unlessForbidden),
    async isLeftInDefault(context) {
      const record = await read("default");
      return !!record && mayComeFromContext(decodeInventory(record).members, context, input);
    },
  });
}

/**
 * An inventory that does not follow the context may hold the same input as another context placed
 * it. To go on would prune that context's objects.
 */
export function refuseOtherContext(
  set: Owner,
  members: readonly Member[],
  targets: readonly Target[],
  context: string,
): void {
  if (set.namespace === context && context !== "default") return;
  const placed = targets.filter(
    ({ manifest, ref }) => ref.namespace && !manifest.metadata.namespace,
  );
  const recorded = new Set(members.map(memberIdentity));
  if (placed.some(({ ref }) => recorded.has(identityOf(ref)))) return;
  const wanted = new Set(targets.map(({ ref }) => identityOf(ref)));
  const refs = new Map(placed.map(({ ref }) => [identityOf(ref), ref]));
  for (const member of members) {
    const ref = refs.get(memberIdentity({ ...member, namespace: context }));
    if (!ref || !member.namespace || wanted.has(memberIdentity(member))) continue;
    throw new KubewrightError(
      "INVALID_OPTION",
      `The ${formatOwner(set)} has ${formatRef({ ...ref, namespace: member.namespace })}, but this ` +
        `context would put it in ${context}, and a prune would delete the one that exists. Pass ` +
        `namespace: "${member.namespace}" to leave the objects there or namespace: "${context}" to ` +
        `move them, each with setNamespace: "${set.namespace}". For a second copy, name another set.`,
      { ref },
    );
  }
}

function unlessForbidden(error: unknown): false {
  if (hasCode(error, "FORBIDDEN")) return false;
  throw error;
}

/** Whether a call from a context with this namespace may have recorded these members. */
function mayComeFromContext(
  members: readonly Member[],
  context: string,
  input: readonly KubeObject[] | undefined,
): boolean {
  const used = new Set(members.flatMap(({ namespace }) => namespace ?? []));
  if (used.size === 0 || used.has(context)) return true;
  // With no input to compare, only a set that lives wholly in `default` is plainly another's.
  if (!input) return used.size > 1 || !used.has("default");
  const unscoped = new Set(
    members.flatMap(({ group, kind, namespace, name }) =>
      namespace ? [] : [group, kind, name].join("/"),
    ),
  );
  return input.some(({ apiVersion, kind, metadata: { name, namespace } }) =>
    namespace ? used.has(namespace) : unscoped.has([groupOf(apiVersion), kind, name].join("/")),
  );
}
