import type { KubeObject } from "../../core/internal.js";
import { secretValues } from "../../manifest/internal.js";
import { markedValues } from "../fields/mask.js";
import { HANDOVER_MANAGER } from "../fields/takeover.js";
import type { Target } from "../prepare/target.js";
import type { Run } from "../run.js";

/** The writes that can be made to one target. In a dry run the server stores none of them. */
export class Requests {
  readonly #secrets: readonly string[];

  constructor(
    readonly run: Run,
    readonly target: Target,
    readonly dryRun: boolean,
  ) {
    const patterns = run.settings.sensitiveFields(target.ref);
    this.#secrets = [target.manifest, target.live].flatMap((form) =>
      form ? [...secretValues(form), ...markedValues(form, patterns)] : [],
    );
  }

  apply(desired: KubeObject, force: boolean = this.run.settings.force): Promise<KubeObject> {
    return this.#send(desired, {
      type: "apply",
      fieldManager: this.run.settings.fieldManager,
      force,
    });
  }

  /** For what an apply cannot express. */
  patch(type: "merge" | "json", patch: unknown): Promise<KubeObject> {
    return this.#send(patch, { type, fieldManager: HANDOVER_MANAGER });
  }

  /** Always a dry run. */
  tryCreate(desired: KubeObject): Promise<KubeObject> {
    const { cluster, settings, signal } = this.run;
    const { fieldManager } = settings;
    return cluster.create(desired, { dryRun: true, fieldManager, secrets: this.#secrets, signal });
  }

  #send(
    body: unknown,
    options: { type: "apply" | "merge" | "json"; fieldManager: string; force?: boolean },
  ): Promise<KubeObject> {
    const { run, target, dryRun } = this;
    return run.fence((signal) =>
      run.cluster.patch(target.ref, body, { ...options, dryRun, secrets: this.#secrets, signal }),
    );
  }
}
