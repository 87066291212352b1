// All that the layers above use of this one.

export { applyPatches } from "./apply-patches.js";
export { compileLabelSelector } from "./label-selector.js";
export { type Patch, patchList, type PatchTarget } from "./option.js";
export { compilePattern } from "./pattern.js";
export { effectiveNamespace, MergeSchema } from "./schema.js";
export { compileTarget } from "./target.js";
