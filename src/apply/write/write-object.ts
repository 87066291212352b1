import type { KubeObject } from "../../core/object.js";
import { withField } from "../../manifest/with-field.js";
import type { Target } from "../prepare/target.js";
import type { Run } from "../run.js";
import { desiredState } from "./desired.js";
import { isImmutableRefusal } from "./refusal.js";
import { mayReplace, replace } from "./replace.js";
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
