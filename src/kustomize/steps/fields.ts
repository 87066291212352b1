// The steps that a kustomization's own fields ask for, in the order in which kustomize runs them.
import { isEmpty } from "../../core/internal.js";
import type { Entry } from "../entry.js";
import {
  addPrefix,
  addSuffix,
  type FieldConfig,
  labelSpecs,
  setPairs,
  setReplicas,
} from "../fields/index.js";
import { generateChart } from "../generate/chart.js";
import { generateData } from "../generate/data.js";
import {
  type ChartSettings,
  type GeneratorSettings,
  HELM_CHART,
  type Kustomization,
} from "../load/settings.js";
import { struct } from "../load/shape.js";
import { changeImages, moveToNamespace, runReplacements } from "./edits.js";
import { runJsonPatch, runMergePatches, runPatch } from "./patches.js";
import { provenanceOf, type Scope, type Step, transformer } from "./step.js";

export function generatorsOf(scope: Scope): Step[] {
  const { settings } = scope.tree;
  const data = (kind: "ConfigMap" | "Secret") => (generator: GeneratorSettings) => () =>
    generateData(
      kind,
      withOptions(generator, settings.generatorOptions),
      provenanceOf(`${kind}Generator`, scope),
      scope,
    );
  const old = settings.helmChartInflationGenerator;
  const { chartHome = "" } = settings.helmGlobals ?? old.findLast((each) => each.chartHome) ?? {};
  return [
    ...settings.configMapGenerator.map(data("ConfigMap")),
    ...settings.secretGenerator.map(data("Secret")),
    ...[...settings.helmCharts, ...old.map(modernChart)].map(
      (chart) => () =>
        generateChart(
          { ...chart, chartHome, namespace: chart.namespace || scope.namespace },
          provenanceOf("HelmChartInflationGenerator", scope),
          scope,
        ),
    ),
  ];
}

function withOptions(
  generator: GeneratorSettings,
  shared: GeneratorSettings["options"],
): GeneratorSettings {
  const { options: own, envs, env } = generator;
  return {
    ...generator,
    envs: env.text ? [...envs, env] : envs,
    options: {
      entry: own.entry,
      labels: { ...shared.labels, ...own.labels },
      annotations: { ...shared.annotations, ...own.annotations },
      disableNameSuffixHash: shared.disableNameSuffixHash || own.disableNameSuffixHash,
      immutable: shared.immutable || own.immutable,
    },
  };
}

/** Kustomize passes over the other fields of the old form. */
function modernChart(old: Kustomization["helmChartInflationGenerator"][number]): ChartSettings {
  return {
    ...struct(HELM_CHART)({}, old.entry, "strict"),
    name: old.chartName,
    version: old.chartVersion,
    repo: old.chartRepoUrl,
    releaseName: old.releaseName,
    valuesFile: old.values,
    valuesInline: old.valuesLocal,
    valuesMerge: old.valuesMerge,
  };
}

export function transformersOf(scope: Scope, config: FieldConfig): Step[] {
  const { resources } = scope;
  const { settings } = scope.tree;
  const steps: Step[] = [];
  const add = (kind: string, run: () => unknown): void => {
    steps.push(transformer(scope, provenanceOf(`${kind}Transformer`, scope), run));
  };
  const addEdit = (kind: string, entry: Entry, edit: () => unknown): void =>
    add(kind, () => entry.run(edit));
  const at = (field: keyof Kustomization): Entry => settings.entry.at(field);
  const { namespace, namePrefix, nameSuffix, labels, commonLabels, commonAnnotations } = settings;

  if (settings.patchesStrategicMerge.length > 0) {
    add("PatchStrategicMerge", () =>
      runMergePatches(settings.patchesStrategicMerge, at("patchesStrategicMerge"), scope),
    );
  }
  for (const patch of settings.patches) add("Patch", () => runPatch(patch, scope));
  if (namespace) {
    addEdit("Namespace", at("namespace"), () =>
      moveToNamespace({ namespace, fieldSpecs: config.namespace }, scope),
    );
  }
  if (namePrefix) {
    addEdit("Prefix", at("namePrefix"), () =>
      resources.edit((all) => addPrefix(all, namePrefix, config.namePrefix)),
    );
  }
  if (nameSuffix) {
    addEdit("Suffix", at("nameSuffix"), () =>
      resources.edit((all) => addSuffix(all, nameSuffix, config.nameSuffix)),
    );
  }
  for (const label of labels) {
    addEdit("Label", label.entry, () =>
      resources.edit((all) => setPairs(all, label.pairs, labelSpecs(label, config))),
    );
  }
  if (labels.length > 0 || !isEmpty(commonLabels)) {
    addEdit("Label", at("commonLabels"), () =>
      resources.edit((all) => setPairs(all, commonLabels, config.commonLabels)),
    );
  }
  if (!isEmpty(commonAnnotations)) {
    addEdit("Annotations", at("commonAnnotations"), () =>
      resources.edit((all) => setPairs(all, commonAnnotations, config.commonAnnotations)),
    );
  }
  for (const patch of settings.patchesJson6902) {
    add("PatchJson6902", () => runJsonPatch(patch, scope));
  }
  for (const replica of settings.replicas) {
    addEdit("ReplicaCount", replica.entry, () =>
      setReplicas(resources.candidates({ name: replica.name }), [replica], config.replicas),
    );
  }
  // Each entry counts as a plugin, but one pass over the objects serves them all.
  const images = [...settings.images, ...settings.imageTags];
  for (const index of images.keys()) {
    addEdit(
      "ImageTag",
      at("images"),
      () => index > 0 || changeImages(images, config.images, scope),
    );
  }
  if (settings.replacements.length > 0) {
    // Here an empty list of targets is refused like none. In a file or a plugin it is not.
    const replacements = settings.replacements.map((each) =>
      each.targets?.length ? each : { ...each, targets: undefined },
    );
    add("Replacement", () => runReplacements(replacements, scope));
  }
  return steps;
}
