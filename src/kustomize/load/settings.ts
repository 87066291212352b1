// The fields of a kustomization, and the parts that it shares with the builtin plugins.
import {
  anything,
  flag,
  integer,
  item,
  list,
  map,
  oneOf,
  optional,
  type Shaped,
  struct,
  text,
  type Struct,
} from "./shape.js";

const texts = list(text);
const items = list(item);
export const pairs = map(text);

const KIND = { group: text, version: text, kind: text };
const ID = { ...KIND, name: text, namespace: text };

export const metadata = struct({ name: text, namespace: text, labels: pairs, annotations: pairs });
export const selector = struct({ ...ID, labelSelector: text, annotationSelector: text });
export const fieldSpecs = list(struct({ ...KIND, path: text, create: flag }));
export const replica = struct({ name: text, count: integer });
export const image = struct({
  name: text,
  newName: text,
  newTag: text,
  tagSuffix: text,
  digest: text,
});

export const patch = struct({
  path: item,
  patch: item,
  target: optional(selector),
  options: struct({ allowNameChange: flag, allowKindChange: flag }),
});

const fieldOptions = optional(
  struct({ delimiter: text, index: integer, encoding: text, create: flag }),
);

const REPLACEMENT = {
  source: optional(struct({ ...ID, fieldPath: text, options: fieldOptions })),
  sourceValue: optional(text),
  targets: optional(
    list(
      struct({
        select: optional(selector),
        reject: list(selector),
        fieldPaths: texts,
        options: fieldOptions,
      }),
    ),
  ),
};
export const replacement = struct(REPLACEMENT);
export const replacements = list(struct({ ...REPLACEMENT, path: item }));

const generatorOptions = struct({
  labels: pairs,
  annotations: pairs,
  disableNameSuffixHash: flag,
  immutable: flag,
});

export const GENERATOR = {
  name: text,
  namespace: text,
  behavior: text,
  literals: items,
  files: items,
  envs: items,
  env: item,
  options: generatorOptions,
};

const valuesMerge = oneOf(["override", "merge", "replace"]);

export const HELM_GLOBALS = { chartHome: text, configHome: text };

export const HELM_CHART = {
  name: text,
  version: text,
  repo: text,
  releaseName: text,
  nameTemplate: text,
  namespace: text,
  valuesFile: item,
  additionalValuesFiles: items,
  valuesInline: map(anything),
  valuesMerge,
  includeCRDs: flag,
  skipHooks: flag,
  skipTests: flag,
  apiVersions: texts,
  kubeVersion: text,
  debug: flag,
  devel: flag,
};

const oldHelmChart = struct({
  chartName: text,
  chartVersion: text,
  chartRepoUrl: text,
  chartRepoName: text,
  chartHome: text,
  helmBin: text,
  helmHome: text,
  values: item,
  valuesLocal: map(anything),
  valuesMerge,
  releaseName: text,
  releaseNamespace: text,
  extraArgs: texts,
});

/** A file that `configurations` names. */
export const configuration = struct({
  namePrefix: fieldSpecs,
  nameSuffix: fieldSpecs,
  namespace: fieldSpecs,
  commonLabels: fieldSpecs,
  labels: fieldSpecs,
  templateLabels: fieldSpecs,
  commonAnnotations: fieldSpecs,
  varReference: fieldSpecs,
  images: fieldSpecs,
  replicas: fieldSpecs,
  nameReference: list(struct({ ...KIND, fieldSpecs })),
});

export const kustomization = struct({
  apiVersion: text,
  kind: text,
  metadata,
  openapi: pairs,
  resources: items,
  bases: items,
  components: items,
  configurations: items,
  crds: items,
  configMapGenerator: list(struct(GENERATOR)),
  secretGenerator: list(struct({ ...GENERATOR, type: text })),
  generatorOptions,
  helmCharts: list(struct(HELM_CHART)),
  helmGlobals: optional(struct(HELM_GLOBALS)),
  helmChartInflationGenerator: list(oldHelmChart),
  generators: items,
  patches: list(patch),
  patchesStrategicMerge: items,
  patchesJson6902: list(patch),
  namespace: text,
  namePrefix: text,
  nameSuffix: text,
  labels: list(
    struct({ pairs, includeSelectors: flag, includeTemplates: flag, fields: fieldSpecs }),
  ),
  commonLabels: pairs,
  commonAnnotations: pairs,
  replicas: list(replica),
  images: list(image),
  imageTags: list(image),
  replacements,
  vars: list(
    struct({
      name: text,
      objref: struct({ ...ID, apiVersion: text }),
      fieldref: struct({ fieldPath: text }),
    }),
  ),
  transformers: items,
  validators: items,
  sortOptions: optional(
    struct({
      order: text,
      legacySortOptions: optional(struct({ orderFirst: texts, orderLast: texts })),
    }),
  ),
  buildMetadata: texts,
});

export type Kustomization = Shaped<typeof kustomization>;
export type PatchSettings = Shaped<typeof patch>;
export type Selector = Shaped<typeof selector>;
export type GeneratorSettings = Struct<typeof GENERATOR> & { readonly type?: string };
export type ChartSettings = Struct<typeof HELM_CHART>;
