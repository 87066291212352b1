import { createHash, randomUUID } from "node:crypto";
import { CustomResource, type CustomResourceOptions, type Output } from "@pulumi/pulumi";
import {
  APPLY_OPTIONS,
  type ApplyOptions,
  DELETE_OPTIONS,
  findSet,
  formatOwner,
  judgeMembers,
  type Member,
  memberIdentity,
  OwnedSet,
  type Owner,
  ownerOf,
  prepareOffline,
  readSet,
  type Removal,
  removeAll,
  type Run,
  type SetRef,
  setStep,
  settingsFrom,
  toMember,
  withStep,
  WRITE_HINTS,
} from "../../apply/internal.js";
import { type ManifestSource, manifestSources, readManifests } from "../../client/internal.js";
import {
  asGiven,
  didYouMean,
  hasCode,
  ignoring,
  type KubeObject,
  KubewrightError,
  nonEmptyString,
  type ObjectRef,
  without,
} from "../../core/internal.js";
import {
  identityOf,
  type ManifestInput,
  refOf,
  stringifyJson,
  toObjects,
} from "../../manifest/internal.js";
import {
  RESOURCE_DECRYPT_OPTIONS,
  type ResourceDecryptOptions,
  withDecrypt,
} from "../inputs/decrypt.js";
import {
  type Inputs,
  optionsFor,
  parseFor,
  RESOURCE_OPTIONS,
  type ResourceWriteOptions,
} from "../inputs/options.js";
import {
  type OutputFields,
  OUTPUTS_OPTION,
  type OutputValues,
  outputValues,
} from "../inputs/outputs.js";
import { registration } from "../inputs/register.js";
import { type Form, isUnknown, SECRET_CONTENT, WRITE_FORMS } from "../inputs/wire.js";
import {
  type Adapter,
  type Claim,
  contextNamespace,
  type Job,
  type NamespacedName,
} from "../provider/adapter.js";
import { Claims, inOneStack } from "../provider/claims.js";
import { warn } from "../provider/session.js";
import { mayHoldLogin } from "./release.js";

/** What {@link Manifests} takes, as plain data. */
export interface ManifestsOptions
  extends
    ResourceWriteOptions,
    ResourceDecryptOptions,
    Omit<ApplyOptions, keyof ResourceWriteOptions | "signal"> {
  /** YAML or JSON text, objects, or an array of both. */
  readonly manifests?: ManifestInput;
  /** Files, folders and globs, from the program's folder, and https URLs. Only their digest is stored. */
  readonly files?: ManifestSource | readonly ManifestSource[];
  /** The folder of a kustomization, from the program's folder. Only its objects' digest is stored. */
  readonly kustomize?: string;
  /** The set's name. The default is made from the resource's name and its stack. */
  readonly set?: string;
}

/** The arguments of {@link Manifests}. */
export type ManifestsArgs<Fields extends OutputFields = OutputFields> = Inputs<ManifestsOptions> & {
  /** Live fields to wait for and read, by the names that they get in `outputs`. */
  readonly outputs?: Fields;
};

/** Objects that are applied, pruned and deleted together, as a set. */
export class Manifests<const Fields extends OutputFields = OutputFields> extends CustomResource {
  /** The name of the set that owns the objects. */
  declare readonly setName: Output<string>;
  /** The objects, in the order of the input. */
  declare readonly objects: Output<ObjectRef[]>;
  /** What the last refresh found to repair. */
  declare readonly drift: Output<string[]>;
  /** The live fields that the option `outputs` names. */
  declare readonly outputs: OutputValues<Fields>;

  constructor(name: string, args: ManifestsArgs<Fields>, options?: CustomResourceOptions) {
    super(...registration(manifestsAdapter, name, args, options));
    this.outputs = outputValues(this, args.outputs);
  }
}

interface SetTarget extends NamespacedName {
  /** Where objects that name no namespace go, unless the options say. */
  readonly objectNamespace?: string | undefined;
}

