// The plugins with `apiVersion: builtin`, which `generators`, `transformers` and `validators` name.
import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type KubeObject, printable } from "../../core/internal.js";
import { originOf, refOf } from "../../manifest/internal.js";
import { Entry } from "../entry.js";
import { addPrefix, addSuffix, addValue, setPairs, setReplicas } from "../fields/index.js";
import { toPlainObject } from "../finish/plain.js";
import { generateChart } from "../generate/chart.js";
import { generateData } from "../generate/data.js";
import { addHashes } from "../generate/hash.js";
import { generateServiceAccount, IAM_POLICY } from "../generate/service-account.js";
import {
  fieldSpecs,
  GENERATOR,
  HELM_CHART,
  HELM_GLOBALS,
  image,
  metadata,
  pairs,
  patch,
  replacements,
  replica,
  selector,
} from "../load/settings.js";
import {
  flag,
  integer,
  item,
  oneOf,
  list,
  optional,
  type Shape,
  struct,
  text,
} from "../load/shape.js";
import { readSettingsOf } from "../load/tree.js";
import type { Provenance, Resource } from "../resource.js";
import { changeImages, moveToNamespace, runReplacements } from "./edits.js";
import { runJsonPatch, runMergePatches, runPatch } from "./patches.js";
import { type Scope, type Step, transformer } from "./step.js";

type Plugin = (value: unknown, entry: Entry, scope: Scope, provenance: Provenance) => Step;

function plugin<T>(
  shape: Shape<T>,
  run: (settings: T, scope: Scope, provenance: Provenance) => Promise<void>,
): Plugin {
  return (value, entry, scope, provenance) => {
    const settings = shape(value, entry, "loose");
    return () => run(settings, scope, provenance);
  };
}

/** A plugin that edits fields, and may rename any resource if its field specs say so. */
function edit<T extends { readonly entry: Entry }>(
  shape: Shape<T>,
  run: (resources: readonly Resource[], settings: T) => unknown,
): Plugin {
  return plugin(shape, (settings, { resources }) =>
    settings.entry.run(() => resources.edit((all) => run(all, settings))),
  );
}

function dataGenerator(kind: "ConfigMap" | "Secret"): Plugin {
  return plugin(struct({ ...GENERATOR, type: text, metadata }), (settings, scope, provenance) => {
    const name = settings.name || settings.metadata.name;
    const namespace = settings.namespace || settings.metadata.namespace;
    return generateData(kind, { ...settings, name, namespace }, provenance, scope);
  });
}

const GENERATORS: Readonly<Record<string, Plugin>> = {
  ConfigMapGenerator: dataGenerator("ConfigMap"),
  SecretGenerator: dataGenerator("Secret"),
  HelmChartInflationGenerator: plugin(
    struct({ ...HELM_CHART, ...HELM_GLOBALS }),
    (settings, scope, provenance) => generateChart(settings, provenance, scope),
  ),
  IAMPolicyGenerator: plugin(IAM_POLICY, (settings, scope, provenance) =>
    generateServiceAccount(settings, provenance, scope),
  ),
};

const valueTargets = list(struct({ selector, fieldPath: text, filePathPosition: integer }));

const neededSpecs: typeof fieldSpecs = (value, entry, strictness) => {
  if (value) return fieldSpecs(value, entry, strictness);
  throw entry.error("This is missing. For names, give `path: metadata/name`.");
};

