import { printable } from "../../core/internal.js";
import {
  type Chart,
  type ChartDependency,
  type ChartMetadata,
  meets,
  missingDependencies,
} from "../chart/chart.js";
import { encodeText } from "../template/bytes.js";
import { isDict, type Value } from "../template/value.js";
import type { ValuesBudget } from "./budget.js";
import { coalesce, type Defaults, fill } from "./coalesce.js";
import { InstanceLimits } from "./instance-limits.js";
import { type Layer, layerFromJson, valueAt } from "./layer.js";

/** One use of a chart in a release: under its alias, with only the subcharts that are on. */
export interface ChartInstance extends Defaults {
  readonly chart: Chart;
  readonly metadata: ChartMetadata;
  readonly subcharts: readonly ChartInstance[];
}

/** Applies aliases, tags, conditions and imports. */
export function resolveDependencies(chart: Chart, supplied: Layer): ChartInstance {
  const limits = new InstanceLimits(chart.metadata.name);
  const root = withEnabled(
    instanceOf(chart, limits.values),
    (key) => supplied.get(key),
    "",
    limits,
  );
  checkPresent(root, new Set(namesIn(chart)));
  return withImports(root, limits.values);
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

function instanceOf(chart: Chart, budget: ValuesBudget): ChartInstance {
  const { metadata } = chart;
  const values = layerFromJson(chart.values, `The values of ${printable(metadata.name)}`);
  return {
    chart,
    metadata,
    name: metadata.name,
    values: budget.count(values),
    subcharts: chart.subcharts.map((subchart) => instanceOf(subchart, budget)),
  };
}

/** Reads the top level of some values. */
type Lookup = (key: string) => Value;

/** `above` is the whole release's values, in which `prefix` leads to this chart's. */
function withEnabled(
  parent: ChartInstance,
  above: Lookup,
  prefix: string,
  limits: InstanceLimits,
): ChartInstance {
  const { dependencies, ...metadata } = parent.metadata;
  if (prefix !== "") limits.admitFiles(parent.chart, prefix);
  if (!dependencies) {
    admitUnlisted(parent, prefix, limits);
    return parent;
  }
  limits.checkListed(dependencies);
  const candidates = [
    ...parent.subcharts.filter(
      (subchart) => !dependencies.some((dependency) => meets(subchart, dependency)),
    ),
    ...dependencies.flatMap((dependency) => {
      const subchart = parent.subcharts.find((candidate) => meets(candidate, dependency));
      return subchart ? [renamed(subchart, dependency.alias ?? dependency.name)] : [];
    }),
  ];
  for (const candidate of candidates) limits.admit(candidate.metadata);
  const values = coalesceOver(above, { ...parent, subcharts: candidates }, limits.values);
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
      .map((subchart) => withEnabled(subchart, values, `${prefix}${subchart.name}.`, limits)),
  };
}

/** Helm does not look at the dependencies of what lies below a chart that lists none. */
function admitUnlisted({ subcharts }: ChartInstance, prefix: string, limits: InstanceLimits): void {
  for (const subchart of subcharts) {
    const path = `${prefix}${subchart.name}.`;
    limits.admit(subchart.metadata);
    limits.admitFiles(subchart.chart, path);
    admitUnlisted(subchart, path, limits);
  }
}

/** Copies only the keys that the chart can change, or each subchart would copy all its siblings. */
function coalesceOver(above: Lookup, chart: Defaults, budget: ValuesBudget): Lookup {
  const sections = chart.subcharts.map(({ name }) => encodeText(name));
  const keys = new Set(["global", ...chart.values.keys(), ...sections]);
  const part: Layer = new Map([...keys].map((key) => [key, above(key)]));
  for (const [key, value] of part) if (value === undefined) part.delete(key);
  const values = coalesce(chart, part, "apply", budget);
  return (key) => (keys.has(key) ? values.get(key) : above(key));
}

function renamed(instance: ChartInstance, name: string): ChartInstance {
  return { ...instance, name, metadata: { ...instance.metadata, name } };
}

function isEnabled(
  { condition = "", tags = [] }: ChartDependency,
  values: Lookup,
  prefix: string,
): boolean {
  const at = (path: string): Value => {
    const [top = ""] = path.split(".", 1);
    return valueAt(new Map([[top, values(top)]]), path);
  };
  const decision = condition
    .trim()
    .split(",")
    .map((path) => path && at(encodeText(prefix + path)))
    .find((value) => typeof value === "boolean");
  if (decision !== undefined) return decision;
  const switches = values("tags");
  const votes = isDict(switches) ? tags.map((tag) => switches.get(encodeText(tag))) : [];
  return votes.includes(true) || !votes.includes(false);
}

/** A chart's own defaults beat what it imports, and an earlier import beats a later one. */
function withImports(instance: ChartInstance, budget: ValuesBudget): ChartInstance {
  const parent = {
    ...instance,
    subcharts: instance.subcharts.map((one) => withImports(one, budget)),
  };
  if (!parent.metadata.dependencies) return parent;
  const values = coalesce(parent, new Map(), "keep", budget);
  const imported: Layer = new Map();
  const dependencies = parent.metadata.dependencies.map((dependency) => {
    const imports = dependency["import-values"]?.map((entry) =>
      typeof entry === "string" ? { child: `exports.${entry}`, parent: "." } : entry,
    );
    for (const { child, parent: target } of imports ?? []) {
      const table = valueAt(values, encodeText(`${dependency.name}.${child}`));
      if (isDict(table))
        fill(imported, budget.count(nestedAt(encodeText(target), table)), "keep", budget);
    }
    return imports ? { ...dependency, "import-values": imports } : dependency;
  });
  fill(values, imported, "keep", budget);
  return { ...parent, values, metadata: { ...parent.metadata, dependencies } };
}

function nestedAt(path: string, table: Layer): Layer {
  const keys = path === "." ? [] : path.split(".");
  return keys.reduceRight<Layer>((inner, key) => new Map([[key, inner]]), table);
}