const SOURCES = ["manifests", "files", "kustomize"] as const;

type SetJob = Job<ManifestsOptions, SetTarget>;

/** Text stays as it was written, for the sake of line numbers. An object becomes JSON text. */
const MANIFESTS: Form = {
  ...SECRET_CONTENT,
  itemwise: true,
  encode: (value) =>
    eachItem(value, (item) => (typeof item === "string" ? item : stringifyJson(item))),
  decode: (wire) => eachItem(wire, (item) => (isUnknown(item) ? "" : item)),
};

/** Readable, unless a URL among them may hold a token. */
const FILES: Form = { isSecret: (given) => [given].flat().some(mayHoldLogin) };

function eachItem(value: unknown, change: (item: unknown) => unknown): unknown {
  return Array.isArray(value) ? value.map(change) : change(value);
}

export const manifestsAdapter: Adapter<ManifestsOptions, SetTarget, ObjectRef[]> = {
  kind: "Manifests",
  table: {
    ...RESOURCE_OPTIONS,
    ...OUTPUTS_OPTION,
    ...without(APPLY_OPTIONS, "signal"),
    manifests: asGiven(),
    ...RESOURCE_DECRYPT_OPTIONS,
    files: manifestSources,
    kustomize: nonEmptyString,
  },
  hints: { ...WRITE_HINTS, yaml: didYouMean("manifests"), objs: didYouMean("manifests") },
  forms: { ...WRITE_FORMS, manifests: MANIFESTS, files: FILES },
  outputs: ["setName", "objects"],

  checks: (options, unknown) => ({
    async [SOURCES.find((key) => options[key] !== undefined) ?? "manifests"]() {
      if (unknown.has("decryptCommand")) return;
      const objects = await objectsOf(options, warn);
      if (objects.length === 0 && !SOURCES.some((key) => unknown.has(key))) {
        throw new KubewrightError(
          "INVALID_MANIFEST",
          "There are no objects in manifests, files or kustomize. To have none, remove the resource.",
        );
      }
      const submissions = objects.map((manifest) => ({ manifest, owner: undefined }));
      prepareOffline({ settings: settingsFrom({}) }, submissions);
    },
  }),

  readFiles: async (options) =>
    (options.files ?? options.kustomize) ? objectsInFiles(options) : undefined,

  knownObjects: async (options) => (await objectsOf(options)).map((object) => refOf(object)),
  objectNamespace: ({ options, target }) => options.namespace ?? target.objectNamespace,

  locate: chooseSet,
  retarget: async (run, job) => ({ ...job.target, objectNamespace: await lastNamespace(run, job) }),
  movedBy: ({ set, setNamespace }, { name, namespace }) => [
    ...((set ?? name) === name ? [] : ["set"]),
    ...((setNamespace ?? namespace) === namespace ? [] : ["setNamespace"]),
  ],
  claimsRefs: (target) => [setClaimsRef(target)],
  async exists(run, job) {
    if (await readSet(run, setRef(job.target))) return true;
    return withStrays(run, job, (_, strays) => Promise.resolve(strays.length > 0));
  },
  // A name that was made from the resource's own is no other tool's.
  nameIfForeign: ({ options, target }) =>
    options.set === undefined ? undefined : formatOwner(setOf(target)),
  keptNamespace: (target) => ({
    subject: `The set ${target.name}`,
    namespace: target.objectNamespace,
  }),

  async step(_run, { options, target }, isAlone) {
    const { namespace = target.objectNamespace, prune = true } = options;
    const objects = await objectsOf(options);
    const own = { ...options, ...setRef(target), namespace, prune: prune && isAlone };
    const step = setStep(objects, parseFor(APPLY_OPTIONS, own));
    return {
      plan: (run) => step.plan(run),
      async apply(run) {
        const { changes } = await step.apply(run).catch(suggestAlias);
        return changes.slice(0, objects.length).map(({ ref }) => ref);
      },
    };
  },
  outputsOf: (objects, { name }) => ({ setName: name, objects }),
  otherDrift: async (run, { target }) =>
    (await readSet(run, setRef(target))) ? [] : ["create the set's inventory"],
  async destroy(run, job) {
    if (!(await readSet(run, setRef(job.target)))) return withStrays(run, job, removeAll);
    const options = { ...parseFor(DELETE_OPTIONS, job.options), ...setRef(job.target) };
    return setStep([], options).destroy(run);
  },

  shares: {
    objectsOf: ({ prune = true }, { objects }) =>
      prune ? (objects as ObjectRef[]).map((ref) => digestOf(identityOf(ref))) : undefined,
    async pruneUnclaimed(run, { options, target }, claims) {
      const { members = [] } = (await readSet(run, setRef(target))) ?? {};
      if (claimed(members, await claims.read()).length === members.length) return;
      const subject = setOf(target);
      await withStep(run, { options: optionsFor(DELETE_OPTIONS, options), subject }, (step) =>
        new OwnedSet(step, subject).prune(async (all) => claimed(all, await claims.read())),
      );
    },
  },
};

