// Loaded on first use, so that a stack without a kustomization loads nothing of Kustomize.
export { buildKustomization } from "../kustomize/internal.js";
