import type { Piece } from "./layer.js";

export const FIELD_PIECES: readonly Piece[] = [
  [
    0.25,
    ({ random, kustomization }) =>
      (kustomization.namespace = random.pick(["prod", "shop", "default"])),
  ],
  [0.25, ({ name, kustomization }) => (kustomization.namePrefix = `${name}-`)],
  [0.1, ({ name, kustomization }) => (kustomization.nameSuffix = `-${name}`)],
  [0.15, ({ name, kustomization }) => (kustomization.commonLabels = { team: name })],
  [0.15, ({ name, kustomization }) => (kustomization.commonAnnotations = { note: name })],
  [
    0.15,
    (layer) =>
      layer.add("labels", {
        pairs: { tier: "blue" },
        ...layer.random.someOf({ includeSelectors: true, includeTemplates: true }),
      }),
  ],
  [
    0.15,
    (layer) =>
      layer.add("images", {
        name: "nginx",
        ...layer.random.someOf({ newName: "mirror/nginx", newTag: "2" }),
      }),
  ],
];
