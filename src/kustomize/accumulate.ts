import { posix } from "node:path";
import { isSliceOver } from "../core/internal.js";
import type { Build } from "./build.js";
import {
  completeConfig,
  configFromCrds,
  EMPTY_CONFIG,
  extendConfig,
  type FieldConfig,
  mergeConfigs,
  Vars,
} from "./fields/index.js";
import { configuration } from "./load/settings.js";
import { fileText, inlineText } from "./load/documents.js";
import { readResources } from "./load/resources.js";
import { type Include, readSettingsOf, type Tree } from "./load/tree.js";
import { ResourceList } from "./resource-list.js";
import { checkKeys, type Resource } from "./resource.js";
import { builtinGenerator, builtinTransformer, builtinValidator } from "./steps/builtins.js";
import { generatorsOf, transformersOf } from "./steps/fields.js";
import type { Scope, Step } from "./steps/step.js";

/** What a kustomization hands to the one that includes it. Names and references are not final. */
export interface Gathered {
  readonly resources: ResourceList;
  readonly vars: Vars;
  config: FieldConfig;
}

/** How the build came to a kustomization. */
interface Way {
  /** Its folder from the top one's, as the entries spell it. */
  readonly path: string;
  /** The nearest `namespace` above, which charts take as theirs. */
  readonly namespace: string;
}

export function accumulate(tree: Tree, build: Build): Promise<Gathered> {
  build.metadata = tree.settings.buildMetadata;
  return runKustomization(tree, { path: "", namespace: "" }, nothing(build), build);
}

function nothing(build: Build): Gathered {
  return { resources: new ResourceList(build), vars: new Vars(), config: EMPTY_CONFIG };
}

/** A base starts with nothing, and a component with all that has been gathered so far. */
async function runKustomization(
  tree: Tree,
  above: Way,
  gathered: Gathered,
  build: Build,
): Promise<Gathered> {
  const { settings } = tree;
  const way = { ...above, namespace: settings.namespace || above.namespace };
  const scope: Scope = { tree, build, resources: gathered.resources, ...way };

  build.offerSchema(tree.schema);
  await gather(tree.resources, scope, gathered);
  gathered.config = await configure(gathered.config, scope);

  const generators = await pluginsOf(tree.generators, builtinGenerator, scope);
  await runSteps([...generatorsOf(scope), ...generators], build);

  for (const { tree: component, text } of tree.components) {
    await runKustomization(component, into(way, text), gathered, build);
  }

  const transformers = await pluginsOf(tree.transformers, builtinTransformer, scope);
  await runSteps([...transformersOf(scope, gathered.config), ...transformers], build);
  await runSteps(await pluginsOf(tree.validators, builtinValidator, scope), build);

  for (const variable of settings.vars) {
    const candidates = gathered.resources.candidates({ name: variable.objref.name });
    await variable.entry.run(() => gathered.vars.declare([variable], candidates, build.schema));
  }
  return gathered;
}

async function gather(
  includes: readonly Include[],
  scope: Scope,
  all: Gathered,
): Promise<Gathered> {
  const { build } = scope;
  for (const include of includes) {
    await build.pause();
    const { tree, file, text, entry } = include;
    const base = tree && (await runKustomization(tree, into(scope, text), nothing(build), build));
    await entry.run(async () => {
      if (base) {
        for (const resource of base.resources.all()) all.resources.add(resource);
        all.config = mergeConfigs(all.config, base.config);
        all.vars.absorb(base.vars);
        return;
      }
      const path = posix.join(scope.path, file ? text : scope.tree.fileName);
      const content = file ? fileText(file) : inlineText(include);
      if (file && content.text.trim() === "") build.emptyFiles.add(file.name);
      for (const resource of await readResources(content, build)) {
        if (isSliceOver()) await build.pause();
        resource.madeBy = { path };
        all.resources.add(resource);
      }
    });
  }
  return all;
}

/** A plugin's settings are resources, which a kustomization of their own may have edited. */
async function pluginsOf(
  includes: readonly Include[],
  stepOf: (config: Resource, scope: Scope) => Step,
  scope: Scope,
): Promise<Step[]> {
  const configs = new ResourceList(scope.build);
  const steps: Step[] = [];
  for (const include of includes) {
    const { resources } = await gather([include], scope, nothing(scope.build));
    await include.entry.run(() => {
      for (const config of resources.all()) {
        checkKeys(config);
        configs.add(config);
        const step = stepOf(config, scope);
        steps.push(() => include.entry.run(step));
      }
    });
  }
  return steps;
}

function into({ path, namespace }: Way, folder: string): Way {
  return { path: posix.join(path, folder), namespace };
}

async function configure(inherited: FieldConfig, { tree, build }: Scope): Promise<FieldConfig> {
  const { settings } = tree;
  const [configurations, crds]: [FieldConfig[], FieldConfig[]] = [[], []];
  for (const item of settings.configurations) {
    const { value, entry, hasRepeatedKey } = await readSettingsOf(tree, item, build);
    if (hasRepeatedKey) throw item.entry.error("The file repeats a key. Join the two into one.");
    configurations.push(completeConfig(configuration(value, entry, "strict")));
  }
  for (const item of settings.crds) {
    const { value } = await readSettingsOf(tree, item, build);
    crds.push(await item.entry.run(() => configFromCrds(value)));
  }
  return settings.entry
    .at("configurations")
    .run(() => extendConfig(inherited, configurations, crds));
}

async function runSteps(steps: readonly Step[], build: Build): Promise<void> {
  for (const step of steps) {
    await build.pause();
    await step();
  }
}
