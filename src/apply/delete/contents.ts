import type { ApiResource } from "../../client/internal.js";
import {
  hasCode,
  ignoring,
  type KubeObject,
  type ObjectRef,
  printable,
} from "../../core/internal.js";
import { isBuiltInGroup } from "../../discovery/internal.js";
import {
  formatRef,
  groupKind,
  groupOf,
  identityOf,
  refOf,
  textAt,
} from "../../manifest/internal.js";
import { Lineage, listMetadata, reasonToKeep } from "../keep.js";
import { CRD, NAMESPACE } from "../order.js";
import { allOrFail } from "../parallel.js";
import type { Contents } from "../plan.js";
import { definedKind } from "../prepare/kinds.js";
import type { Run } from "../run.js";
import type { Removal } from "./judge.js";

const EVENT_KINDS = ["Event", "Event.events.k8s.io"];
/** These record what other objects did, and are of no use without them. */
const TRANSIENT_KINDS = [...EVENT_KINDS, "Lease.coordination.k8s.io"];
const TOKEN_ACCOUNT = "kubernetes.io/service-account.name";
/** Marks a ConfigMap or Endpoints that an older controller uses as a Lease. */
const LEADER = "control-plane.alpha.kubernetes.io/leader";
const MAX_NAMED = 5;

/** What would go with a Namespace or a CRD, beside what is `going` anyway. */
export async function contentsOf(
  run: Run,
  { ref, live }: Removal,
  going: readonly KubeObject[],
): Promise<Contents | undefined> {
  const kind = groupKind(ref);
  if (kind !== NAMESPACE && kind !== CRD) return undefined;
  const { objects, unlisted } =
    kind === CRD
      ? await listInstances(run, live)
      : await listNamespace(run, ref.name, EVENT_KINDS, new Lineage(run, going));
  run.recorder?.observe(objects);
  const named = new Set(going.map(({ metadata }) => metadata.uid));
  const refs = objects
    .filter((object) => !named.has(object.metadata.uid) && !goesEarlier(run, object))
    .map(refOf);
  return {
    objects: refs.sort((a, b) => (identityOf(a) < identityOf(b) ? -1 : 1)),
    unlisted: unlisted.toSorted(),
  };
}

/** Why a Namespace has to stay: it holds an object that is not `going`, itself or with its owner. */
export async function reasonToKeepNamespace(
  run: Run,
  { ref, isLeftover }: Removal,
  going: readonly KubeObject[],
): Promise<string | undefined> {
  const lineage = new Lineage(run, going);
  const goingKinds = going.filter((object) => groupKind(object) === CRD).map(definedKind);
  const ignored = [...TRANSIENT_KINDS, ...goingKinds];
  const { objects, unlisted } = await listNamespace(run, ref.name, ignored, lineage);
  lineage.note(objects);
  const roots = (await Promise.all(objects.map((object) => lineage.rootsOf(object)))).flat();
  const holders = new Set<string>();
  for (const root of new Set(roots)) {
    if (goesEarlier(run, root)) continue;
    const isExpendable =
      reasonToKeep(root, run.settings) === undefined &&
      ((await isMadeByCluster(root, lineage)) || (await isLeftover?.(root)));
    if (!isExpendable) holders.add(formatRef(refOf(root)));
  }
  const reasons = [
    ...(holders.size > 0 ? [`deleting it would also delete ${nameSome([...holders])}`] : []),
    ...(unlisted.length > 0 ? [`it may hold what cannot be listed: ${nameSome(unlisted)}`] : []),
  ];
  return reasons.length > 0 ? reasons.join("; ") : undefined;
}

function goesEarlier({ settings }: Run, object: KubeObject): boolean {
  return settings.peers?.goesEarlier?.(object) ?? false;
}

