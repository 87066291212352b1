import type { ConnectOptions } from "../../src/index.js";
import type { Plan } from "./plan.js";

/** Only a loaded machine and a dead run's lock can use up much of this. */
const AMPLE_MS = 180_000;

/**
 * A run's timing options. A limit is short only where a fault of the plan would otherwise be slow
 * to meet it, and then it grows with the time that the seed's set-up took. So on a loaded machine
 * it is still the fault that ends the run.
 */
export function patienceFor(
  { seed, scenario, faults }: Plan,
  stagingMs: number,
): ConnectOptions & { timeoutMs: number } {
  const [first] = faults;
  // Half of the runs that meet a restart keep the client's defaults, and so may outlast it.
  if (!first || (first.kind === "restart" && seed % 2 === 0)) return { timeoutMs: AMPLE_MS };

  // Cilium has little to set up and much to render.
  const paceMs = Math.ceil(scenario === "cilium" ? 1000 + 4 * stagingMs : stagingMs);
  const silenceMs = 700 + paceMs;
  const hasSilence = faults.some(({ kind }) => kind === "silence");
  const isEndless = faults.some(({ times }) => times === Infinity);
  return {
    timeoutMs: isEndless ? 3000 + 4 * paceMs : AMPLE_MS,
    outageTimeoutMs: 1000 + (hasSilence ? 2 * silenceMs : paceMs),
    ...(hasSilence && { requestTimeoutMs: silenceMs, watchTimeoutMs: 2000 + paceMs }),
  };
}