const TRANSFORMERS: Readonly<Record<string, Plugin>> = {
  AnnotationsTransformer: edit(struct({ annotations: pairs, fieldSpecs }), (all, settings) =>
    setPairs(all, settings.annotations, settings.fieldSpecs),
  ),
  HashTransformer: edit(struct({}), addHashes),
  ImageTagTransformer: plugin(struct({ imageTag: image, fieldSpecs }), (settings, scope) =>
    settings.entry.run(() => changeImages([settings.imageTag], settings.fieldSpecs, scope)),
  ),
  LabelTransformer: edit(struct({ labels: pairs, fieldSpecs }), (all, settings) =>
    setPairs(all, settings.labels, settings.fieldSpecs),
  ),
  NamespaceTransformer: plugin(
    struct({
      metadata,
      fieldSpecs,
      unsetOnly: flag,
      setRoleBindingSubjects: oneOf(["defaultOnly", "allServiceAccounts", "none"]),
    }),
    (settings, scope) =>
      settings.entry.run(() =>
        moveToNamespace({ ...settings, namespace: settings.metadata.namespace }, scope),
      ),
  ),
  PatchJson6902Transformer: plugin(
    struct({ target: optional(selector), path: item, jsonOp: item }),
    (settings, scope) => runJsonPatch({ ...settings, patch: settings.jsonOp }, scope),
  ),
  PatchStrategicMergeTransformer: plugin(
    struct({ paths: list(item), patches: item }),
    ({ paths, patches, entry }, scope) => runMergePatches([...paths, patches], entry, scope),
  ),
  PatchTransformer: plugin(patch, runPatch),
  PrefixSuffixTransformer: edit(
    struct({ prefix: text, suffix: text, fieldSpecs: neededSpecs }),
    (all, settings) => {
      addPrefix(all, settings.prefix, settings.fieldSpecs);
      addSuffix(all, settings.suffix, settings.fieldSpecs);
    },
  ),
  PrefixTransformer: edit(struct({ prefix: text, fieldSpecs: neededSpecs }), (all, settings) =>
    addPrefix(all, settings.prefix, settings.fieldSpecs),
  ),
  ReplacementTransformer: plugin(struct({ replacements }), (settings, scope) =>
    runReplacements(settings.replacements, scope),
  ),
  ReplicaCountTransformer: edit(struct({ replica, fieldSpecs }), (all, settings) =>
    setReplicas(all, [settings.replica], settings.fieldSpecs),
  ),
  SuffixTransformer: edit(struct({ suffix: text, fieldSpecs: neededSpecs }), (all, settings) =>
    addSuffix(all, settings.suffix, settings.fieldSpecs),
  ),
  ValueAddTransformer: plugin(
    struct({ value: text, targets: valueTargets, targetFilePath: item }),
    async (settings, { tree, build, resources }) => {
      const value = settings.value.trim() || basename(tree.folder.path);
      const targets = [...settings.targets];
      if (settings.targetFilePath.text) {
        const file = await readSettingsOf(tree, settings.targetFilePath, build);
        targets.push(...struct({ targets: valueTargets })(file.value, file.entry, "loose").targets);
      }
      await settings.entry.run(() =>
        resources.edit((all) => addValue(all, value, targets, build.schema)),
      );
    },
  ),
};

export function builtinGenerator(config: Resource, scope: Scope): Step {
  return stepOf(GENERATORS, config, scope);
}

export function builtinTransformer(config: Resource, scope: Scope): Step {
  return transformer(scope, provenanceOf(config), stepOf(TRANSFORMERS, config, scope));
}

/** A validator is a transformer that may change nothing but one label. */
export function builtinValidator(config: Resource, scope: Scope): Step {
  const step = stepOf(TRANSFORMERS, config, scope);
  const snapshot = (): KubeObject[] =>
    scope.resources.all().map(({ object }) => {
      const copy = toPlainObject(object);
      delete (copy.metadata.labels ??= {})["validated-by"];
      return copy;
    });
  return async () => {
    const before = snapshot();
    await step();
    if (isDeepStrictEqual(before, snapshot())) return;
    throw entryOf(config).error("A validator must not change objects. List it under transformers.");
  };
}

function stepOf(plugins: Readonly<Record<string, Plugin>>, config: Resource, scope: Scope): Step {
  const { apiVersion, kind, metadata } = config.object;
  const entry = entryOf(config);
  if (apiVersion !== "builtin") {
    const name = printable(`${kind} ${metadata.name} (${apiVersion})`);
    throw entry.error(
      `${name} is a plugin or a function, and no program is ever run. Use a builtin plugin, or ` +
        "edit the objects that buildKustomization returns. For SOPS files, pass decrypt.",
    );
  }
  const found = Object.hasOwn(plugins, kind) ? plugins[kind] : undefined;
  if (!found) {
    throw entry.at("kind").error(`Here it must be one of ${Object.keys(plugins).join(", ")}.`);
  }
  return found(toPlainObject(config.object), entry, scope, provenanceOf(config));
}

function provenanceOf({ object, madeBy }: Resource): Provenance {
  return { configuredIn: madeBy?.path, configuredBy: refOf(object) };
}

function entryOf({ object }: Resource): Entry {
  return new Entry((path) => originOf(object)?.locate(path) ?? { line: 1 });
}
