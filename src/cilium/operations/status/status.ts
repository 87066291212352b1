import type { Run } from "../../../apply/internal.js";
import { boolean, type Table } from "../../../core/internal.js";
import { formatRef } from "../../../manifest/internal.js";
import type { Installation } from "../../lifecycle/current.js";
import { workloadRef } from "../../workloads/components.js";
import { ASK_OPTIONS, type AskOptions, askPods } from "../agents/ask.js";
import { summarize, unanswered } from "../agents/findings.js";
import { HEALTH } from "../agents/health.js";
import { withCall } from "../operation.js";
import { pollUntilClear } from "../poll.js";
import { type Census, takeCensus } from "./census.js";
import { type Component, withFindings } from "./component.js";
import { observe, type Observed } from "./observe.js";
import type { CiliumStatus } from "./result.js";

/** Options of `Cilium.status`. */
export interface StatusOptions extends AskOptions {
  /** Waits until Cilium is installed and no component has an error or a warning. */
  readonly wait?: boolean;
  /** Lets the wait end although a component has warnings. */
  readonly ignoreWarnings?: boolean;
}

export const STATUS_OPTIONS: Table<StatusOptions> = {
  ...ASK_OPTIONS,
  wait: boolean,
  ignoreWarnings: boolean,
};

export function readStatus(given: Installation, options: StatusOptions): Promise<CiliumStatus> {
  return withCall(given, options, async ({ run, installation }) => {
    let tries = 0;
    let census: Census | undefined;
    const read = async (): Promise<CiliumStatus> => {
      const { observed, agents } = await observe(run, installation);
      // A wait leaves the agents alone while something else is in its way.
      const isEarly = options.wait && obstaclesIn(observed, options).length > 0;
      if (!observed.installed || isEarly) return { ...observed, healthy: false, unchecked: [] };
      // A census reads every pod of the cluster. The first try is mostly the last, so it takes one.
      const [status, taken] = await Promise.all([
        withAgentsHealth(run, observed, agents, options),
        tries++ === 0 ? takeCensus(run) : undefined,
      ]);
      census = taken;
      return status;
    };
    const status = options.wait
      ? await pollUntilClear(run, {
          subject: "Cilium",
          ref: workloadRef("agent", installation.namespace),
          read,
          obstacles: (latest) => [...obstaclesIn(latest, options), ...unanswered(latest.unchecked)],
        })
      : await read();
    if (!status.installed) return status;
    census ??= await takeCensus(run);
    return { ...status, ...census, warnings: [...status.warnings, ...census.warnings] };
  });
}

async function withAgentsHealth(
  run: Run,
  observed: Observed,
  agents: Component["pods"],
  options: AskOptions,
): Promise<CiliumStatus> {
  const { answers, failures, unchecked } = await askPods(run, agents, HEALTH, options);
  const remarks = answers.flatMap(({ pod, answer }) => answer.map((each) => ({ pod, ...each })));
  const found = summarize([...failures, ...remarks], run.secrets.mask);
  const agent = withFindings(observed.components.agent, found);
  const ready = observed.ready && found.errors.length === 0 && unanswered(unchecked).length === 0;
  const healthy = ready && unchecked.length === 0;
  return { ...observed, ready, healthy, components: { ...observed.components, agent }, unchecked };
}

function obstaclesIn(status: Observed, { ignoreWarnings }: StatusOptions): string[] {
  if (!status.installed) return ["it is not installed"];
  const ofComponents = Object.values(status.components).flatMap(({ ref, errors, warnings }) =>
    [...errors, ...(ignoreWarnings ? [] : warnings)].map((text) => `${formatRef(ref)}: ${text}`),
  );
  return [...status.errors, ...ofComponents];
}
