import { giveWay } from "../core/internal.js";
import { AliasBudget, type DecryptedValues } from "../manifest/internal.js";
import { BUILT_IN_SCHEMA, type MergeSchema } from "../patch/internal.js";

/** What all the kustomizations of one call share. */
export class Build {
  readonly signal: AbortSignal;
  readonly decrypted: DecryptedValues;
  readonly aliases = new AliasBudget();
  readonly warnings = new Set<string>();
  /** Files of resources with nothing in them. A set does not prune while there is one. */
  readonly emptyFiles = new Set<string>();
  /** Only the top kustomization's `buildMetadata` counts. */
  metadata: readonly string[] = [];
  readonly #onWarning: ((message: string) => void) | undefined;
  #schema: MergeSchema | undefined;

  constructor(
    signal: AbortSignal,
    decrypted: DecryptedValues,
    onWarning: ((message: string) => void) | undefined,
  ) {
    this.signal = signal;
    this.decrypted = decrypted;
    this.#onWarning = onWarning;
  }

  get schema(): MergeSchema {
    return this.#schema ?? BUILT_IN_SCHEMA;
  }

  /** The first kustomization that names a schema decides for the rest of the build. */
  offerSchema(schema: MergeSchema | undefined): void {
    this.#schema ??= schema;
  }

  readonly warn = (message: string): void => {
    const masked = this.decrypted.mask(message);
    if (this.warnings.has(masked)) return;
    this.warnings.add(masked);
    this.#onWarning?.(masked);
  };

  /** A build is mostly computation, in which no timer would fire, not even its own deadline's. */
  pause(): Promise<void> {
    return giveWay(this.signal);
  }
}
