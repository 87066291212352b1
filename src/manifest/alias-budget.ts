import { KubewrightError } from "../core/internal.js";
import { MAX_ALIAS_MIB, MIB } from "./limits.js";

/**
 * Counts what YAML aliases add. Texts whose values are held together must share one, or many small
 * documents could each expand to the limit.
 */
export class AliasBudget {
  /** In bytes, as `docs/manifests.md` counts them. */
  spent = 0;

  get isOverdrawn(): boolean {
    return this.spent > MAX_ALIAS_MIB * MIB;
  }
}

export function tooManyAliases(): KubewrightError {
  return new KubewrightError(
    "LIMIT_EXCEEDED",
    `The YAML aliases of all the documents together expand to more than ${MAX_ALIAS_MIB} MiB, ` +
      "which is the limit. Use fewer aliases, or split the input over several calls.",
  );
}
