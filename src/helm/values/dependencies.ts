import { KubewrightError, printable } from "../../core/internal.js";
import {
  type Chart,
  type ChartDependency,
  type ChartMetadata,
  meets,
  missingDependencies,
} from "../chart/chart.js";
import { encodeText } from "../template/bytes.js";
import { isDict } from "../template/value.js";
import { coalesce, type Defaults, fill } from "./coalesce.js";
import { type Layer, layerFromJson, valueAt } from "./layer.js";

/** One use of a chart in a release: under its alias, with only the subcharts that are on. */
export interface ChartInstance extends Defaults {
  readonly chart: Chart;
  readonly metadata: ChartMetadata;
  readonly subcharts: readonly ChartInstance[];
}

/** Aliases at each level multiply, so a small chart could ask for any number. */
const MAX_INSTANCES = 1000;

/** Applies aliases, tags, conditions and imports. */
export function resolveDependencies(chart: Chart, supplied: Layer): ChartInstance {
  let instances = 0;
  const admit = (): void => {
    if (++instances <= MAX_INSTANCES) return;
    throw new KubewrightError(
      "LIMIT_EXCEEDED",
      `The chart ${printable(chart.metadata.name)} uses over ${MAX_INSTANCES} subcharts, aliases ` +
        "included, which is the limit. Split it into several releases.",
    );
  };
  const root = withEnabled(instanceOf(chart), supplied, "", admit);
  checkPresent(root, new Set(namesIn(chart)));
  return withImports(root);
}

function namesIn({ subcharts }: Chart): string[] {
  return subcharts.flatMap((subchart) => [subchart.metadata.name, ...namesIn(subchart)]);
}

/**
 * Helm renders a subchart's folder whose own dependencies were never built, and an upgrade then
 * deletes their objects. One that is elsewhere in the chart, such as a shared library, will do.
 */
function checkPresent({ chart, metadata, subcharts }: ChartInstance, present: Set<string>): void {
  const enabled = new Set(metadata.dependencies?.map(({ name }) => name));
  const missing = (chart.metadata.dependencies ?? [])
    .filter(({ name, alias }) => enabled.has(alias ?? name) && !present.has(name))
    .map(({ name }) => name);
  if (chart.folder !== undefined && missing.length > 0) {
    throw missingDependencies(chart.folder, missing);
  }
  for (const subchart of subcharts) checkPresent(subchart, present);
}

function instanceOf(chart: Chart): ChartInstance {
  const { metadata } = chart;
  const values = layerFromJson(chart.values, `The values of ${printable(metadata.name)}`);
  return {
    chart,
    metadata,
    name: metadata.name,
    values,
    subcharts: chart.subcharts.map(instanceOf),
  };
}

/** `above` is the whole release's values, in which `prefix` leads to this chart's. */
function withEnabled(
  parent: ChartInstance,
  above: Layer,
  prefix: string,
  admit: () => void,
): ChartInstance {
  const { dependencies, ...metadata } = parent.metadata;
  if (!dependencies) return parent;
  const candidates = [
    ...parent.subcharts.filter(
      (subchart) => !dependencies.some((dependency) => meets(subchart, dependency)),
    ),
    ...dependencies.flatMap((dependency) => {
      const subchart = parent.subcharts.find((candidate) => meets(candidate, dependency));
      return subchart ? [renamed(subchart, dependency.alias ?? dependency.name)] : [];
    }),
  ];
  candidates.forEach(admit);
  const values = coalesce({ ...parent, subcharts: candidates }, above);
  const named = dependencies.map((dependency) => ({
    ...dependency,
    name: dependency.alias ?? dependency.name,
    enabled: isEnabled(dependency, values, prefix),
  }));
  const enabled = named.filter((dependency) => dependency.enabled);
  return {
    ...parent,
    metadata: enabled.length > 0 ? { ...metadata, dependencies: enabled } : metadata,
    subcharts: candidates
      .filter(
        ({ name }) => !named.some((dependency) => dependency.name === name && !dependency.enabled),
      )
      .map((subchart) => withEnabled(subchart, values, `${prefix}${subchart.name}.`, admit)),
  };
}

function renamed(instance: ChartInstance, name: string): ChartInstance {
  return { ...instance, name, metadata: { ...instance.metadata, name } };
}

function isEnabled(
  { condition = "", tags = [] }: ChartDependency,
  values: Layer,
  prefix: string,
): boolean {
  const decision = condition
    .trim()
    .split(",")
    .map((path) => path && valueAt(values, encodeText(prefix + path)))
    .find((value) => typeof value === "boolean");
  if (decision !== undefined) return decision;
  const switches = values.get("tags");
  const votes = isDict(switches) ? tags.map((tag) => switches.get(encodeText(tag))) : [];
  return votes.includes(true) || !votes.includes(false);
}

/** A chart's own defaults beat what it imports, and an earlier import beats a later one. */
function withImports(instance: ChartInstance): ChartInstance {
  const parent = { ...instance, subcharts: instance.subcharts.map(withImports) };
  if (!parent.metadata.dependencies) return parent;
  const values = coalesce(parent, new Map(), "keep");
  const imported: Layer = new Map();
  const dependencies = parent.metadata.dependencies.map((dependency) => {
    const imports = dependency["import-values"]?.map((entry) =>
      typeof entry === "string" ? { child: `exports.${entry}`, parent: "." } : entry,
    );
    for (const { child, parent: target } of imports ?? []) {
      const table = valueAt(values, encodeText(`${dependency.name}.${child}`));
      if (isDict(table)) fill(imported, nestedAt(encodeText(target), table), "keep");
    }
    return imports ? { ...dependency, "import-values": imports } : dependency;
  });
  fill(values, imported, "keep");
  return { ...parent, values, metadata: { ...parent.metadata, dependencies } };
}

function nestedAt(path: string, table: Layer): Layer {
  const keys = path === "." ? [] : path.split(".");
  return keys.reduceRight<Layer>((inner, key) => new Map([[key, inner]]), table);
}
