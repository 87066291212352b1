// Runs a command in each pod of a workload, and sorts the pods into those that answered, those
// whose program failed, and those of which nothing is known.
import type { Run } from "../../../apply/internal.js";
import { jsonOrText } from "../../../client/internal.js";
import {
  boolean,
  CALL_OPTIONS,
  type CallOptions,
  clip,
  hasCode,
  type KubeObject,
  KubewrightError,
  openScope,
  printable,
  type Table,
  timeoutOf,
} from "../../../core/internal.js";
import { fieldAt, listAt, refOf, textAt } from "../../../manifest/internal.js";
import type { Finding, UncheckedPods } from "./findings.js";

/** Options of the calls that ask Cilium's pods how they are. */
export interface AskOptions extends CallOptions {
  /** Whether to run commands in the pods. On by default. */
  readonly askAgents?: boolean;
}

export const ASK_OPTIONS: Table<AskOptions> = { ...CALL_OPTIONS, askAgents: boolean };

/** What to ask each pod. */
export interface Question<T> {
  /** What stays unknown without an answer, such as `the agents' health`. */
  readonly subject: string;
  readonly container: string;
  /** Each prints JSON. They run one after the other. */
  readonly commands: readonly (readonly string[])[];
  /** Keeps what matters of the outputs, which can be megabytes. Undefined if they make no sense. */
  readonly read: (outputs: readonly unknown[]) => T | undefined;
}

export interface Survey<T> {
  readonly answers: readonly { readonly pod: string; readonly node: string; readonly answer: T }[];
  readonly failures: readonly Finding[];
  readonly unchecked: readonly UncheckedPods[];
}

type Gap = Pick<UncheckedPods, "cause" | "reason">;
type Outcome<T> = { answer: T } | { failure: string } | { gap: Gap };

export const AGENT_CONTAINER = "cilium-agent";

const PODS_AT_ONCE = 10;
const COMMAND_TIMEOUT_MS = 10_000;
const HANGS = `gave no answer in ${COMMAND_TIMEOUT_MS / 1000} seconds`;
const LONGEST_REASON = 400;

const SKIPPED: Gap = { cause: "skipped", reason: "askAgents is off" };
const MAY_NOT_LIST: Gap = { cause: "forbidden", reason: "these credentials may not list pods" };
const MAY_NOT_EXEC: Gap = { cause: "forbidden", reason: "these credentials may not use pods/exec" };
const NO_PODS: Gap = { cause: "unavailable", reason: "there are no pods" };
const NOT_RUNNING: Gap = { cause: "unavailable", reason: "the container is not running" };
const OUT_OF_TIME: Gap = { cause: "unanswered", reason: "time ran out. Raise timeoutMs" };
const TOO_MANY_HANG: Gap = { cause: "unanswered", reason: `${PODS_AT_ONCE} other pods hang` };

/** `pods` is undefined if they may not be listed. */
export async function askPods<T>(
  run: Run,
  pods: readonly KubeObject[] | undefined,
  question: Question<T>,
  options: AskOptions,
): Promise<Survey<T>> {
  const { subject } = question;
  const live = (pods ?? []).filter(isLive);
  if (live.length === 0) {
    const unchecked = [{ subject, ...(pods ? NO_PODS : MAY_NOT_LIST), pods: [] }];
    return { answers: [], failures: [], unchecked };
  }
  const outcomes = await askAll(run, live, question, options);
  const answers: Survey<T>["answers"][number][] = [];
  const failures: Finding[] = [];
  const gaps = new Map<Gap["cause"], Gap & { subject: string; pods: string[] }>();
  for (const [object, outcome] of outcomes) {
    const pod = object.metadata.name;
    if ("answer" in outcome) {
      answers.push({ pod, node: textAt(object, "spec", "nodeName") ?? "", ...outcome });
    } else if ("failure" in outcome) {
      failures.push({ pod, isError: true, text: outcome.failure });
    } else {
      const { cause, reason } = outcome.gap;
      const shown = printable(clip(run.secrets.mask(reason), LONGEST_REASON));
      const entry = gaps.get(cause) ?? { subject, cause, reason: shown, pods: [] };
      entry.pods.push(pod);
      gaps.set(cause, entry);
    }
  }
  return { answers, failures, unchecked: [...gaps.values()] };
}

