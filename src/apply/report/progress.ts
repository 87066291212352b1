import { type Cluster, clusterOf } from "../../cluster.js";
import {
  boolean,
  type CallSource,
  type Change,
  clip,
  type ClusterEvent,
  count,
  type ObjectRef,
  parseOptions,
  type Parser,
  printable,
  type Table,
  wrongType,
} from "../../core/internal.js";
import { formatRef, identityOf } from "../../manifest/internal.js";
import { type Paint, painter, type Style } from "./paint.js";

/** Options for {@link reportProgress}. */
export interface ProgressOptions {
  /** The default is `process.stderr`. */
  readonly stream?: ProgressStream;
  /** By default there is colour on a terminal, unless `NO_COLOR` is set. */
  readonly color?: boolean;
  /**
   * Whether current waits are redrawn in place, instead of logged as they change. By default they
   * are on a terminal, unless `CI` is set.
   */
  readonly live?: boolean;
}

const writable: Parser<ProgressStream> = (value, name) => {
  const isWritable = typeof (value as Partial<ProgressStream> | null)?.write === "function";
  if (!isWritable) throw wrongType(name, value, "a stream, or an object with a write method");
  return value as ProgressStream;
};

const PROGRESS_OPTIONS: Table<ProgressOptions> = {
  stream: writable,
  color: boolean,
  live: boolean,
};

/**
 * Prints what the calls on a cluster are doing, until the returned function is called. Once
 * calls overlap, each line ends with the set or release that it is about.
 *
 * @example
 * ```ts
 * const stop = reportProgress(cluster);
 * await applier.apply(manifests).finally(stop);
 * ```
 */
export function reportProgress(cluster: Cluster, options?: ProgressOptions): () => void {
  const checked = clusterOf("reportProgress", cluster);
  const parsed = parseOptions("reportProgress", options, PROGRESS_OPTIONS);
  const { stream = process.stderr } = parsed;
  const isTerminal = stream.isTTY === true && process.env["TERM"] !== "dumb";
  const { color = isTerminal && !process.env["NO_COLOR"] } = parsed;
  const { live = isTerminal && !process.env["CI"] } = parsed;
  const paint = painter(color);
  const area = live ? new LiveArea(stream, paint) : undefined;

  let newestCall = 0;
  let haveOverlapped = false;
  const unsubscribe = checked.on((event) => {
    const { call = newestCall } = event.source ?? {};
    haveOverlapped ||= call < newestCall;
    newestCall = Math.max(call, newestCall);
    const tag = haveOverlapped && event.source ? tagOf(event.source) : "";
    const line = describe(event, paint) + (tag && paint("dim", tag));
    if (!area) stream.write(`${line}\n`);
    else if (event.type === "waiting")
      area.show(waitKey(event), formatRef(event.ref) + tag, event.reason);
    else {
      if (event.type === "waited") area.remove(waitKey(event));
      area.log(line);
    }
  });
  return () => {
    unsubscribe();
    area?.close();
  };
}

function tagOf({ call, type, namespace, name }: CallSource): string {
  const subject = type ? `${type} ${namespace ? `${namespace}/` : ""}${name}` : `call ${call}`;
  return printable(` [${subject}]`);
}

/** Two calls may wait for one object. */
function waitKey({ source, ref }: { source?: CallSource; ref: ObjectRef }): string {
  return `${source?.call} ${identityOf(ref)}`;
}

const ACTIONS: Record<Change["action"], readonly [label: string, style: Style]> = {
  create: ["created", "green"],
  update: ["updated", "yellow"],
  replace: ["replaced", "magenta"],
  delete: ["deleted", "red"],
  unchanged: ["unchanged", "dim"],
  skip: ["skipped", "cyan"],
};

function describe(event: ClusterEvent, paint: Paint): string {
  const line = (label: string, style: Style, text: string, detail = ""): string =>
    `${paint(style, label.padStart(LABEL_WIDTH))} ${printable(text)}` +
    (detail && ` ${paint("dim", `(${printable(detail)})`)}`);

  switch (event.type) {
    case "start": {
      const label = event.operation === "apply" ? "Applying" : "Deleting";
      return line(label, "bold", count(event.total, "object"));
    }
    case "change": {
      const { change } = event;
      return line(...ACTIONS[change.action], formatRef(change.ref), detailOf(change));
    }
    case "waiting":
      return line("waiting", "cyan", `${formatRef(event.ref)}: ${event.reason}`);
    case "waited": {
      const style = event.outcome === "done" ? "green" : "red";
      const waited = `waited ${formatDuration(event.elapsedMs)}`;
      return line(event.outcome, style, formatRef(event.ref), waited);
    }
    case "warning": {
      const subject = event.ref ? formatRef(event.ref) : "";
      const { message } = event;
      const text = message.includes(subject) ? message : `${subject}: ${message}`;
      return line("warning", "yellow", text);
    }
    case "retry": {
      const detail = `attempt ${event.attempt}, again in ${formatDuration(event.delayMs)}`;
      return line("retrying", "yellow", event.reason, detail);
    }
  }
}