/** Objects that Kubernetes creates by itself, without an owner reference. */
async function isMadeByCluster(object: KubeObject, lineage: Lineage): Promise<boolean> {
  const { name, namespace, annotations = {}, managedFields = [] } = object.metadata;
  const kind = groupKind(object);
  const account = annotations[TOKEN_ACCOUNT];
  if (TRANSIENT_KINDS.includes(kind)) return true;
  if (kind === "ServiceAccount") return name === "default";
  if (kind === "ConfigMap") return name === "kube-root-ca.crt" || LEADER in annotations;
  if (kind === "Endpoints") {
    const isControllers = managedFields.every((e) => e.manager === "kube-controller-manager");
    return isControllers || LEADER in annotations;
  }
  if (kind !== "Secret" || !account) return false;
  if (account === "default") return name.startsWith("default-token-");
  return lineage.goes({ apiVersion: "v1", kind: "ServiceAccount", name: account, namespace });
}

interface Listing {
  /** Their metadata alone. */
  readonly objects: readonly KubeObject[];
  /** The kinds and API versions that gave no answer. */
  readonly unlisted: readonly string[];
}

async function listInstances(run: Run, crd: KubeObject): Promise<Listing> {
  const group = textAt(crd, "spec", "group") ?? "";
  const kind = textAt(crd, "spec", "names", "kind") ?? "";
  const resource = await run.cluster.discovery
    .resolveAnyVersion({ group, kind }, { signal: run.signal })
    .catch(ignoring("GROUP_UNAVAILABLE"));
  // A CRD that serves no version may still have objects in storage.
  const objects = resource ? await listKind(run, resource, undefined) : undefined;
  return { objects: objects ?? [], unlisted: objects ? [] : [printable(definedKind(crd))] };
}

async function listNamespace(
  run: Run,
  namespace: string,
  ignoredKinds: readonly string[],
  lineage: Lineage,
): Promise<Listing> {
  const { cluster, signal } = run;
  const { resources, unavailable } = await cluster.discovery.resources({ fresh: true, signal });
  const deletable = resources.filter((one) => one.namespaced && one.verbs.includes("delete"));
  // Reversed, since a Map keeps the last entry and the preferred version comes first.
  const kinds = new Map(deletable.toReversed().map((one) => [groupKind(one), one]));
  for (const kind of ignoredKinds) kinds.delete(kind);
  const unlisted: string[] = [];
  const noteUnlisted = async (apiVersion: string, what: string): Promise<void> => {
    // Discovery goes on listing an API for a moment after its APIService has been deleted.
    const isGone =
      !isBuiltInGroup(groupOf(apiVersion)) && (await lineage.goes(apiServiceOf(apiVersion)));
    if (!isGone) unlisted.push(printable(what));
  };
  const list = async (resource: ApiResource): Promise<KubeObject[]> => {
    const objects = await listKind(run, resource, namespace);
    if (!objects) await noteUnlisted(resource.apiVersion, groupKind(resource));
    return objects ?? [];
  };
  const objects = (await allOrFail([...kinds.values()].map(list))).flat();
  await allOrFail(unavailable.map((apiVersion) => noteUnlisted(apiVersion, apiVersion)));
  return { objects, unlisted };
}

/** Undefined if the kind cannot be listed and a retry would not help. */
async function listKind(
  run: Run,
  resource: ApiResource,
  namespace: string | undefined,
): Promise<KubeObject[] | undefined> {
  if (!resource.verbs.includes("list")) return undefined;
  // The server warns of each deprecated kind, which says nothing about the user's objects.
  const cluster = run.cluster.forCaller((event) => {
    if (event.type !== "warning") run.cluster.emit(event);
  });
  try {
    return await listMetadata({ ...run, cluster }, resource, namespace);
  } catch (error) {
    if (hasCode(error, "UNKNOWN_KIND")) return [];
    // A custom kind fails for as long as its conversion webhook is down.
    if (hasCode(error, "FORBIDDEN", "GROUP_UNAVAILABLE", "WEBHOOK_UNAVAILABLE")) return undefined;
    throw error;
  }
}

function apiServiceOf(apiVersion: string): ObjectRef {
  const name = apiVersion.split("/").reverse().join(".");
  return { apiVersion: "apiregistration.k8s.io/v1", kind: "APIService", name };
}

function nameSome(names: readonly string[]): string {
  const named = names.toSorted().slice(0, MAX_NAMED).join(", ");
  return names.length > MAX_NAMED ? `${named} and ${names.length - MAX_NAMED} more` : named;
}