function isLive(pod: KubeObject): boolean {
  const hasEnded = ["Succeeded", "Failed"].includes(textAt(pod, "status", "phase") ?? "");
  return !hasEnded && !pod.metadata.deletionTimestamp;
}

/** In the order of `pods`. */
async function askAll<T>(
  run: Run,
  pods: readonly KubeObject[],
  question: Question<T>,
  { askAgents = true, timeoutMs }: AskOptions,
): Promise<Map<KubeObject, Outcome<T>>> {
  const outcomes = new Map(
    pods.map((pod): [KubeObject, Outcome<T>] => [pod, { gap: OUT_OF_TIME }]),
  );
  // Half of the call's time, so that slow pods still leave a status to return.
  const budget = openScope([run.signal], timeoutOf({ timeoutMs }) / 2);
  let ofTheRest = askAgents ? undefined : SKIPPED;
  let hanging = 0;
  const queue = pods.values();
  const work = async (): Promise<void> => {
    for (const pod of queue) {
      if (budget.signal.aborted) return;
      const outcome = ofTheRest
        ? { gap: ofTheRest }
        : await askOne(run, pod, question, budget.signal);
      outcomes.set(pod, outcome);
      if ("gap" in outcome && outcome.gap === MAY_NOT_EXEC) ofTheRest = MAY_NOT_EXEC;
      // Kubernetes does not end a command that we give up on, so we start few of those.
      if ("failure" in outcome && outcome.failure.endsWith(HANGS) && ++hanging === PODS_AT_ONCE) {
        ofTheRest = TOO_MANY_HANG;
      }
    }
  };
  try {
    await Promise.all(Array.from({ length: PODS_AT_ONCE }, work));
    run.signal.throwIfAborted();
    return outcomes;
  } finally {
    budget.close();
  }
}

async function askOne<T>(
  { cluster }: Run,
  pod: KubeObject,
  { container, commands, read }: Question<T>,
  signal: AbortSignal,
): Promise<Outcome<T>> {
  if (!isRunning(pod, container)) return { gap: NOT_RUNNING };
  const outputs: unknown[] = [];
  for (const command of commands) {
    const failed = (how: string): Outcome<T> => ({ failure: `${command.join(" ")} ${how}` });
    try {
      const options = { container, signal, timeoutMs: COMMAND_TIMEOUT_MS };
      const { stdout, stderr, exitCode } = await cluster.exec(refOf(pod), command, options);
      const complaint = stderr.trim();
      if (exitCode !== 0)
        return failed(`exited with code ${exitCode}: ${complaint || "no reason"}`);
      if (complaint) return failed(`complained: ${complaint}`);
      const output = jsonOrText(stdout);
      if (typeof output !== "object") return failed("printed no JSON, or was cut short");
      outputs.push(output);
    } catch (error) {
      if (!(error instanceof KubewrightError)) throw error;
      if (signal.aborted) return { gap: OUT_OF_TIME };
      if (error.code === "TIMEOUT") return failed(HANGS);
      if (error.code === "LIMIT_EXCEEDED") return failed("printed more than can be read");
      return error.code === "EXEC_FAILED" ? { failure: error.message } : { gap: gapFor(error) };
    }
  }
  const answer = read(outputs);
  return answer === undefined ? { failure: "its answer has an unknown form" } : { answer };
}

function isRunning(pod: KubeObject, container: string): boolean {
  return listAt(pod, "status", "containerStatuses").some(
    (status) => textAt(status, "name") === container && fieldAt(status, ["state", "running"]),
  );
}

function gapFor(error: KubewrightError): Gap {
  if (error.code === "FORBIDDEN") return MAY_NOT_EXEC;
  const mayPass = hasCode(error, "UNREACHABLE", "SERVER_ERROR", "NOT_FOUND");
  return { cause: mayPass ? "unanswered" : "unavailable", reason: error.message };
}
