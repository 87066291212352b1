import { createHash, randomUUID } from "node:crypto";
import {
  Applier,
  APPLY_OPTIONS,
  findSet,
  ownerOf,
  settingsFrom,
  withRun,
} from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import { hasCode, type KubeObject, type ObjectRef } from "../../core/internal.js";
import { refOf } from "../../manifest/internal.js";
import { optionsFor } from "../options.js";
import type { Target } from "../provider/adapter.js";
import { type Claim, Claims, inOneStack } from "../provider/claims.js";
import type { ManifestsOptions } from "../resources/manifests.js";

interface Choice {
  readonly cluster: Cluster;
  readonly options: ManifestsOptions;
  readonly owner: string;
  readonly readObjects: () => Promise<KubeObject[]>;
}

export function setClaimsRef({ name, namespace }: Target): ObjectRef {
  return { apiVersion: "v1", kind: "ConfigMap", name: `kubewright-pulumi-${name}`, namespace };
}

/** The set for a new resource: the one that it names, the one of its old name, or a new one. */
export async function chooseSet(choice: Choice): Promise<Target> {
  const { set } = choice.options;
  if (set !== undefined) return placeSet(set, choice);
  const twin = await findTwin(choice);
  if (twin) return twin;
  // The same name each time lets a create that was killed carry on where it stopped.
  const own = await placeSet(setNameFor(choice.owner), choice);
  // A resource that moved on under an alias keeps the set of its first name.
  const isTaken =
    (await claimsOn(own, choice)).length > 0 && (await memberCount(own, choice)) !== undefined;
  return isTaken ? { ...own, name: `${own.name}-${randomUUID().slice(0, 4)}` } : own;
}

async function placeSet(set: string, { cluster, options, readObjects }: Choice): Promise<Target> {
  const { namespace, setNamespace, timeoutMs } = options;
  const isStated = (setNamespace ?? namespace) !== undefined;
  const objects = isStated ? undefined : await readObjects();
  const found = await withRun(cluster, { timeoutMs }, (run) =>
    findSet(run, { set, namespace, setNamespace }, objects),
  );
  return { name: found.name, namespace: found.namespace };
}

function setNameFor(owner: string): string {
  const name = owner.split("::").slice(3).join("-").toLowerCase().slice(0, 40);
  const hash = createHash("sha256").update(owner).digest("hex").slice(0, 10);
  return [...(name.match(/[a-z0-9]+/g) ?? []), hash].join("-");
}

/** A set of the same stack with exactly these members, which is what a rename leaves. */
async function findTwin(choice: Choice): Promise<Target | undefined> {
  const { cluster, options, owner } = choice;
  const objects = await choice.readObjects();
  const holder = objects[0] && (await holderOf(objects[0], choice));
  if (!holder || (options.setNamespace ?? holder.namespace) !== holder.namespace) return undefined;
  if (!(await claimsOn(holder, choice)).some((claim) => inOneStack(claim.owner, owner))) {
    return undefined;
  }
  if ((await memberCount(holder, choice)) !== objects.length) return undefined;
  const { changes } = await new Applier(cluster).plan(objects, {
    ...optionsFor(APPLY_OPTIONS, options),
    set: holder.name,
    setNamespace: holder.namespace,
    prune: true,
    compare: "local",
  });
  return changes.length === objects.length ? holder : undefined;
}

async function holderOf(
  object: KubeObject,
  { cluster, options }: Choice,
): Promise<Target | undefined> {
  const { timeoutMs, namespace } = options;
  const live = await cluster
    .get({ namespace, ...refOf(object) }, { timeoutMs })
    .catch((error: unknown) => {
      // The input may bring the kind, or what serves it.
      if (hasCode(error, "UNKNOWN_KIND", "GROUP_UNAVAILABLE", "WEBHOOK_UNAVAILABLE")) return;
      throw error;
    });
  const holder = live && ownerOf(live, settingsFrom(options).fieldManager);
  return holder?.type === "set" ? { name: holder.name, namespace: holder.namespace } : undefined;
}

function claimsOn(set: Target, { cluster, options: { timeoutMs } }: Choice): Promise<Claim[]> {
  return new Claims(cluster, setClaimsRef(set), { timeoutMs }).read();
}

async function memberCount(
  { name, namespace }: Target,
  { cluster, options: { timeoutMs } }: Choice,
): Promise<number | undefined> {
  return (await new Applier(cluster).getSet({ set: name, namespace, timeoutMs }))?.members.length;
}