const MAX_FIELDS = 3;

function detailOf(change: Change): string {
  if (change.action === "skip") return change.reason;
  if (change.action !== "update" && change.action !== "replace") return "";
  const { fields, ownership } = change;
  const parts = fields.slice(0, MAX_FIELDS).map(({ path }) => path);
  if (fields.length > MAX_FIELDS) parts.push(`${fields.length - MAX_FIELDS} more`);
  return [ownership, parts.join(", ")].filter(Boolean).join("; ");
}

/** Where progress goes: `process.stderr`, or anything else that can be written to. */
export interface ProgressStream {
  /** Takes one or more whole lines. */
  write(text: string): unknown;
  /** Whether this is a terminal. */
  readonly isTTY?: boolean;
  /** The terminal's width. */
  readonly columns?: number;
  /** The terminal's height. */
  readonly rows?: number;
}

/** Labels are right-aligned in this many columns, so that what follows lines up. */
const LABEL_WIDTH = 10;

function formatDuration(ms: number): string {
  if (ms < 9950) return `${(ms / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

const FRAME_MS = 100;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const MAX_ROWS = 10;

const ERASE_BELOW = "\x1b[J";
const WRAP_OFF = "\x1b[?7l";
const WRAP_ON = "\x1b[?7h";

interface ShownWait {
  readonly name: string;
  readonly reason: string;
  readonly since: number;
}

/**
 * The current waits, redrawn under a scrolling log. Between writes the terminal is in its normal
 * state, with the cursor visible at the top of the area. So a killed process leaves nothing to
 * restore, and what other code prints is never erased.
 */
class LiveArea {
  readonly #stream: ProgressStream;
  readonly #paint: Paint;
  readonly #waits = new Map<string, ShownWait>();
  #timer: NodeJS.Timeout | undefined;
  #isDrawn = false;

  constructor(stream: ProgressStream, paint: Paint) {
    this.#stream = stream;
    this.#paint = paint;
  }

  show(key: string, name: string, reason: string): void {
    const since = this.#waits.get(key)?.since ?? performance.now();
    this.#waits.set(key, { name, reason: printable(reason), since });
    this.#timer ??= setInterval(() => this.#draw(""), FRAME_MS).unref();
  }

  remove(key: string): void {
    this.#waits.delete(key);
  }

  log(line: string): void {
    this.#draw(`${line}\n`);
  }

  close(): void {
    this.#waits.clear();
    this.#draw("");
  }

  #draw(logged: string): void {
    const rows = this.#rows();
    const erase = this.#isDrawn ? ERASE_BELOW : "";
    // With wrapping off, a row of wide characters still takes one line.
    const area =
      rows.length > 0 ? `${WRAP_OFF}${rows.join("\n")}\n${WRAP_ON}\x1b[${rows.length}A` : "";
    this.#isDrawn = rows.length > 0;
    if (!this.#isDrawn) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
    if (erase || logged || area) this.#stream.write(erase + logged + area);
  }

  /** The oldest waits come first, since they are the likeliest to be stuck. */
  #rows(): string[] {
    const { size } = this.#waits;
    // A terminal that does not know its size says 0.
    const room = Math.max(1, Math.min(MAX_ROWS, (this.#stream.rows || 24) - 2));
    const shown = size > room ? room - 1 : size;
    const rows = [...this.#waits.values()].slice(0, shown).map((wait) => this.#row(wait));
    if (size > shown) {
      rows.push(this.#paint("dim", `${"…".padStart(LABEL_WIDTH)} and ${size - shown} more`));
    }
    return rows;
  }

  #row({ name, reason, since }: ShownWait): string {
    const now = performance.now();
    const spinner = SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length);
    const label = `${spinner} ${formatDuration(now - since)}`.padStart(LABEL_WIDTH);
    const text = clip(`${name}: ${reason}`, (this.#stream.columns || 80) - label.length - 2);
    const detail = this.#paint("dim", text.slice(name.length));
    return `${this.#paint("cyan", label)} ${text.slice(0, name.length)}${detail}`;
  }
}
