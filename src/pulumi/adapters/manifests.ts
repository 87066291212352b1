import { Applier } from "../../apply/applier.js";
import { judgeMembers, type Removal, toMember } from "../../apply/delete/judge.js";
import { removeAll } from "../../apply/delete/remove-all.js";
import { SET_REF, type SetRef } from "../../apply/options.js";
import { prepareOffline } from "../../apply/prepare/prepare.js";
import { type Run, withRun } from "../../apply/run.js";
import { checkNamespace, settingsFrom } from "../../apply/settings.js";
import { hasCode, KubewrightError } from "../../core/error.js";
import type { KubeObject, ObjectRef } from "../../core/object.js";
import { toObjects } from "../../manifest/input.js";
import { stringifyJson } from "../../manifest/json.js";
import { readManifests } from "../../manifest/read.js";
import type { Adapter, Job } from "../provider/adapter.js";
import { driftIn } from "../provider/drift.js";
import { warn } from "../provider/session.js";
import type { ManifestsOptions } from "../resources/manifests.js";
import { type Form, isUnknown, PLAIN, WRITE_FORMS, SECRET_CONTENT } from "../wire.js";
import { chooseSet, setClaimsRef } from "./choose-set.js";

type SetJob = Job<ManifestsOptions>;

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

export const manifestsAdapter: Adapter<ManifestsOptions> = {
  kind: "Manifests",
  forms: {
    ...WRITE_FORMS,
    manifests: MANIFESTS,
    files: PLAIN,
    namespace: PLAIN,
    fieldManager: PLAIN,
    set: PLAIN,
    setNamespace: PLAIN,
    prune: PLAIN,
  },
  outputs: ["setName", "objects"],

  checks: (options, unknown) => ({
    set: () => options.set === undefined || SET_REF.set(options.set, "set"),
    setNamespace: () =>
      options.setNamespace === undefined || checkNamespace("setNamespace", options.setNamespace),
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

  locate: ([cluster], options, owner) =>
    chooseSet({ cluster, options, owner, readObjects: () => objectsOf(options) }),

  movedBy: ({ set, setNamespace }, { name, namespace }) => [
    ...((set ?? name) === name ? [] : ["set"]),
    ...((setNamespace ?? namespace) === namespace ? [] : ["setNamespace"]),
  ],

  claimsRefs: (target) => [setClaimsRef(target)],

  async exists(job) {
    if (await hasInventory(job)) return true;
    return withRun(
      job.clusters[0],
      job.options,
      async (run) => (await strays(run, job)).length > 0,
    );
  },

  async apply(job) {
    const objects = await objectsOf(job.options);
    const applying = new Applier(job.clusters[0]).apply(objects, optionsOf(job));
    const { changes } = await applying.catch((error: unknown) => {
      if (!hasCode(error, "OWNED_BY_OTHER")) throw error;
      const hint = "If you renamed this resource, list its old name in Pulumi's aliases option.";
      throw error.amend({ message: `${error.message}\n${hint}` });
    });
    const refs = changes.slice(0, objects.length).map(({ ref }) => ref);
    return { setName: job.target.name, objects: refs };
  },

  async drift(job) {
    const objects = await objectsOf(job.options);
    const drift = await driftIn(new Applier(job.clusters[0]).plan(objects, optionsOf(job)));
    return (await hasInventory(job)) ? drift : ["create the set's inventory", ...drift];
  },

  async remove(job) {
    const [cluster] = job.clusters;
    if (await hasInventory(job)) return new Applier(cluster).delete(optionsOf(job));
    return withRun(cluster, job.options, async (run) => removeAll(run, await strays(run, job)));
  },
};

async function objectsOf(
  { manifests = [], files }: Partial<ManifestsOptions>,
  onWarning?: (message: string) => void,
): Promise<KubeObject[]> {
  const inline = toObjects(manifests, onWarning);
  return files === undefined ? inline : [...(await readManifests(files, { onWarning })), ...inline];
}

function optionsOf({ options, target }: SetJob): ManifestsOptions & SetRef {
  return { ...options, set: target.name, setNamespace: target.namespace };
}

async function hasInventory(job: SetJob): Promise<boolean> {
  return (await new Applier(job.clusters[0]).getSet(optionsOf(job))) !== undefined;
}

/** The members that outlived their inventory, as when its namespace was deleted. */
async function strays(run: Run, { outputs, target }: SetJob): Promise<Removal[]> {
  const members = ((outputs.objects ?? []) as ObjectRef[]).map((ref) => toMember(ref));
  const removals = await judgeMembers(run, members, { owner: { type: "set", ...target } });
  return removals.filter(({ verdict }) => verdict.action !== "leave");
}
