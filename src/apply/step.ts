import type { CallResult } from "../core/internal.js";
import type { Outline } from "./outline.js";
import type { Plan } from "./plan.js";
import type { Run } from "./run.js";

/** One thing that a cluster holds and that can be taken away again: a set, a release or Cilium. */
export interface Step<
  Applied extends CallResult = CallResult,
  Planned extends Plan = Plan,
  Destroyed extends CallResult = CallResult,
> {
  /** What it would write. The plan and the apply of the same call reuse what this has read. */
  outline(run: Run): Promise<Outline>;
  plan(run: Run): Promise<Planned>;
  apply(run: Run): Promise<Applied>;
  planDestroy(run: Run): Promise<Plan>;
  destroy(run: Run): Promise<Destroyed>;
}
