import { Readable } from "node:stream";
import { isUint8Array } from "node:util/types";
import { ApiError, jsonOrText } from "../client/internal.js";
import {
  CALL_HINTS,
  CALL_OPTIONS,
  type CallOptions,
  didYouMean,
  isRecord,
  type KubeObject,
  KubewrightError,
  nonEmptyString,
  type ObjectRef,
  onAbort,
  openScope,
  optionError,
  parseOptions,
  type Parser,
  printable,
  streamFailed,
  type Table,
  watchStreams,
  wrongType,
} from "../core/internal.js";
import { formatRef, listAt, refOf, textAt } from "../manifest/internal.js";
import { type PodAccess, podRequest } from "./access.js";
import { Channels } from "./channels.js";
import { chooseContainer, chooseLivePod, parsePodSource } from "./choose.js";
import { Output, writable } from "./output.js";

/** Options of `exec`. */
export interface ExecOptions extends CallOptions {
  /** The default is the one that kubectl would choose. */
  readonly container?: string;
  /** What the program reads, such as a file's stream. It needs Kubernetes 1.30. */
  readonly stdin?: string | Uint8Array | AsyncIterable<string | Uint8Array>;
  /** Gets the bytes in place of the result's `stdout`, which is then empty. It is not ended. */
  readonly stdout?: NodeJS.WritableStream;
  /** The same for `stderr`. */
  readonly stderr?: NodeJS.WritableStream;
}

/** How a program in a container ended. */
export interface ExecResult {
  /** As UTF-8 text. */
  readonly stdout: string;
  /** As UTF-8 text. */
  readonly stderr: string;
  /** For a program that a signal ended, 128 plus the signal's number. */
  readonly exitCode: number;
}

type Input = NonNullable<ExecOptions["stdin"]>;

const input: Parser<Input> = (value, name) => {
  if (value instanceof Readable && !value.readable) {
    throw optionError(
      "The stream that was given as stdin has been read or closed, so the program would get no input. Open a new one.",
    );
  }
  const isStream = isRecord(value) && Symbol.asyncIterator in value;
  if (typeof value === "string" || isUint8Array(value) || isStream) return value as Input;
  throw wrongType(name, value, "text, bytes or a readable stream");
};

const EXEC_OPTIONS: Table<ExecOptions> = {
  ...CALL_OPTIONS,
  container: nonEmptyString,
  stdin: input,
  stdout: writable,
  stderr: writable,
};

const hints = {
  ...CALL_HINTS,
  input: didYouMean("stdin"),
  shell: 'Name the shell in the command: ["sh", "-c", script].',
  env: 'Start the command with env: ["env", "NAME=value", program].',
};

const [STDIN, STDOUT, STDERR, STATUS, CLOSE] = [0, 1, 2, 3, 255];
const FIRST_MINOR_WITH_STDIN = 30;
/** The node's answers for a container that has ended, perhaps on the command's own request. */
const CONTAINER_GONE = /not found|does not exist|CONTAINER_EXITED|not (?:created or )?running/;

export async function exec(
  access: PodAccess,
  given: ObjectRef,
  command: readonly string[],
  options: ExecOptions,
): Promise<ExecResult> {
  const ref = parsePodSource(given);
  checkCommand(command);
  const parsed = parseOptions("Cluster.exec", options, EXEC_OPTIONS, { hints });
  const { stdin, stdout, stderr } = parsed;
  return access.client.calls.run(parsed, async (call) => {
    const scope = openScope([call]);
    const { signal } = scope;
    watchStreams(scope, { stdin, stdout, stderr });
    try {
      const [{ pod }] = await Promise.all([
        chooseLivePod(access, ref, signal),
        stdin === undefined ? undefined : requireClosableStdin(access, signal),
      ]);
      const container = chooseContainer(pod, parsed.container);
      const query = new URLSearchParams({ container, stdout: "true", stderr: "true" });
      if (stdin !== undefined) query.set("stdin", "true");
      for (const argument of command) query.append("command", argument);
      // The API server passes v4 on to the node untouched, so its status is the runtime's own word.
      const protocol = stdin === undefined ? "v4.channel.k8s.io" : "v5.channel.k8s.io";
      const channels = await Channels.open(
        access,
        podRequest(access, pod, "exec", query),
        protocol,
        signal,
      );
      if (stdin !== undefined) {
        feed(channels, stdin, signal).catch((error: unknown) =>
          scope.close(streamFailed("stdin", error)),
        );
      }
      const result = await collect(channels, pod, parsed, signal);
      if (stdin !== undefined && result.exitCode === 0)
        await confirmNode(access, pod, container, signal);
      return result;
    } finally {
      scope.close();
    }
  });
}

