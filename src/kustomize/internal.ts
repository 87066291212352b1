// All that the layers above use of this one.

export { buildKustomization } from "./build-kustomization.js";
