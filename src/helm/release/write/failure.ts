import { isTerminating, type Member, type Owner, type Run } from "../../../apply/internal.js";
import { clip, messageOf } from "../../../core/internal.js";
import type { Draft } from "../draft/draft.js";
import type { History } from "../history/history.js";
import { membersOf } from "../history/manifest.js";
import type { Survey } from "./survey.js";
import { rollbackTargetOf } from "../history/trim.js";

/** What is needed to undo a revision that has failed. */
export interface Failure {
  readonly owner: Owner;
  readonly revision: number;
  /** Undefined if no revision has been deployed. */
  readonly rollbackTarget: number | undefined;
  /** Whether the release had no objects before, so that an uninstall undoes this run alone. */
  readonly isFirstAttempt: boolean;
  /** The objects that were not there before, which are all that undoing may delete. */
  readonly created: readonly Member[];
}

const LONGEST_REASON = 500;

export function failureOf(history: History, { ownNamespace, objects }: Survey): Failure {
  const { owner } = history;
  // An object that could not be read may have been there.
  const absent = [...ownNamespace, ...objects].filter(({ live, obstacle }) =>
    live ? isTerminating(live) : !obstacle || obstacle.code === "UNKNOWN_KIND",
  );
  return {
    owner,
    revision: history.nextNumber,
    rollbackTarget: rollbackTargetOf(history),
    isFirstAttempt: history.standing.length === 0,
    created: membersOf(
      absent.map(({ manifest }) => manifest),
      owner.namespace,
    ),
  };
}

/** On one line, for the table that `helm history` prints. Anyone who lists releases reads it. */
export function describeFailure({ secrets }: Run, { operation }: Draft, error: unknown): string {
  const reason = secrets.mask(messageOf(error)).replace(/\s+/g, " ");
  return `The ${operation} failed: ${clip(reason, LONGEST_REASON)}`;
}
