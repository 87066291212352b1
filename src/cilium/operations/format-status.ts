import { type Paint, painter, type Style } from "../../apply/internal.js";
import { boolean, parseOptions, printable, type Table } from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import { COMPONENT_NAMES, type ComponentName } from "../workloads/components.js";
import { formatUnchecked } from "./agents/findings.js";
import type { CiliumStatus, ComponentStatus } from "./status/result.js";

/** Options for {@link formatStatus}. */
export interface FormatStatusOptions {
  /** Colours the text for a terminal. The default is false. */
  readonly color?: boolean;
}

const FORMAT_OPTIONS: Table<FormatStatusOptions> = { color: boolean };

const TITLES: Record<ComponentName, string> = {
  agent: "Agent",
  envoy: "Envoy",
  operator: "Operator",
  relay: "Hubble relay",
  ui: "Hubble UI",
  mesh: "Cluster mesh",
};
const STYLES: Record<ComponentStatus["state"], Style> = {
  ok: "green",
  warning: "yellow",
  error: "red",
  disabled: "dim",
};
const TITLE_WIDTH = 14;
const STATE_WIDTH = 10;

/** A status for people: a verdict, a line for each component, then the images and the findings. */
export function formatStatus(status: CiliumStatus, options: FormatStatusOptions = {}): string {
  const { color = false } = parseOptions("formatStatus", options, FORMAT_OPTIONS);
  if (!status.installed) return "Cilium is not installed.";
  const paint = painter(color);
  const components = COMPONENT_NAMES.map((name) => status.components[name]);
  const findings = (kind: "errors" | "warnings"): string[] => [
    ...status[kind],
    ...components.flatMap((each) => each[kind].map((text) => `${formatRef(each.ref)}: ${text}`)),
  ];
  const section = (title: string, style: Style, lines: readonly string[]): string[] =>
    lines.length === 0 ? [] : ["", paint(style, title), ...lines.map((l) => `  ${printable(l)}`)];
  const { managedPods: pods } = status;
  return [
    headline(status, paint),
    "",
    ...COMPONENT_NAMES.map((name) => row(TITLES[name], status.components[name], paint)),
    ...(pods ? ["", `Pods managed by Cilium: ${pods.managed} of ${pods.total}`] : []),
    ...section("Images", "bold", [...new Set(components.flatMap((c) => Object.keys(c.images)))]),
    ...section("Errors", "red", findings("errors")),
    ...section("Warnings", "yellow", findings("warnings")),
    ...section("Unchecked", "yellow", status.unchecked.map(formatUnchecked)),
  ].join("\n");
}

function headline({ version, ready, release }: CiliumStatus, paint: Paint): string {
  const verdict = ready ? paint("green", "ready") : paint("red", "not ready");
  const origin = release ? ` (release ${release.name}, revision ${release.revision})` : "";
  return `${printable(version ? `Cilium ${version}` : "Cilium")} is ${verdict}${printable(origin)}.`;
}

function row(title: string, { state, pods }: ComponentStatus, paint: Paint): string {
  const start = `  ${title.padEnd(TITLE_WIDTH)}${paint(STYLES[state], state)}`;
  if (!pods) return start;
  const gap = " ".repeat(STATE_WIDTH - state.length);
  return `${start}${gap}${pods.ready}/${pods.desired} ready, ${pods.updated}/${pods.desired} updated`;
}
