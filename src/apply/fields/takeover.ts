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
  ownEntries,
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

/** A live object that we are about to write, and whether we own, borrow or adopt it. */
export interface Takeover {
  readonly live: KubeObject;
  readonly claim: OwnershipTerms;
  readonly settings: Settings;
}

/** The manifest that client-side kubectl applied, if this write takes the object from kubectl. */
export function kubectlManifest({ live, claim, settings }: Takeover): KubeObject | undefined {
  if (live.metadata.annotations?.[LAST_APPLIED] === undefined) return undefined;
  // Once the object is ours, kubectl is just another manager, as when a hook runs it.
  const isFirstWrite =
    !isBorrowing(claim) &&
    !ownerOf(live, settings.fieldManager) &&
    ownEntries(live, settings.fieldManager).length === 0;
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

/** Whether the entry is the object's controller's, which may copy its parent's annotations. */
function isController(live: KubeObject, entry: ManagedFieldsEntry): boolean {
  const index = live.metadata.ownerReferences?.findIndex((owner) => owner.controller) ?? -1;
  const path = ["metadata", "ownerReferences", index];
  return index >= 0 && holdOn(fieldsOf([entry]), live, path) !== "none";
}

/** What we take over from an entry: all of it, or what kubectl's or the owner's manifest states. */
type Inheritance = "whole" | "kubectl" | "owner";

export type LastManifests = Record<Exclude<Inheritance, "whole">, () => readonly KubeObject[]>;

/** The managers that applied the object before us. Controllers are never among them. */
function predecessorsOf(takeover: Takeover): Map<ManagedFieldsEntry, Inheritance> {
  const { live, claim, settings } = takeover;
  const isFromKubectl = kubectlManifest(takeover) !== undefined;
  const wrote = (entry: ManagedFieldsEntry, annotation: string): boolean =>
    live.metadata.annotations?.[annotation] !== undefined &&
    holdOn(fieldsOf([entry]), live, annotationPath(annotation)) === "direct" &&
    !isController(live, entry);
  const inheritanceOf = (entry: ManagedFieldsEntry): Inheritance | undefined => {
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
      const inheritance = inheritanceOf(entry);
      return inheritance ? [[entry, inheritance] as const] : [];
    }),
  );
}

/** The managers whose value gives way to the manifest's with no conflict. */
export function yieldingManagers(takeover: Takeover): ManagedFieldsEntry[] {
  const predecessors = predecessorsOf(takeover);
  const names = isBorrowing(takeover.claim) ? [LENDER_MANAGER] : [LENDER_MANAGER, KUBECTL];
  return entriesOf(takeover.live).filter(
    (entry) => predecessors.has(entry) || names.includes(entry.manager ?? ""),
  );
}

/**
 * Moves the fields of our predecessors' last manifest to our own entry, since a field that they
 * still hold could not be dropped. They keep whatever else they wrote.
 */
export function afterTakeover(takeover: Takeover, lastManifests: LastManifests): KubeObject {
  const { live, settings } = takeover;
  const predecessors = predecessorsOf(takeover);
  if (predecessors.size === 0) return live;
  let ours = writtenFields(live, ownEntries(live, settings.fieldManager));
  const others = otherEntries(live, settings.fieldManager).flatMap((entry) => {
    const inheritance = predecessors.get(entry);
    if (!inheritance) return entry;
    const fields = writtenFields(live, [entry]);
    const known = inheritance === "whole" ? [] : lastManifests[inheritance]();
    // All that the helm program holds came from a manifest.
    if (inheritance === "whole" || (known.length === 0 && entry.manager === "helm")) {
      ours = union(ours, fields);
      return [];
    }
    let fieldsV1: FieldSet | undefined = fields;
    for (const manifest of known.length > 0 ? known : [{}]) {
      const sent = withMarksOf(live, manifest, inheritance);
      ours = union(ours, statedPart(fields, sent, live) ?? {});
      fieldsV1 &&= unstatedPart(fieldsV1, sent, live);
    }
    return fieldsV1 ? { ...entry, fieldsV1 } : [];
  });
  return withHoldings(live, settings.fieldManager, ours, others);
}

/** The last manifest as its tool sent it, with the annotations that the tool adds. */
function withMarksOf(live: KubeObject, last: unknown, inheritance: Inheritance): unknown {
  const paths = inheritance === "kubectl" ? [annotationPath(LAST_APPLIED)] : markPathsOf(live);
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
function unstatedPart(
  set: FieldSet,
  manifest: unknown,
  live: unknown,
  name = "",
): FieldSet | undefined {
  return setOf(
    Object.entries(set).map(([key, child = {}]) => {
      const [stated, value] = [childAt(manifest, key), childAt(live, key)];
      if (value === undefined) return [key, undefined];
      const isEntry = !key.startsWith("f:") || (isTextMap(name) && isLeaf(child));
      if (isEntry && (stated ?? undefined) === undefined && !isBlank(value)) return [key, child];
      if (!isLeaf(child)) return [key, unstatedPart(child, stated, value, key.slice(2))];
      const isFilled = stated === undefined ? isEntry : isBlank(stated) && !isBlank(value);
      return [key, isFilled && stated !== null ? child : undefined];
    }),
  );
}

/**
 * When a set borrows an object, moves what our manager applied earlier to an entry of its own. The
 * set's first apply would otherwise remove every field that it does not state.
 */
export function afterLending({ live, claim, settings }: Takeover, sent: KubeObject): KubeObject {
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

/** Whether `afterLending` has moved fields, which a dry run would wrongly show as removed. */
export function hasLent(live: KubeObject, handedOver: KubeObject): boolean {
  const before = entriesOf(live);
  return entriesOf(handedOver).some((e) => e.manager === LENDER_MANAGER && !before.includes(e));
}
