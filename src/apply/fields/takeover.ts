import { isRecord, type KubeObject, type ManagedFieldsEntry } from "../../core/internal.js";
import { fieldAt, LAST_APPLIED, lastAppliedOf, withField } from "../../manifest/internal.js";
import {
  annotationPath,
  type OwnershipTerms,
  isBorrowing,
  markPathsOf,
  OWNER_ANNOTATIONS,
  ownerOf,
} from "../ownership.js";
import type { Settings } from "../settings.js";
import {
  childAt,
  difference,
  entriesHolding,
  entriesOf,
  type FieldSet,
  fieldsOf,
  holdingsOf,
  holdOn,
  holdsStringData,
  isApplyBy,
  isLeaf,
  otherEntries,
  setOf,
  union,
  withHoldings,
  writtenFields,
} from "./managed-fields.js";
import { isBlank, isTextMap } from "./shape.js";

/** Makes the few patches that an apply cannot express. The next apply takes its fields over. */
export const HANDOVER_MANAGER = "kubewright-handover";
/** Holds what was applied under our own manager's name before a set borrowed the object. */
const LENDER_MANAGER = "kubewright-lender";

export function writesAsHelm({ fieldManager }: Settings): boolean {
  return fieldManager === "helm";
}

const KUBECTL = "kubectl-client-side-apply";
/** Client-side kubectl takes over from these only the fields that it changes. */
const KUBECTL_MANAGERS = new Set([KUBECTL, "kubectl-create", "before-first-apply"]);

/** An object, and the terms on which we are about to write it. */
export interface Succession {
  readonly live: KubeObject;
  readonly claim: OwnershipTerms;
  readonly settings: Settings;
}

/** The manifest that client-side kubectl applied, if this write takes the object from kubectl. */
export function kubectlManifest({ live, claim, settings }: Succession): KubeObject | undefined {
  if (live.metadata.annotations?.[LAST_APPLIED] === undefined) return undefined;
  // Once the object is ours, whoever uses kubectl on it is one more writer, such as a hook.
  const isFirstWrite =
    !isBorrowing(claim) &&
    !ownerOf(live, settings.fieldManager) &&
    !entriesOf(live).some((entry) => isApplyBy(entry, settings.fieldManager));
  if (!isFirstWrite && !isAdopting(claim)) return undefined;
  const applied = lastAppliedOf(live);
  const isOfThisObject =
    isRecord(applied) &&
    applied.kind === live.kind &&
    fieldAt(applied, ["metadata", "name"]) === live.metadata.name;
  const writers = entriesHolding(live, annotationPath(LAST_APPLIED));
  const isCopy = writers.some((entry) => isController(live, entry));
  return isOfThisObject && !isCopy ? (applied as KubeObject) : undefined;
}

function isAdopting(claim: OwnershipTerms): boolean {
  return "handover" in claim && claim.handover === "adopted";
}

/** An operator that copies annotations to its children writes the marks of owners too. */
function isController(live: KubeObject, entry: ManagedFieldsEntry): boolean {
  const index = live.metadata.ownerReferences?.findIndex((owner) => owner.controller) ?? -1;
  const path = ["metadata", "ownerReferences", index];
  return index >= 0 && holdOn(fieldsOf([entry]), live, path) !== "none";
}

/** Which manifest says what a predecessor's entry leaves to us. `"whole"`: the entry is one. */
type Legacy = "whole" | "kubectl" | "owner";

export type LastManifests = Record<Exclude<Legacy, "whole">, () => readonly KubeObject[]>;

/** The managers that applied the object before us. Controllers are never among them. */
function predecessorsOf(succession: Succession): Map<ManagedFieldsEntry, Legacy> {
  const { live, claim, settings } = succession;
  const isFromKubectl = kubectlManifest(succession) !== undefined;
  const wrote = (entry: ManagedFieldsEntry, annotation: string): boolean =>
    live.metadata.annotations?.[annotation] !== undefined &&
    holdOn(fieldsOf([entry]), live, annotationPath(annotation)) === "direct" &&
    !isController(live, entry);
  const legacyOf = (entry: ManagedFieldsEntry): Legacy | undefined => {
    const { manager = "", operation, subresource } = entry;
    if (subresource) return undefined;
    if (isApplyBy(entry, settings.fieldManager)) {
      return holdsStringData(live, entry) ? "whole" : undefined;
    }
    if (settings.takeOverFrom.includes(manager) || manager === HANDOVER_MANAGER) return "whole";
    if (manager === LENDER_MANAGER) return isAdopting(claim) ? "whole" : undefined;
    const isForOwner = OWNER_ANNOTATIONS.some((annotation) => wrote(entry, annotation));
    if (operation === "Apply") return isForOwner ? "whole" : undefined;
    if (isBorrowing(claim)) return undefined;
    if (isForOwner || manager === "helm") return "owner";
    const isKubectl = KUBECTL_MANAGERS.has(manager) || wrote(entry, LAST_APPLIED);
    return isFromKubectl && isKubectl ? "kubectl" : undefined;
  };
  return new Map(
    entriesOf(live).flatMap((entry) => {
      const legacy = legacyOf(entry);
      return legacy ? [[entry, legacy] as const] : [];
    }),
  );
}

