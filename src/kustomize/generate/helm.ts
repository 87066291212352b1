// The only file of this layer that imports Helm. It is loaded when a kustomization has a chart.
import { printable } from "../../core/internal.js";
import {
  type Chart,
  chartsOf,
  chartSource,
  decodeYaml,
  resolveDependencies,
  checkReleaseName,
  type Layer,
  layerFromJson,
  loadLocal,
  outputName,
  overlay,
  readChart,
  render,
  type RenderedDocument,
  ValuesBudget,
} from "../../helm/internal.js";
import { originOf, setOrigin } from "../../manifest/internal.js";
import type { Build } from "../build.js";
import { readResources } from "../load/resources.js";
import type { ChartSettings } from "../load/settings.js";
import { buildError, type Resource } from "../resource.js";

interface ChartRequest {
  readonly settings: ChartSettings;
  /** Where the chart is, if it is on disk. */
  readonly folder: string | undefined;
  /** From the chart's own values, the documents to lay over each other. */
  readonly valuesFor: (defaults: unknown) => unknown[];
  readonly build: Build;
}

const ANY_VERSION = ">0.0.0-0";

/** What `helm template` prints, read as kustomize reads it. */
export async function renderForKustomize(request: ChartRequest): Promise<Resource[]> {
  const { settings, folder, valuesFor, build } = request;
  const { signal, warn: onWarning } = build;
  const name = releaseNameOf(settings);
  const version = settings.version || (settings.devel ? ANY_VERSION : undefined);
  const remote = { repository: settings.repo, name: settings.name, version };
  const chart = folder
    ? await loadLocal(folder, signal)
    : await readChart(chartSource(remote, "chart"), signal, onWarning);
  const budget = new ValuesBudget();
  const values = valuesFor(chart.values)
    .map((document) => budget.count(layerFromJson(document)))
    .reduce<Layer>(overlay, new Map());
  let documents: readonly RenderedDocument[] = [];
  const { hooks } = await render({
    chart,
    values,
    release: { name, namespace: settings.namespace || "default", revision: 1, isUpgrade: false },
    kubeVersion: settings.kubeVersion || undefined,
    apiVersions: settings.apiVersions,
    edits: { decrypted: build.decrypted },
    transforms: [(rendered) => (documents = rendered)],
    onWarning,
    signal,
  });
  const printedHooks = hooks.filter(
    ({ events }) => !settings.skipHooks && !(settings.skipTests && events.includes("test")),
  );
  const printed = [...documents, ...printedHooks.map((hook) => ({ ...hook, text: hook.manifest }))];
  const groups = settings.includeCRDs ? await crdsOf(chart, values, build) : [];
  for (const document of printed) groups.push(await reread(document, build));
  return groups.flat();
}

/** Those of each file. */
async function crdsOf(top: Chart, values: Layer, build: Build): Promise<Resource[][]> {
  const groups: Resource[][] = [];
  for (const [{ chart }, path] of chartsOf(resolveDependencies(top, values))) {
    for (const { name, data } of chart.files) {
      if (!/^crds\/.*\.(?:ya?ml|json)$/i.test(name)) continue;
      const file = `${path}/${name}`;
      groups.push(await resourcesIn(decodeYaml(data, file), file, build));
    }
  }
  return groups;
}

function resourcesIn(text: string, file: string, build: Build): Promise<Resource[]> {
  return readResources({ text: `${text}\n`, locate: (line) => ({ file, line }) }, build);
}

function releaseNameOf({ releaseName, nameTemplate }: ChartSettings): string {
  if (nameTemplate.includes("{{")) {
    throw buildError(
      `nameTemplate ${printable(nameTemplate)} could name another release in each build. ` +
        "Set releaseName in its place.",
    );
  }
  const name = releaseName || nameTemplate || "release-name";
  checkReleaseName(name);
  return name;
}

/** Helm's reading of a document knows its lines in the template's whole output. */
async function reread(
  { path, text, objects }: Omit<RenderedDocument, "head">,
  build: Build,
): Promise<Resource[]> {
  const resources = await resourcesIn(text, outputName(path), build);
  if (resources.length === objects.length) {
    resources.forEach(({ object }, index) => setOrigin(object, originOf(objects[index] ?? object)));
  }
  return resources;
}
