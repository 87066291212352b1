import type { ApplyOptions, ConnectOptions, Manifest, SetRef } from "../../../src/index.js";
import type { CiliumInstallOptions } from "../../../src/cilium/index.js";
import type { InstallOptions, RollbackOptions, UninstallOptions } from "../../../src/helm/index.js";
import type { StackApplyOptions, StackOptions } from "../../../src/stack/index.js";

/** One call of the public API, as plain data. */
export type Call =
  | { readonly api: "apply"; readonly manifests: Manifest[]; readonly options: ApplyOptions }
  | { readonly api: "delete"; readonly options: SetRef }
  | { readonly api: "install"; readonly options: InstallOptions }
  | { readonly api: "rollback"; readonly options: RollbackOptions }
  | { readonly api: "uninstall"; readonly options: UninstallOptions }
  | { readonly api: "cilium"; readonly namespace: string; readonly options: CiliumInstallOptions }
  | {
      readonly api: "stack";
      readonly verb: "plan" | "apply" | "planDestroy" | "destroy";
      readonly stack: StackOptions;
      readonly options: StackApplyOptions;
    };

export interface Job {
  readonly call: Call;
  readonly connection: ConnectOptions;
  readonly timeoutMs: number;
  /** The child appends one {@link Note} to this file on each line, so that a kill loses none. */
  readonly notesPath: string;
}

export type Note =
  | { readonly type: "event" | "result" | "overdue" | "leftover"; readonly text: string }
  /** It has a code only if it is a `KubewrightError`. */
  | { readonly type: "error"; readonly text: string; readonly code?: string };

/** What a call may take past its end: 2 s to say what is stuck, 5 s to unlock, and some slack. */
export const GRACE_MS = 10_000;