async function objectsOf(
  options: Partial<ManifestsOptions>,
  onWarning?: (message: string) => void,
): Promise<KubeObject[]> {
  const inline = toObjects(options.manifests ?? [], onWarning);
  return [...(await objectsInFiles(options, onWarning)), ...inline];
}

async function objectsInFiles(
  options: Partial<ManifestsOptions>,
  onWarning?: (message: string) => void,
): Promise<KubeObject[]> {
  const { files, kustomize, decrypt } = withDecrypt(options);
  const read = files === undefined ? [] : await readManifests(files, { decrypt, onWarning });
  if (kustomize === undefined) return read;
  const { buildKustomization } = await import("./kustomize.js");
  return [...read, ...(await buildKustomization(kustomize, { decrypt, onWarning }))];
}

function setOf({ name, namespace }: NamespacedName): Owner {
  return { type: "set", name, namespace };
}

function setRef({ name, namespace }: NamespacedName): SetRef {
  return { set: name, setNamespace: namespace };
}

function suggestAlias(error: unknown): never {
  if (!hasCode(error, "OWNED_BY_OTHER")) throw error;
  const hint = "If you renamed this resource, list its old name in Pulumi's aliases option.";
  throw error.amend({ message: `${error.message}\n${hint}` });
}

/** The members to keep. With no claim left that is all, since another resource is deleting them. */
function claimed(members: readonly Member[], claims: readonly Claim[]): Member[] {
  if (claims.length === 0 || claims.some(({ objects }) => !objects)) return [...members];
  const needed = new Set(claims.flatMap(({ objects = [] }) => objects));
  return members.filter((member) => needed.has(digestOf(memberIdentity(member))));
}

/** Short, so that several lists of the largest set fit one ConfigMap. A collision keeps an object. */
function digestOf(identity: string): string {
  return createHash("sha256").update(identity).digest("base64url").slice(0, 8);
}

/** Where the last apply put the objects that name no namespace, unless the options name one. */
async function lastNamespace(run: Run, job: SetJob): Promise<string | undefined> {
  const { options, target, outputs } = job;
  if (options.namespace !== undefined) return undefined;
  const recorded = target.objectNamespace ?? (outputs.namespace as string | undefined);
  if (recorded !== undefined) return recorded;
  // Version 0.1 did not record it, but the set's members show it.
  const current = await contextNamespace(run);
  const { members = [] } = (await readSet(run, setRef(target))) ?? {};
  // The apply or plan that follows reports input that cannot be read.
  const objects = await objectsOf(options).catch((): KubeObject[] => []);
  const placed = new Set(objects.map((object) => identityOf(refOf(object))));
  const found = members
    .filter((member) => !placed.has(memberIdentity(member)))
    .filter((member) => placed.has(memberIdentity({ ...member, namespace: undefined })))
    .flatMap(({ namespace }) => namespace ?? []);
  return found.includes(current) ? current : (found[0] ?? current);
}

