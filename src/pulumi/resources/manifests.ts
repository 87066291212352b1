import { createHash, randomUUID } from "node:crypto";
import { CustomResource, type CustomResourceOptions, type Output } from "@pulumi/pulumi";
import {
  Applier,
  APPLY_OPTIONS,
  type ApplyOptions,
  DELETE_OPTIONS,
  type DeleteOptions,
  findSet,
  formatOwner,
  type Inventory,
  judgeMembers,
  type Member,
  memberIdentity,
  OwnedSet,
  type Owner,
  ownerOf,
  prepareOffline,
  type Removal,
  removeAll,
  type Run,
  type SetRef,
  settingsFrom,
  toMember,
  withRun,
  WRITE_HINTS,
} from "../../apply/internal.js";
import type { Cluster } from "../../cluster.js";
import {
  asGiven,
  didYouMean,
  hasCode,
  type KubeObject,
  KubewrightError,
  listOf,
  nonEmptyString,
  type ObjectRef,
  without,
} from "../../core/internal.js";
import {
  identityOf,
  type ManifestInput,
  readManifests,
  refOf,
  stringifyJson,
  toObjects,
} from "../../manifest/internal.js";
import {
  type Inputs,
  optionsFor,
  RESOURCE_OPTIONS,
  type ResourceWriteOptions,
} from "../inputs/options.js";
import { registration } from "../inputs/register.js";
import { type Form, isUnknown, SECRET_CONTENT, WRITE_FORMS } from "../inputs/wire.js";
import {
  type Adapter,
  type Claim,
  driftIn,
  type Job,
  type NamespacedName,
} from "../provider/adapter.js";
import { Claims, inOneStack } from "../provider/claims.js";
import { contextNamespace, followsContext, warn } from "../provider/session.js";

/** What {@link Manifests} takes, as plain data. */
export interface ManifestsOptions
  extends ResourceWriteOptions, Omit<ApplyOptions, keyof ResourceWriteOptions | "signal"> {
  /** YAML or JSON text, objects, or an array of both. */
  readonly manifests?: ManifestInput;
  /** Files, folders and globs, from the program's folder. Only their digest is stored. */
  readonly files?: string | readonly string[];
  /** The set's name. The default is made from the resource's name and its stack. */
  readonly set?: string;
}

/** The arguments of {@link Manifests}. */
export type ManifestsArgs = Inputs<ManifestsOptions>;

/** Objects that are applied, pruned and deleted together, as a set. */
export class Manifests extends CustomResource {
  /** The name of the set that owns the objects. */
  declare readonly setName: Output<string>;
  /** The objects, in the order of the input. */
  declare readonly objects: Output<ObjectRef[]>;
  /** What the last refresh found to repair. */
  declare readonly drift: Output<string[]>;

  constructor(name: string, args: ManifestsArgs, options?: CustomResourceOptions) {
    super(...registration(manifestsAdapter, name, args, options));
  }
}

interface SetTarget extends NamespacedName {
  /** Where objects that name no namespace go, unless the options say. */
  readonly objectNamespace?: string | undefined;
}

type SetJob = Job<ManifestsOptions, SetTarget>;

/** Text stays as it was written, for the sake of line numbers. An object becomes JSON text. */
const MANIFESTS: Form = {
  ...SECRET_CONTENT,
  itemwise: true,
  encode: (value) => (Array.isArray(value) ? value.map(toText) : toText(value)),
  decode: (wire) => (Array.isArray(wire) ? wire.map(knownText) : knownText(wire)),
};

function toText(manifest: unknown): string {
  return typeof manifest === "string" ? manifest : stringifyJson(manifest);
}

function knownText(wire: unknown): unknown {
  return isUnknown(wire) ? "" : wire;
}