/** The managers whose value gives way to the manifest's with no conflict. */
export function yieldingManagers(succession: Succession): ManagedFieldsEntry[] {
  const predecessors = predecessorsOf(succession);
  const names = isBorrowing(succession.claim) ? [LENDER_MANAGER] : [LENDER_MANAGER, KUBECTL];
  return entriesOf(succession.live).filter(
    (entry) => predecessors.has(entry) || names.includes(entry.manager ?? ""),
  );
}

/**
 * The object with the fields of our predecessors' last manifest in our own entry. While they hold a
 * field, dropping it does nothing. What else they wrote under the same name stays.
 */
export function afterTakeover(succession: Succession, lastManifests: LastManifests): KubeObject {
  const { live, settings } = succession;
  const predecessors = predecessorsOf(succession);
  if (predecessors.size === 0) return live;
  const own = entriesOf(live).filter((entry) => isApplyBy(entry, settings.fieldManager));
  let ours = writtenFields(live, own);
  const others = otherEntries(live, settings.fieldManager).flatMap((entry) => {
    const legacy = predecessors.get(entry);
    if (!legacy) return entry;
    const fields = writtenFields(live, [entry]);
    const known = legacy === "whole" ? [] : lastManifests[legacy]();
    // The helm program writes nothing but manifests.
    if (legacy === "whole" || (known.length === 0 && entry.manager === "helm")) {
      ours = union(ours, fields);
      return [];
    }
    let fieldsV1: FieldSet | undefined = fields;
    for (const manifest of known.length > 0 ? known : [{}]) {
      const sent = withMarksOf(live, manifest, legacy);
      ours = union(ours, statedPart(fields, sent, live) ?? {});
      fieldsV1 &&= ownWork(fieldsV1, sent, live);
    }
    return fieldsV1 ? { ...entry, fieldsV1 } : [];
  });
  return withHoldings(live, settings.fieldManager, ours, others);
}

/** The last manifest as its tool sent it, with the annotations that the tool adds. */
function withMarksOf(live: KubeObject, last: unknown, legacy: Legacy): unknown {
  const paths = legacy === "kubectl" ? [annotationPath(LAST_APPLIED)] : markPathsOf(live);
  return paths.reduce((marked, path) => withField(marked, path, fieldAt(live, path)), last);
}

/** The part of `set` that the manifest states. */
function statedPart(set: FieldSet, manifest: unknown, live: unknown): FieldSet | undefined {
  if (manifest === undefined) return undefined;
  if (isLeaf(set)) return isBlank(manifest) && !isBlank(live) ? undefined : set;
  return setOf(
    Object.entries(set).map(([key, child = {}]) => [
      key,
      key === "." ? child : statedPart(child, childAt(manifest, key), childAt(live, key)),
    ]),
  );
}

/**
 * What a client-side manager wrote beside its manifest. It also holds the server's defaults, which
 * would conflict with a later manifest. So it keeps only what cannot be a default, and the rest
 * stays in the object with no holder, as defaults do after a server-side apply.
 */
function ownWork(set: FieldSet, manifest: unknown, live: unknown, name = ""): FieldSet | undefined {
  return setOf(
    Object.entries(set).map(([key, child = {}]) => {
      const [stated, value] = [childAt(manifest, key), childAt(live, key)];
      if (value === undefined) return [key, undefined];
      const isEntry = !key.startsWith("f:") || (isTextMap(name) && isLeaf(child));
      if (isEntry && (stated ?? undefined) === undefined && !isBlank(value)) return [key, child];
      if (!isLeaf(child)) return [key, ownWork(child, stated, value, key.slice(2))];
      const isFilled = stated === undefined ? isEntry : isBlank(stated) && !isBlank(value);
      return [key, isFilled && stated !== null ? child : undefined];
    }),
  );
}

/**
 * The object with what our manager applied before a set borrowed it in an entry of its own. The
 * set's first apply would otherwise remove all that it does not state.
 */
export function afterLending({ live, claim, settings }: Succession, sent: KubeObject): KubeObject {
  if (!("handover" in claim) || claim.handover !== "borrowed") return live;
  const { ours } = holdingsOf(live, settings.fieldManager);
  const stated = statedPart(ours, sent, live) ?? {};
  const lent = difference(ours, stated);
  if (!lent) return live;
  const others = otherEntries(live, settings.fieldManager);
  const earlier = others.filter(({ manager }) => manager === LENDER_MANAGER);
  const lender: ManagedFieldsEntry = {
    manager: LENDER_MANAGER,
    operation: "Update",
    apiVersion: live.apiVersion,
    fieldsType: "FieldsV1",
    fieldsV1: union(fieldsOf(earlier), lent),
  };
  const rest = others.filter((entry) => !earlier.includes(entry));
  return withHoldings(live, settings.fieldManager, stated, [lender, ...rest]);
}

/** Whether the handover sets fields aside for a lender, which a dry run would show as removed. */
export function hasLent(live: KubeObject, handedOver: KubeObject): boolean {
  const before = entriesOf(live);
  return entriesOf(handedOver).some((e) => e.manager === LENDER_MANAGER && !before.includes(e));
}
