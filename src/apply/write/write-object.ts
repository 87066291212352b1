import { ApiError } from "../../client/api-error.js";
import { hasCode } from "../../core/error.js";
import type { KubeObject } from "../../core/object.js";
import { fieldAt, matchFields, parseFieldPattern } from "../../manifest/field-path.js";
import { withField } from "../../manifest/with-field.js";
import { reasonToKeep } from "../delete/guards.js";
import { judgeClaim } from "../ownership.js";
import type { Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { desiredState } from "./desired.js";
import { isImmutableRefusal } from "./refusal.js";
import { Requests } from "./requests.js";
import { update } from "./update.js";

/** A target with the object as the server now has it, or would. */
export interface Outcome {
  readonly target: Target;
  readonly object: KubeObject;
  readonly replaced: boolean;
}

interface WriteMode {
  readonly dryRun: boolean;
  /** Fails with `CONFLICT` if an object that was read as absent has appeared since. */
  readonly onlyIfAbsent?: boolean;
}

/** No live object has this version, and the server ignores the version of a new one. */
const NO_LIVE_VERSION = "1";

/** Brings one object to its manifest. A plan takes the same decisions, as a dry run. */
export async function writeObject(
  run: Run,
  target: Target,
  { dryRun, onlyIfAbsent = false }: WriteMode,
): Promise<Outcome> {
  const requests = new Requests(run, target, dryRun);
  const desired = desiredState(target, run.settings);
  const { live } = target;
  if (!live) {
    const body = onlyIfAbsent
      ? withField(desired, ["metadata", "resourceVersion"], NO_LIVE_VERSION)
      : desired;
    return { target, object: await requests.apply(body), replaced: false };
  }
  try {
    return { target, object: await update(requests, live, desired), replaced: false };
  } catch (error) {
    if (!isImmutableRefusal(error)) throw error;
    if (!mayReplace(run, target, live)) throw error.amend({ code: "IMMUTABLE_FIELD" });
    return { target, object: await replace(requests, live), replaced: true };
  }
}

/** A replacement deletes, so whatever prune would keep is not replaced either. */
function mayReplace({ settings }: Run, { owner }: Target, live: KubeObject): boolean {
  const claim = judgeClaim(live, owner, settings);
  const owned = "borrowed" in claim && !claim.borrowed;
  return settings.replace && owned && reasonToKeep(live, settings) === undefined;
}

async function replace(requests: Requests, live: KubeObject): Promise<KubeObject> {
  const { run, target } = requests;
  const desired = desiredState({ ...target, live: undefined }, run.settings);
  // The name is checked last, so "already exists" means that validation and admission passed.
  await requests.tryCreate(desired).catch((error: unknown) => {
    if (!hasCode(error, "ALREADY_EXISTS") && !collidesOnlyWith(live, desired, error)) throw error;
  });
  if (requests.dryRun) return desired;
  const { uid } = live.metadata;
  await run.fence((signal) => run.cluster.delete(target.ref, { uid, signal }));
  try {
    await run.waiter.gone(target.ref, { uid, signal: run.signal });
    return await requests.apply(desired);
  } catch (error) {
    run.record({ action: "delete", ref: target.ref });
    throw error;
  }
}

/** A Service's fixed address or node port is taken for as long as the old Service has it. */
function collidesOnlyWith(live: KubeObject, desired: KubeObject, error: unknown): boolean {
  if (!(error instanceof ApiError) || error.causes.length === 0) return false;
  const held = matchFields(live, parseFieldPattern("spec.ports[*].nodePort")).map((path) =>
    fieldAt(live, path),
  );
  return error.causes.every(({ field = "", message }) => {
    if (!message.includes("already allocated")) return false;
    const clusterIp = ["spec", "clusterIP"];
    if (field.startsWith("spec.clusterIP"))
      return fieldAt(live, clusterIp) === fieldAt(desired, clusterIp);
    return matchFields(desired, parseFieldPattern(field)).every((path) =>
      held.includes(fieldAt(desired, path)),
    );
  });
}