export const manifestsAdapter: Adapter<ManifestsOptions, SetTarget> = {
  kind: "Manifests",
  table: {
    ...RESOURCE_OPTIONS,
    ...without(APPLY_OPTIONS, "signal"),
    manifests: asGiven(),
    files: (value, name) =>
      (Array.isArray(value) ? listOf(nonEmptyString) : nonEmptyString)(value, name),
  },
  hints: { ...WRITE_HINTS, yaml: didYouMean("manifests"), objs: didYouMean("manifests") },
  forms: { ...WRITE_FORMS, manifests: MANIFESTS },
  outputs: ["setName", "objects"],

  checks: (options, unknown) => ({
    async [options.manifests === undefined && options.files ? "files" : "manifests"]() {
      const objects = await objectsOf(options, warn);
      if (objects.length === 0 && !unknown.has("manifests") && !unknown.has("files")) {
        throw new KubewrightError(
          "INVALID_MANIFEST",
          "There are no objects in manifests or files. To have none, remove the resource.",
        );
      }
      const submissions = objects.map((manifest) => ({ manifest, owner: undefined }));
      prepareOffline(settingsFrom({}), submissions);
    },
  }),

  readFiles: async ({ files }) => (files === undefined ? undefined : readManifests(files)),

  async locate([cluster], options, owner) {
    const set = await chooseSet({ cluster, options, owner, readObjects: () => objectsOf(options) });
    if (options.namespace !== undefined) return set;
    return { ...set, objectNamespace: await contextNamespace(cluster, options) };
  },

  async retarget(job) {
    const isStated = job.options.namespace !== undefined;
    return { ...job.target, objectNamespace: isStated ? undefined : await lastNamespace(job) };
  },

  movedBy: ({ set, setNamespace }, { name, namespace }) => [
    ...((set ?? name) === name ? [] : ["set"]),
    ...((setNamespace ?? namespace) === namespace ? [] : ["setNamespace"]),
  ],

  claimsRefs: (target) => [setClaimsRef(target)],

  async exists(job) {
    if (await readInventory(job)) return true;
    return withRemoval(job, async (run) => (await strays(run, job)).length > 0);
  },

  // A name that was made from the resource's own is no other tool's.
  nameIfForeign: (job) => (job.options.set === undefined ? undefined : formatOwner(setOf(job))),

  async apply(job, isAlone) {
    const [cluster] = job.clusters;
    const { name, objectNamespace: namespace } = job.target;
    if (namespace) {
      await followsContext(cluster, job.options, { subject: `The set ${name}`, namespace });
    }
    const objects = await objectsOf(job.options);
    const applying = new Applier(cluster).apply(objects, applyOptions(job, isAlone));
    const { changes } = await applying.catch((error: unknown) => {
      if (!hasCode(error, "OWNED_BY_OTHER")) throw error;
      const hint = "If you renamed this resource, list its old name in Pulumi's aliases option.";
      throw error.amend({ message: `${error.message}\n${hint}` });
    });
    const refs = changes.slice(0, objects.length).map(({ ref }) => ref);
    return { setName: name, objects: refs };
  },

  async drift(job, isAlone) {
    const applier = new Applier(job.clusters[0]);
    const drift = await driftIn(
      objectsOf(job.options).then((objects) => applier.plan(objects, applyOptions(job, isAlone))),
    );
    return (await readInventory(job)) ? drift : ["create the set's inventory", ...drift];
  },

  async remove(job) {
    if (await readInventory(job)) return new Applier(job.clusters[0]).delete(deleteOptions(job));
    return withRemoval(job, async (run) => removeAll(run, await strays(run, job)));
  },

  shares: {
    objectsOf: ({ prune = true }, { objects }) =>
      prune ? (objects as ObjectRef[]).map((ref) => digestOf(identityOf(ref))) : undefined,

    async pruneUnclaimed(job, readClaims) {
      const { members = [] } = (await readInventory(job)) ?? {};
      if (claimed(members, await readClaims()).length === members.length) return;
      await withRemoval(job, (run) =>
        new OwnedSet(run, setOf(job)).prune(async (all) => claimed(all, await readClaims())),
      );
    },
  },
};

async function objectsOf(
  { manifests = [], files }: Partial<ManifestsOptions>,
  onWarning?: (message: string) => void,
): Promise<KubeObject[]> {
  const inline = toObjects(manifests, onWarning);
  return files === undefined ? inline : [...(await readManifests(files, { onWarning })), ...inline];
}

function setOf({ target: { name, namespace } }: SetJob): Owner {
  return { type: "set", name, namespace };
}

