import { type Cluster, clusterOf } from "../../cluster.js";
import {
  boolean,
  type Change,
  type ClusterEvent,
  count,
  parseOptions,
  type Parser,
  printable,
  type Table,
  wrongType,
} from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import { LiveArea } from "./live-area.js";
import { type Paint, painter, type Style } from "./paint.js";
import { formatDuration, LABEL_WIDTH, type ProgressStream } from "./terminal.js";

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
 * Prints what the calls on a cluster are doing, until the returned function is called.
 *
 * @example
 * ```ts
 * const stop = reportProgress(cluster);
 * await applier.apply(manifests).finally(stop);
 * ```
 */
export function reportProgress(cluster: Cluster, options?: ProgressOptions): () => void {
  const source = clusterOf("reportProgress", cluster);
  const parsed = parseOptions("reportProgress", options, PROGRESS_OPTIONS);
  const { stream = process.stderr } = parsed;
  const isTerminal = stream.isTTY === true && process.env["TERM"] !== "dumb";
  const { color = isTerminal && !process.env["NO_COLOR"] } = parsed;
  const { live = isTerminal && !process.env["CI"] } = parsed;
  const paint = painter(color);
  const area = live ? new LiveArea(stream, paint) : undefined;

  const unsubscribe = source.on((event) => {
    if (!area) stream.write(`${describe(event, paint)}\n`);
    else if (event.type === "waiting") area.show(event.ref, event.reason);
    else {
      if (event.type === "waited") area.remove(event.ref);
      area.log(describe(event, paint));
    }
  });
  return () => {
    unsubscribe();
    area?.close();
  };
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

const MOST_FIELDS = 3;

function detailOf(change: Change): string {
  if (change.action === "skip") return change.reason;
  if (change.action !== "update" && change.action !== "replace") return "";
  const { fields, ownership } = change;
  const parts = fields.slice(0, MOST_FIELDS).map(({ path }) => path);
  if (fields.length > MOST_FIELDS) parts.push(`${fields.length - MOST_FIELDS} more`);
  return [ownership, parts.join(", ")].filter(Boolean).join("; ");
}
