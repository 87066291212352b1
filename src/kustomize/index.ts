/**
 * Builds kustomizations, with no kustomize binary.
 * @module kubewright/kustomize
 */
export { buildKustomization, type KustomizeOptions } from "./build-kustomization.js";
