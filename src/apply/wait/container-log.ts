// The end of a container's log, made fit for an error message.
import { Writable } from "node:stream";
import type { Cluster } from "../../cluster.js";
import {
  clip,
  type ContainerLog,
  hasCode,
  type KubeObject,
  type ObjectRef,
  printable,
} from "../../core/internal.js";
import { fieldAt, numberAt, refOf, textAt } from "../../manifest/internal.js";
import type { Masking } from "./pod-secrets.js";
import { containerStatuses } from "./pods.js";

/** One run of one container. */
export interface ContainerRun extends Pick<ContainerLog, "container" | "previous" | "exitCode"> {
  readonly startedAt: number;
}

const MOST_LINES = 20;
/** The kubelet counts each 16 KiB of a long line as one, so the first may start inside a secret. */
const LINES_READ = 2 * MOST_LINES;
const LONGEST_LINE = 400;
const MOST_BYTES = 256 * 1024;

/** Each container's latest run that has something to tell, in the order in which they start. */
export function runsOf(pod: KubeObject): ContainerRun[] {
  return containerStatuses(pod).flatMap((status) => {
    const ended = fieldAt(status, ["state", "terminated"]);
    const before = fieldAt(status, ["lastState", "terminated"]);
    const run = ended ?? before ?? fieldAt(status, ["state", "running"]);
    if (!run) return [];
    const exitCode = numberAt(run, "exitCode");
    return {
      container: textAt(status, "name") ?? "",
      previous: run === before,
      ...(exitCode !== undefined && { exitCode }),
      startedAt: Date.parse(textAt(run, "startedAt") ?? ""),
    };
  });
}

/** The run that best explains a pod that is stuck: one that failed, or else one that is not ready. */
export function suspectRun(pod: KubeObject): ContainerRun | undefined {
  const ready = containerStatuses(pod)
    .filter((status) => fieldAt(status, ["ready"]) === true)
    .map((status) => textAt(status, "name"));
  const runs = runsOf(pod);
  const unready = runs.filter(({ container }) => !ready.includes(container));
  const hasFailed = ({ exitCode }: ContainerRun): boolean => Boolean(exitCode);
  const isRunning = ({ exitCode }: ContainerRun): boolean => exitCode === undefined;
  return unready.find(hasFailed) ?? unready[0] ?? runs.find(hasFailed) ?? runs.findLast(isRunning);
}

/** Never fails: a log that cannot be read, or cannot be masked, is withheld with the reason. */
export async function readContainerLog(
  cluster: Cluster,
  pod: KubeObject,
  { container, previous, exitCode }: ContainerRun,
  masking: Promise<Masking>,
  signal: AbortSignal,
): Promise<ContainerLog> {
  const run = { container, previous, ...(exitCode !== undefined && { exitCode }) };
  const withhold = (withheld: string): ContainerLog => ({ ...run, lines: [], withheld });
  const [tail, { hide, obstacle }] = await Promise.all([
    readTail(cluster, pod, run, signal).catch((error: unknown) => ({ error })),
    masking,
  ]);
  if (typeof tail !== "string") {
    return withhold(
      hasCode(tail.error, "FORBIDDEN") ? "this user may not read it" : "it could not be read",
    );
  }
  if (!hide) return withhold(obstacle);
  const lines = hide(tail)
    .split(/[\r\n]+/)
    .map((line) => clip(printable(line.replaceAll("\t", "  ").trimEnd()), LONGEST_LINE))
    .filter((line) => line !== "");
  return { ...run, lines: lines.slice(-MOST_LINES) };
}

async function readTail(
  cluster: Cluster,
  pod: KubeObject,
  { container, previous }: Pick<ContainerRun, "container" | "previous">,
  signal: AbortSignal,
): Promise<string> {
  let tail = Buffer.alloc(0);
  const output = new Writable({
    write(bytes: Buffer, _, done) {
      tail = Buffer.concat([tail, bytes]).subarray(-MOST_BYTES);
      done();
    },
  });
  const read = (isPrevious: boolean): Promise<string> =>
    cluster.logs(refOf(pod), {
      container,
      previous: isPrevious,
      tailLines: LINES_READ,
      output,
      signal,
    });
  await read(previous).catch((error: unknown) => {
    // In a quick crash loop, the node removes a run before the status shows the next.
    if (!hasCode(error, "POD_UNAVAILABLE")) throw error;
    return read(!previous);
  });
  // A line that was cut may start inside a secret, which could then not be recognised.
  return tail.length < MOST_BYTES ? tail.toString() : tail.toString().replace(/^[^\n]*/, "…");
}

/** The lines of a message that show a log, or say how to get it. */
export function formatLog({ name, namespace = "" }: ObjectRef, log: ContainerLog): string[] {
  const { container, previous, lines, withheld } = log;
  const subject = `The log of ${container}${previous ? ", from its previous run," : ""}`;
  if (withheld !== undefined) {
    const command = `kubectl logs -n ${namespace} ${name} -c ${container}${previous ? " --previous" : ""}`;
    return [`${subject} is left out: ${withheld}. Read it with cluster.logs, or: ${command}`];
  }
  if (lines.length === 0) return [`${subject} is empty.`];
  return [`${subject} ends:`, ...lines.map((line) => `| ${line}`)];
}
