import type { KubeObject } from "../../core/internal.js";
import { groupKind } from "../../manifest/internal.js";
import type { ProtectedKind } from "../options.js";
import { formatOwner, isBorrowed, type Owner, ownerOf, sameOwner } from "../ownership.js";
import { PROTECTED_KINDS, type Settings } from "../settings.js";

const KEEP = "kubewright.dev/keep";
const HELM_POLICY = "helm.sh/resource-policy";

/** Why an object has to stay, whatever the call allows. */
export function markToKeep({ metadata: { annotations = {} } }: KubeObject): string | undefined {
  if ((annotations[KEEP] ?? "false") !== "false") return `it is annotated ${KEEP}`;
  if (annotations[HELM_POLICY]?.trim().toLowerCase() === "keep") {
    return `it is annotated ${HELM_POLICY}: keep`;
  }
  return undefined;
}

/** Why an object that may otherwise be deleted has to stay. */
export function reasonToKeep(
  live: KubeObject,
  { allowDelete }: Pick<Settings, "allowDelete">,
): string | undefined {
  const mark = markToKeep(live);
  if (mark) return mark;
  const kind = PROTECTED_KINDS.get(groupKind(live));
  if (kind && !allowDelete.includes(kind)) return `allowDelete does not list ${kind}`;
  return undefined;
}

/** `leave` touches nothing. `keep` also takes a set's marks off the object. */
export type Verdict =
  { readonly action: "delete" } | { readonly action: "keep" | "leave"; readonly reason: string };

/** There is no owner if the caller named the object in a manifest. */
export function judgeRemoval(
  live: KubeObject,
  expected: { readonly owner: Owner | undefined; readonly uid: string | undefined },
  settings: Settings,
): Verdict {
  const { owner, uid } = expected;
  const holder = ownerOf(live, settings.fieldManager);
  if (!sameOwner(holder, owner) && (owner || !settings.adopt)) {
    const reason = holder
      ? `it belongs to the ${formatOwner(holder)}`
      : "it does not carry its owner's marks";
    return { action: "leave", reason };
  }
  if (uid !== undefined && uid !== live.metadata.uid) {
    return { action: "keep", reason: "someone else has deleted and recreated it" };
  }
  // Charts expect Helm to delete their Namespaces. The contents are checked just before that.
  const allowDelete: readonly ProtectedKind[] =
    owner?.type === "release" ? [...settings.allowDelete, "Namespace"] : settings.allowDelete;
  const reason =
    owner && isBorrowed(live)
      ? "it existed before the set did"
      : reasonToKeep(live, { allowDelete });
  return reason === undefined ? { action: "delete" } : { action: "keep", reason };
}
