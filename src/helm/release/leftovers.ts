import {
  type LeftoverTest,
  type Owner,
  ownerOf,
  type Run,
  sameOwner,
} from "../../apply/internal.js";
import type { KubeObject } from "../../core/internal.js";
import { fieldAt, groupKind } from "../../manifest/internal.js";
import { readObjects } from "../render/documents.js";
import { readRevisions } from "./history.js";
import { isHookObject } from "./hook-runner.js";

/** Knows a release's records, and the hooks that it has left behind. */
export function leftoversOf({ cluster, settings, signal }: Run, owner: Owner): LeftoverTest {
  const keyOf = (object: KubeObject): string => {
    const { name, namespace = owner.namespace } = object.metadata;
    const prefix = fieldAt(object, ["metadata", "generateName"]);
    return JSON.stringify([groupKind(object), namespace, prefix ?? name]);
  };
  const readHooks = async (): Promise<Set<string>> => {
    const revisions = await readRevisions(cluster, owner, signal);
    const hooks = revisions.flatMap(({ record }) => record.hooks ?? []);
    const objects = hooks.flatMap((hook) => readObjects(hook.path, hook.manifest, () => undefined));
    return new Set(objects.map(keyOf));
  };
  let recordedHooks: Promise<Set<string>> | undefined;
  return async (object) => {
    const { name, namespace, labels = {} } = object.metadata;
    if (groupKind(object) === "Secret" && labels.owner === "helm") {
      return labels.name === owner.name && namespace === owner.namespace;
    }
    // Pulumi notes there which of its resources stand for the release.
    if (groupKind(object) === "Secret" && name === `kubewright-pulumi-${owner.name}`) {
      return namespace === owner.namespace;
    }
    if (!isHookObject(object)) return false;
    const holder = ownerOf(object, settings.fieldManager);
    if (holder) return sameOwner(holder, owner);
    // The label is all that is left of a hook whose revision has been trimmed.
    if (labels["app.kubernetes.io/instance"] === owner.name) return true;
    return (await (recordedHooks ??= readHooks())).has(keyOf(object));
  };
}