function setRef({ target }: SetJob): SetRef {
  return { set: target.name, setNamespace: target.namespace };
}

function applyOptions(job: SetJob, isAlone: boolean): ApplyOptions {
  const { namespace = job.target.objectNamespace, prune = true } = job.options;
  const given = optionsFor(APPLY_OPTIONS, job.options);
  return { ...given, ...setRef(job), namespace, prune: prune && isAlone };
}

function deleteOptions(job: SetJob): SetRef & DeleteOptions {
  return { ...optionsFor(DELETE_OPTIONS, job.options), ...setRef(job) };
}

function withRemoval<R>(job: SetJob, task: (run: Run) => Promise<R>): Promise<R> {
  return withRun(job.clusters[0], deleteOptions(job), task);
}

function readInventory(job: SetJob): Promise<Inventory | undefined> {
  return new Applier(job.clusters[0]).getSet({ ...setRef(job), timeoutMs: job.options.timeoutMs });
}

/** With no claim left, the resource that withdrew the last is deleting the whole set. */
function claimed(members: readonly Member[], claims: readonly Claim[]): Member[] {
  if (claims.length === 0 || claims.some(({ objects }) => !objects)) return [...members];
  const needed = new Set(claims.flatMap(({ objects = [] }) => objects));
  return members.filter((member) => needed.has(digestOf(memberIdentity(member))));
}

/** Short, so that several lists of the largest set fit one ConfigMap. A collision only spares. */
function digestOf(identity: string): string {
  return createHash("sha256").update(identity).digest("base64url").slice(0, 8);
}

/** Where the last apply put the objects that name no namespace. */
async function lastNamespace(job: SetJob): Promise<string> {
  const { clusters, options, target, outputs } = job;
  const recorded = target.objectNamespace ?? (outputs.namespace as string | undefined);
  if (recorded !== undefined) return recorded;
  // Version 0.1 did not record it, but the set's members show it.
  const current = await contextNamespace(clusters[0], options);
  const { members = [] } = (await readInventory(job)) ?? {};
  // The apply or plan that follows reports input that cannot be read.
  const objects = await objectsOf(options).catch((): KubeObject[] => []);
  const placed = new Set(objects.map((object) => identityOf(refOf(object))));
  const found = members
    .filter((member) => !placed.has(memberIdentity(member)))
    .filter((member) => placed.has(memberIdentity({ ...member, namespace: undefined })))
    .flatMap(({ namespace }) => namespace ?? []);
  return found.includes(current) ? current : (found[0] ?? current);
}

/** The members that outlived their inventory, as when its namespace was deleted. */
async function strays(run: Run, job: SetJob): Promise<Removal[]> {
  const members = ((job.outputs.objects ?? []) as ObjectRef[]).map((ref) => toMember(ref));
  const removals = await judgeMembers(run, members, { owner: setOf(job) });
  return removals.filter(({ verdict }) => verdict.action !== "leave");
}

interface Choice {
  readonly cluster: Cluster;
  readonly options: ManifestsOptions;
  readonly owner: string;
  readonly readObjects: () => Promise<KubeObject[]>;
}

function setClaimsRef({ name, namespace }: NamespacedName): ObjectRef {
  return { apiVersion: "v1", kind: "ConfigMap", name: `kubewright-pulumi-${name}`, namespace };
}

/** The set for a new resource: the one that it names, the one of its old name, or a new one. */
async function chooseSet(choice: Choice): Promise<NamespacedName> {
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

async function placeSet(
  set: string,
  { cluster, options, readObjects }: Choice,
): Promise<NamespacedName> {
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
async function findTwin(choice: Choice): Promise<NamespacedName | undefined> {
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
): Promise<NamespacedName | undefined> {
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

function claimsOn(
  set: NamespacedName,
  { cluster, options: { timeoutMs } }: Choice,
): Promise<Claim[]> {
  return new Claims(cluster, setClaimsRef(set), { timeoutMs }).read();
}

async function memberCount(
  { name, namespace }: NamespacedName,
  { cluster, options: { timeoutMs } }: Choice,
): Promise<number | undefined> {
  return (await new Applier(cluster).getSet({ set: name, namespace, timeoutMs }))?.members.length;
}
