import { posix } from "node:path";
import type { ChartFile } from "../chart/chart.js";
import { parseTemplate, type Render, type TemplateFile } from "../template/engine.js";
import { Budget } from "../template/limits.js";
import type { Dict } from "../template/value.js";
import type { ChartInstance } from "../values/dependencies.js";
import { templateValue } from "./context.js";

export interface ChartTemplate {
  /** Such as `shop/charts/db/templates/service.yaml`. */
  readonly path: string;
  /** Such as `shop/charts/db`. */
  readonly chartPath: string;
  readonly owner: ChartInstance;
  readonly parsed: TemplateFile;
}

/** A memo that lives as long as the loaded chart. Aliases of a subchart share its files. */
const parsedFiles = new WeakMap<ChartFile, TemplateFile>();

/** Every chart of the release with its path, each before its subcharts. */
export function chartsOf(instance: ChartInstance, path = instance.name): [ChartInstance, string][] {
  const below = instance.subcharts.flatMap((sub) => chartsOf(sub, `${path}/charts/${sub.name}`));
  return [[instance, path], ...below];
}

/** In Helm's order, deepest path first, by which a parent's `define` beats its subchart's. */
export async function templatesOf(
  root: ChartInstance,
  signal: AbortSignal,
): Promise<ChartTemplate[]> {
  const templates = new Map<string, ChartTemplate>();
  const budget = new Budget(signal);
  for (const [owner, chartPath] of chartsOf(root)) {
    for (const file of owner.chart.templates) {
      if (owner.metadata.type === "library" && !isPartial(file.name)) continue;
      if (budget.isPauseDue) await budget.pause();
      const path = `${chartPath}/${file.name}`;
      templates.set(path, { path, chartPath, owner, parsed: parseOnce(file, path, budget) });
    }
  }
  return [...templates.values()]
    .map((template) => ({ template, depth: template.path.split("/").length }))
    .sort((a, b) => b.depth - a.depth || (a.template.path < b.template.path ? 1 : -1))
    .map(({ template }) => template);
}

/** The output of each template, as a byte string, by its path. */
export async function runAll(
  templates: readonly ChartTemplate[],
  contexts: ReadonlyMap<ChartInstance, Dict>,
  render: Render,
): Promise<Map<string, string>> {
  const output = new Map<string, string>();
  for (const { path, chartPath, owner } of templates) {
    if (isPartial(path)) continue;
    const context = contexts.get(owner)?.set("Template", templateValue(path, chartPath));
    output.set(path, await render(path, context));
  }
  return output;
}

function isPartial(path: string): boolean {
  return posix.basename(path).startsWith("_");
}

function parseOnce(file: ChartFile, path: string, budget: Budget): TemplateFile {
  const parsed = parsedFiles.get(file) ?? parseTemplate(path, file.data.toString("latin1"), budget);
  parsedFiles.set(file, parsed);
  budget.advance(1);
  return { ...parsed, name: path };
}
