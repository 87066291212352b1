// The end of a container's log, made fit for an error message.
import { Writable } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import type { Cluster } from "../../cluster.js";
import {
  clip,
  type ContainerLog,
  hasCode,
  isRecord,
  type KubeObject,
  type ObjectRef,
  printable,
} from "../../core/internal.js";
import {
  fieldAt,
  formatRef,
  listAt,
  numberAt,
  plainSecretValues,
  redact,
  REDACTED,
  refOf,
  textAt,
  withPasswords,
} from "../../manifest/internal.js";
import { entriesOf } from "../fields/managed-fields.js";

/** What the call knows to be secret, beyond the pod's own Secrets. */
export interface Discretion {
  readonly mask: (text: string) => string;
  /** Whether the object has fields that no message may quote. */
  readonly isSensitive: (ref: ObjectRef) => boolean;
}

/** One run of one container. */
export interface ContainerRun extends Pick<ContainerLog, "container" | "previous" | "exitCode"> {
  readonly startedAt: number;
}

const MOST_LINES = 20;
const LONGEST_LINE = 400;
const MOST_BYTES = 256 * 1024;
/** Such as the pod's service account token, which is in no Secret. */
const JWT = /\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/g;

/** Each container's latest run that has something to tell, in the order in which they start. */
export function runsOf(pod: KubeObject): ContainerRun[] {
  const statuses = ["initContainerStatuses", "containerStatuses"].flatMap((list) =>
    listAt(pod, "status", list),
  );
  return statuses.flatMap((status) => {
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
  const ready = ["initContainerStatuses", "containerStatuses"]
    .flatMap((list) => listAt(pod, "status", list))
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
  { startedAt, ...run }: ContainerRun,
  { signal, mask, isSensitive }: Discretion & { readonly signal: AbortSignal },
): Promise<ContainerLog> {
  const withhold = (withheld: string): ContainerLog => ({ ...run, lines: [], withheld });
  const sources = sourcesOf(pod);
  const sensitive = [refOf(pod), ...sources.map(({ ref }) => ref)]
    .filter(({ kind }) => kind !== "Secret")
    .find(isSensitive);
  if (sensitive) return withhold(`it may show the sensitive fields of ${formatRef(sensitive)}`);
  const [tail, secrets] = await Promise.all([
    readTail(cluster, pod, run, signal).catch((error: unknown) => ({ error })),
    Promise.all(
      sources
        .filter(({ ref }) => ref.kind === "Secret")
        .map((source) => readSecret(cluster, source, startedAt, signal)),
    ),
  ]);
  if (typeof tail !== "string") {
    return withhold(
      hasCode(tail.error, "FORBIDDEN") ? "this user may not read it" : "it could not be read",
    );
  }
  const obstacle = secrets.find((secret) => typeof secret === "string");
  if (obstacle !== undefined) return withhold(`it may show the values of ${obstacle}`);
  return { ...run, lines: cleanLines(tail, secrets.flat(), mask) };
}

/** Masks before and after the control codes go, since they may lie in a secret or break one up. */
export function cleanLines(
  log: string,
  secrets: readonly string[],
  mask: Discretion["mask"],
): string[] {
  const forms = secrets.flatMap(formsInLogs);
  const hide = (text: string): string => mask(redact(text, forms)).replace(JWT, REDACTED);
  const plain = stripVTControlCharacters(hide(log)).replace(/(?![\t\n\r])\p{Cc}/gu, "");
  return hide(plain)
    .split(/[\r\n]+/)
    .map((line) => clip(printable(line.replaceAll("\t", "  ").trimEnd()), LONGEST_LINE))
    .filter((line) => line !== "")
    .slice(-MOST_LINES);
}

/** A Secret is often a whole file, of which a program prints one line or one setting. */
function formsInLogs(secret: string): string[] {
  const lines = secret.includes("\n") ? secret.split("\n").map((line) => line.trim()) : [];
  const settings = [...secret.matchAll(/[\w"'][=:][ \t]*["']?([^\s"',;&]{8,})/g)].map(
    ([, value = ""]) => value,
  );
  const values = [
    secret,
    ...lines.filter((line) => /[\p{L}\p{N}]/u.test(line)),
    ...settings,
  ].flatMap(withPasswords);
  const encoded = values.flatMap((value) => [
    Buffer.from(value).toString("base64"),
    encodeURIComponent(value),
  ]);
  return [...values, ...encoded];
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
      tailLines: MOST_LINES,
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

/** A Secret or a ConfigMap that a pod's containers can read. */
interface Source {
  readonly ref: ObjectRef;
  readonly isOptional: boolean;
}

const KIND_BY_KEY: Readonly<Record<string, string>> = {
  secretKeyRef: "Secret",
  secretRef: "Secret",
  secret: "Secret",
  configMapKeyRef: "ConfigMap",
  configMapRef: "ConfigMap",
  configMap: "ConfigMap",
};

/** Those of every container, since one may pass a secret to another through a volume. */
function sourcesOf(pod: KubeObject): Source[] {
  const containers = [
    ...listAt(pod, "spec", "initContainers"),
    ...listAt(pod, "spec", "containers"),
  ];
  const holders = [
    ...containers.flatMap((each) =>
      listAt(each, "env").map((entry) => fieldAt(entry, ["valueFrom"])),
    ),
    ...containers.flatMap((each) => listAt(each, "envFrom")),
    ...listAt(pod, "spec", "volumes").flatMap((volume) => [
      volume,
      ...listAt(volume, "projected", "sources"),
    ]),
  ];
  const sources = new Map<string, Source>();
  for (const [key, kind] of Object.entries(KIND_BY_KEY)) {
    for (const reference of holders.map((holder) => fieldAt(holder, [key])).filter(isRecord)) {
      const name = String(reference.secretName ?? reference.name);
      const isOptional =
        reference.optional === true && sources.get(`${kind} ${name}`)?.isOptional !== false;
      const ref = { apiVersion: "v1", kind, name, namespace: pod.metadata.namespace };
      sources.set(`${kind} ${name}`, { ref, isOptional });
    }
  }
  return [...sources.values()];
}

/** The values that the container saw or, as a string, why they cannot be known. */
async function readSecret(
  cluster: Cluster,
  { ref, isOptional }: Source,
  startedAt: number,
  signal: AbortSignal,
): Promise<string[] | string> {
  try {
    const secret = await cluster.get(ref, { signal });
    if (!secret) return isOptional ? [] : `${formatRef(ref)}, which has been deleted`;
    const writes = entriesOf(secret)
      .filter(
        (entry) =>
          fieldAt(entry, ["fieldsV1", "f:data"]) ?? fieldAt(entry, ["fieldsV1", "f:stringData"]),
      )
      .map((entry) => Date.parse(textAt(entry, "time") ?? ""));
    if (writes.some((time) => time > startedAt))
      return `${formatRef(ref)} from before its last change`;
    return plainSecretValues(secret);
  } catch {
    return `${formatRef(ref)}, which could not be read`;
  }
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