/** Works on the members that outlived their inventory, as when its namespace was deleted. */
function withStrays<R>(
  run: Run,
  { options, target, outputs }: SetJob,
  task: (run: Run, strays: Removal[]) => Promise<R>,
): Promise<R> {
  const members = ((outputs.objects ?? []) as ObjectRef[]).map((ref) => toMember(ref));
  return withStep(run, { options: optionsFor(DELETE_OPTIONS, options) }, async (step) => {
    const removals = await judgeMembers(step, members, { owner: setOf(target) });
    const strays = removals.filter(({ verdict }) => verdict.action !== "leave");
    return task(step, strays);
  });
}

function setClaimsRef({ name, namespace }: NamespacedName): ObjectRef {
  return { apiVersion: "v1", kind: "ConfigMap", name: `kubewright-pulumi-${name}`, namespace };
}

/** The set for a new resource: the one that it names, the one of its old name, or a new one. */
async function chooseSet(
  run: Run,
  { options }: Job<ManifestsOptions>,
  owner: string,
): Promise<SetTarget> {
  const { set = setNameFor(owner), namespace, setNamespace } = options;
  const objects = await objectsOf(options);
  const isNamed = options.set !== undefined;
  const renamed = isNamed ? undefined : await findRenamedSet(run, objects, options, owner);
  const found = renamed ?? (await findSet(run, { set, namespace, setNamespace }, objects));
  // A resource that was renamed with an alias keeps the set of its first name.
  const mayBeTaken = !isNamed && !renamed && (await claimsOn(run, found)).length > 0;
  const isTaken = mayBeTaken && (await readSet(run, setRef(found)));
  const name = isTaken ? `${found.name}-${randomUUID().slice(0, 4)}` : found.name;
  const objectNamespace = namespace === undefined ? await contextNamespace(run) : undefined;
  return { name, namespace: found.namespace, objectNamespace };
}

/** Gives the same name each time, so that a create that was killed can carry on. */
function setNameFor(owner: string): string {
  const name = owner.split("::").slice(3).join("-").toLowerCase().slice(0, 40);
  const hash = createHash("sha256").update(owner).digest("hex").slice(0, 10);
  return [...(name.match(/[a-z0-9]+/g) ?? []), hash].join("-");
}

/** A set of the same stack with exactly these members, which is what a rename leaves. */
async function findRenamedSet(
  run: Run,
  objects: readonly KubeObject[],
  options: ManifestsOptions,
  owner: string,
): Promise<NamespacedName | undefined> {
  if (!objects[0]) return undefined;
  const first = { namespace: options.namespace, ...refOf(objects[0]) };
  // The input may bring the kind, or what serves it.
  const unserved = ignoring("UNKNOWN_KIND", "GROUP_UNAVAILABLE", "WEBHOOK_UNAVAILABLE");
  const live = await run.cluster.get(first, { signal: run.signal }).catch(unserved);
  const set = live && ownerOf(live, settingsFrom(options).fieldManager);
  if (set?.type !== "set") return undefined;
  if ((options.setNamespace ?? set.namespace) !== set.namespace) return undefined;
  if (!(await claimsOn(run, set)).some((claim) => inOneStack(claim.owner, owner))) return undefined;
  if ((await readSet(run, setRef(set)))?.members.length !== objects.length) return undefined;
  const own = parseFor(APPLY_OPTIONS, { ...options, ...setRef(set), prune: true });
  const { changes } = await setStep(objects, { ...own, compare: "local" }).plan(run);
  return changes.length === objects.length ? set : undefined;
}

function claimsOn({ cluster, signal }: Run, set: NamespacedName): Promise<Claim[]> {
  return new Claims(cluster, setClaimsRef(set), { signal }).read();
}
