import { type Change, KubewrightError } from "../../core/internal.js";

/** Makes a failure of `step` say what had been changed before it. */
export async function afterChanges<T>(changes: readonly Change[], step: Promise<T>): Promise<T> {
  try {
    return await step;
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    throw error.amend({ changes: [...changes, ...error.changes] });
  }
}
