import type { Run } from "../../apply/internal.js";
import { hasCode, type KubeObject } from "../../core/internal.js";
import { readObjects } from "../render/documents.js";
import type { Draft } from "./draft.js";
import type { History } from "./history.js";
import type { Hook } from "./hooks.js";

/** Has the call mask what the Secrets of the standing revisions hold, hooks included. */
export function learnStored({ secrets }: Run, { standing }: History): void {
  for (const revision of standing) {
    secrets.learn(revision.secrets());
    secrets.learn((revision.record.hooks ?? []).flatMap((record) => secretsOf({ record })));
  }
}

/** The same for a draft. A hook that is not due may still share its password with the rest. */
export function learnDrafted({ secrets }: Run, { objects, hooks }: Draft): void {
  secrets.learn([...objects, ...hooks.flatMap(secretsOf)]);
}

function secretsOf({ record, objects }: Hook): readonly KubeObject[] {
  if (objects) return objects;
  if (!/^(Secret|\w*List)$/.test(record.kind)) return [];
  try {
    return readObjects(record.path, record.manifest, () => undefined);
  } catch (error) {
    // A stored hook that cannot be read matters only when it is due, and is refused then.
    if (hasCode(error, "RENDER_FAILED", "INVALID_MANIFEST")) return [];
    throw error;
  }
}
