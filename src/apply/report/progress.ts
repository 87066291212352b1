import { type Cluster, clusterOf } from "../../cluster.js";
import {
  boolean,
  type CallSource,
  type Change,
  type ClusterEvent,
  count,
  isRecord,
  parseOptions,
  type Parser,
  printable,
  type Table,
  wrongType,
} from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import { formatDuration, LABEL_WIDTH, LiveArea, type ProgressStream } from "./live-area.js";
import { type Paint, painter, type Style } from "./paint.js";
import { OUTCOMES, ProgressTree } from "./progress-tree.js";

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
 * Prints what the calls on a cluster are doing, until the returned function is called. For a fleet,
 * pass the clusters by name, or as a list. Each line starts with its cluster and its part of a
 * stack, and these form a tree: live on a terminal, and as a summary at the end.
 *
 * @example
 * ```ts
 * const stop = reportProgress(cluster);
 * await applier.apply(manifests).finally(stop);
 * ```
 */
export function reportProgress(
  clusters: Cluster | readonly Cluster[] | Readonly<Record<string, Cluster>>,
  options?: ProgressOptions,
): () => void {
  const named = namedClusters(clusters);
  const parsed = parseOptions("reportProgress", options, PROGRESS_OPTIONS);
  const { stream = process.stderr } = parsed;
  const isTerminal = stream.isTTY === true && process.env["TERM"] !== "dumb";
  const { color = isTerminal && !process.env["NO_COLOR"] } = parsed;
  const { live = isTerminal && !process.env["CI"] } = parsed;
  const paint = painter(color);
  const tree = new ProgressTree();
  const area = live ? new LiveArea(stream, paint, (height) => tree.liveRows(height)) : undefined;
  const log = (text: string): unknown => (area ? area.log(text) : text && stream.write(text));

  let branchWidth = 0;
  const listen = (clusterName: string | undefined): ((event: ClusterEvent) => void) => {
    let newestCall = 0;
    let haveOverlapped = false;
    return (event) => {
      const { call = newestCall, part } = event.source ?? {};
      haveOverlapped ||= call < newestCall;
      newestCall = Math.max(call, newestCall);
      const tag = haveOverlapped && event.source && part === undefined ? tagOf(event.source) : "";
      const path = [clusterName, part].filter((name) => name !== undefined).map(printable);
      tree.note(path, event, tag);
      if (area && event.type === "waiting") {
        area.animate();
        return;
      }
      const branch = path.join(" › ");
      branchWidth = Math.max(branchWidth, branch.length);
      const start = branchWidth > 0 ? `${branch.padEnd(branchWidth)} ${paint("dim", "│")}` : "";
      log(`${start}${describe(event, paint)}${tag && paint("dim", tag)}\n`);
    };
  };
  const unsubscribers = named.map(([name, cluster]) => cluster.on(listen(name)));
  return () => {
    for (const unsubscribe of unsubscribers) unsubscribe();
    const rows = tree.end().map(({ indent, name, detail }) => `${indent}${name}${detail}\n`);
    log(rows.length > 0 ? `\n${rows.join("")}` : "");
  };
}

/** A single cluster needs no name. */
function namedClusters(given: unknown): [name: string | undefined, cluster: Cluster][] {
  const checked = (cluster: unknown): Cluster => clusterOf("reportProgress", cluster);
  if (Array.isArray(given))
    return given.map((one, index) => [`cluster ${index + 1}`, checked(one)]);
  const entries = isRecord(given) && !("forCaller" in given) ? Object.entries(given) : [];
  if (entries.length === 0) return [[undefined, checked(given)]];
  return entries.map(([name, cluster]) => [name, checked(cluster)]);
}

function tagOf({ call, type, namespace, name }: CallSource): string {
  const subject = type ? `${type} ${namespace ? `${namespace}/` : ""}${name}` : `call ${call}`;
  return printable(` [${subject}]`);
}

const STYLES: Record<Change["action"], Style> = {
  create: "green",
  update: "yellow",
  replace: "magenta",
  delete: "red",
  unchanged: "dim",
  skip: "cyan",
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
      const { action, ref } = event.change;
      return line(OUTCOMES[action], STYLES[action], formatRef(ref), detailOf(event.change));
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