/** No message quotes an argument, which may be a password. */
function checkCommand(command: unknown): void {
  const isArgument = (item: unknown): boolean => typeof item === "string" && !item.includes("\0");
  if (Array.isArray(command) && command[0] && command.every(isArgument)) return;
  throw optionError(
    'exec takes a program and its arguments as a list of strings, such as ["ls", "-l"]. For a shell, pass ["sh", "-c", script].',
  );
}

async function requireClosableStdin({ reader }: PodAccess, signal: AbortSignal): Promise<void> {
  const { minor, gitVersion } = await reader.version({ signal });
  if (Number.parseInt(minor) >= FIRST_MINOR_WITH_STDIN) return;
  throw optionError(
    `stdin needs Kubernetes 1.${FIRST_MINOR_WITH_STDIN}, and this is ${printable(gitVersion)}, where the program would never see its end. Pass the input as an argument, or in a mounted file.`,
  );
}

async function feed(channels: Channels, stdin: Input, signal: AbortSignal): Promise<void> {
  let pieces = typeof stdin === "string" || isUint8Array(stdin) ? [stdin] : stdin;
  if (stdin instanceof Readable) {
    // A socket may be stdout too, so it must outlive the end of its input.
    pieces = stdin.iterator({ destroyOnReturn: false });
    // A read that is left waiting would keep the process alive.
    onAbort(signal, () => stdin.readableEnded || stdin.destroy());
  }
  for await (const piece of pieces) {
    if (!(await channels.send(STDIN, isUint8Array(piece) ? piece : Buffer.from(piece)))) return;
  }
  await channels.send(CLOSE, Buffer.of(STDIN));
}

async function collect(
  channels: Channels,
  pod: KubeObject,
  options: ExecOptions,
  signal: AbortSignal,
): Promise<ExecResult> {
  const stdout = new Output("stdout", options.stdout);
  const stderr = new Output("stderr", options.stderr);
  for await (const { channel, bytes } of channels.frames()) {
    if (channel === STDOUT) await stdout.write(bytes, signal);
    else if (channel === STDERR) await stderr.write(bytes, signal);
    else if (channel === STATUS) {
      const exitCode = exitCodeOf(jsonOrText(bytes.toString()), pod);
      return { stdout: stdout.text, stderr: stderr.text, exitCode };
    }
  }
  throw channels.cut();
}

/**
 * The API server translates v5 for the node, and reports success if it loses the node meanwhile.
 * This asks with no command and in no known protocol, which a live node refuses.
 */
async function confirmNode(
  access: PodAccess,
  pod: KubeObject,
  container: string,
  signal: AbortSignal,
): Promise<void> {
  const request = podRequest(
    access,
    pod,
    "exec",
    new URLSearchParams({ container, stdout: "true" }),
  );
  try {
    await Channels.open(access, request, "none", signal);
  } catch (cause) {
    if (signal.aborted) throw cause;
    if (
      cause instanceof ApiError &&
      (cause.status < 500 || CONTAINER_GONE.test(cause.serverMessage))
    )
      return;
    const ref = refOf(pod);
    throw new KubewrightError(
      "UNREACHABLE",
      `Lost the node of ${formatRef(ref)}, so the command may not have finished. Check what it did before you run it again.`,
      { ref, cause },
    );
  }
}

function exitCodeOf(status: unknown, pod: KubeObject): number {
  if (textAt(status, "status") === "Success") return 0;
  const cause = listAt(status, "details", "causes").find(
    (each) => textAt(each, "reason") === "ExitCode",
  );
  const code = Number(textAt(cause, "message"));
  // Empty text reads as 0, and a failure must not pass for a success.
  if (Number.isInteger(code) && code !== 0) return code;
  const ref = refOf(pod);
  const reason = printable(textAt(status, "message") ?? "no explanation");
  throw new KubewrightError(
    "EXEC_FAILED",
    `Could not run the command in ${formatRef(ref)}: ${reason}. Check that the container is running, and that its image has the program.`,
    { ref },
  );
}
