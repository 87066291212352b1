// All that the layers above use of this one.

export { applyPatches } from "./apply-patches.js";
export { BUILT_IN_SCHEMA, readOpenApi } from "./built-in.js";
export { applyJsonPatch } from "./json-patch.js";
export { compileLabelSelector, neededLabels } from "./label-selector.js";
export { applyMergePatch, type MergeOptions } from "./merge-patch.js";
export { type Patch, patchList, type PatchTarget } from "./option.js";
export { compilePattern } from "./pattern.js";
export { isQuoted } from "./quoting.js";
export { idOfPatch, type JsonPatch, type MergePatch, type ParsedPatch, readPatch } from "./read.js";
export { effectiveNamespace, MergeSchema } from "./schema.js";
export { compileTarget } from "./target.js";
