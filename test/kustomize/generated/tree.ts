import { BUILD_PIECES, FAULTS } from "./build-pieces.js";
import { FIELD_PIECES } from "./field-pieces.js";
import { Layer } from "./layer.js";
import { application } from "./objects.js";
import { PATCH_PIECES } from "./patch-pieces.js";
import { Random } from "../../support/random.js";
import { toYaml } from "./yaml.js";

/** The folder to build. */
export const TOP = "top";

const UNPREFIXED = ["Namespace", "CustomResourceDefinition"];
const PIECES = [...BUILD_PIECES, ...PATCH_PIECES, ...FIELD_PIECES];

/** The files of a tree of bases, overlays and components, by path. One in ten is made invalid. */
export function generateTree(seed: number): Record<string, string> {
  const random = new Random(seed);
  const tree: Record<string, string> = {};
  const layers: Layer[] = [];
  let applications = 0;

  function newLayer(role: string): Layer {
    const layer = new Layer(random, layers.length === 0 ? TOP : `${role}${layers.length}`, tree);
    layers.push(layer);
    return layer;
  }

  function addApplication(layer: Layer): void {
    const namespace = random.pick([undefined, undefined, undefined, "shop", "default"]);
    // Prefixes skip these kinds and `namespace` gives Namespaces one name, so two would collide.
    const objects = application(random, `app${++applications}`, namespace).filter(
      ({ kind }) => layer.name === TOP || !UNPREFIXED.includes(kind),
    );
    layer.objects.push(...objects);
    const list = { apiVersion: "v1", kind: "List", items: objects };
    const texts = random.pick([
      [toYaml(...objects)],
      objects.map((each) => toYaml(each)),
      [toYaml(list)],
      [`---\n${toYaml(...objects)}---\n# end\n`],
    ]);
    const files = texts.map((text) =>
      layer.file(random.chance(0.05) ? text.replaceAll("\n", "\r\n") : text),
    );
    layer.add("resources", ...files);
  }

  function include(layer: Layer, inner: Layer): void {
    layer.add(random.chance(0.1) ? "bases" : "resources", `../${inner.name}`);
    layer.objects.push(...inner.objects);
    layer.hasTwins ||= inner.hasTwins;
  }

  function usePieces(layer: Layer): void {
    for (const [chance, use] of PIECES)
      if (layer.objects.length > 0 && random.chance(chance)) use(layer);
  }

  function addTwins(layer: Layer): void {
    const base = stack(0);
    for (const variant of [newLayer("east"), newLayer("west")]) {
      include(variant, base);
      variant.kustomization.namePrefix = `${variant.name}-`;
      include(layer, variant);
    }
    layer.hasTwins = true;
  }

  function addComponent(layer: Layer): void {
    const component = newLayer("component");
    Object.assign(component.kustomization, {
      apiVersion: "kustomize.config.k8s.io/v1alpha1",
      kind: "Component",
    });
    Object.assign(component, { objects: [...layer.objects], hasTwins: layer.hasTwins });
    usePieces(component);
    const isEmpty = Object.keys(component.kustomization).length === 2;
    if (isEmpty || random.chance(0.2)) addApplication(component);
    layer.add("components", `../${component.name}`);
    layer.objects = component.objects;
  }

  function stack(height: number): Layer {
    const layer = newLayer(height > 0 ? "overlay" : "base");
    if (height > 0 && random.chance(0.12)) addTwins(layer);
    else if (height > 0) random.several(2, () => include(layer, stack(random.below(height))));
    if (height === 0 || random.chance(0.2)) addApplication(layer);
    if (random.chance(0.2)) addComponent(layer);
    usePieces(layer);
    return layer;
  }

  stack(random.below(3));
  if (random.chance(0.1)) random.pick(FAULTS)(random.pick(layers));
  for (const { name, kustomization } of layers)
    tree[`${name}/kustomization.yaml`] = toYaml(kustomization);
  return tree;
}
