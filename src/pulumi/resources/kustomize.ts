// Loaded on first use, so that a program with no kustomization loads no builder.

export { buildKustomization } from "../../kustomize/internal.js";
