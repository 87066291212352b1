import { join } from "node:path";
import { asRecord, isEmpty, isRecord, printable } from "../../core/internal.js";
import { fieldAt, type FieldPath, formatFieldPath, setField } from "../../manifest/internal.js";
import type { Build } from "../build.js";
import { documentsOf, type Text } from "../load/documents.js";
import type { ChartSettings } from "../load/settings.js";
import { forgetSpelling } from "../load/resources.js";
import { readTextOf } from "../load/tree.js";
import { buildError, type Provenance } from "../resource.js";
import type { Scope } from "../steps/step.js";
import { absorb } from "./absorb.js";

/** An entry of `helmCharts`. A chart that is not on disk is fetched into the cache. */
export async function generateChart(
  settings: ChartSettings & { readonly chartHome: string },
  madeBy: Provenance,
  { tree, build, resources }: Scope,
): Promise<void> {
  const { name, repo, version, valuesFile, entry } = settings;
  if (name === "") throw entry.error("The chart needs a name.");
  const home = settings.chartHome || "charts";
  const path = join(home, repo && version ? `${name}-${version}` : "", name);
  const found = await entry.run(() => tree.disk.find(tree.folder, path));
  const folder = found?.isFolder ? found.path : undefined;
  if (!folder && !repo) {
    throw entry.error(`There is no chart at ${printable(path)}. Put it there, or set repo.`);
  }

  const isReplaced = settings.valuesMerge === "replace" && !isEmpty(settings.valuesInline);
  const base = valuesFile.text ? valuesFile : folder && { text: join(path, "values.yaml"), entry };
  const baseText = base && !isReplaced ? await readTextOf(tree, base) : undefined;
  const additional: Text[] = [];
  for (const item of settings.additionalValuesFiles) additional.push(await readTextOf(tree, item));

  await entry.run(async () => {
    const { renderForKustomize } = await import("./helm.js");
    const valuesFor = (defaults: unknown): unknown[] => [
      ...firstValues(settings, baseText, defaults, build),
      ...additional.flatMap((text) => valuesIn(text, build)),
    ];
    for (const made of await renderForKustomize({ settings, folder, valuesFor, build })) {
      absorb(resources, { ...made, madeBy, isFromChart: true });
    }
  });
}

/** The values file, or else the chart's own, joined with `valuesInline`. */
function firstValues(
  { valuesInline, valuesMerge }: ChartSettings,
  file: Text | undefined,
  defaults: unknown,
  build: Build,
): unknown[] {
  if (isEmpty(valuesInline)) return file ? valuesIn(file, build) : [defaults];
  if (valuesMerge === "replace") return [valuesInline];
  const base = file ? [...documentsOf(file, build, { dialect: "kustomize" })][0]?.value : defaults;
  const merged = valuesMerge === "merge" ? lay(base ?? {}, valuesInline) : lay(valuesInline, base);
  return [forgetSpelling(merged)];
}

function valuesIn(text: Text, build: Build): unknown[] {
  return Array.from(documentsOf(text, build, { endLastLine: true }), ({ value }) => value);
}

/** A null in `upper` removes the key, so the chart's default for it comes back. */
function lay(upper: unknown, lower: unknown, path: FieldPath = []): unknown {
  if (lower !== null && lower !== undefined && shapeOf(lower) !== shapeOf(upper)) {
    throw buildError(
      `valuesInline and the values under it differ at ${formatFieldPath(path) || "the top"}: one is ` +
        `${shapeOf(upper)}, and the other ${shapeOf(lower)}. Set that value in additionalValuesFiles.`,
    );
  }
  if (!isRecord(upper)) return upper;
  const merged = { ...asRecord(lower) };
  for (const key of Object.keys(merged)) {
    if (merged[key] === undefined) Reflect.deleteProperty(merged, key);
  }
  for (const [key, value] of Object.entries(upper)) {
    if (value === null || value === undefined) Reflect.deleteProperty(merged, key);
    else setField(merged, key, lay(value, fieldAt(lower, [key]), [...path, key]));
  }
  return merged;
}

function shapeOf(value: unknown): string {
  if (Array.isArray(value)) return "a list";
  return isRecord(value) ? "a map" : "a scalar";
}
