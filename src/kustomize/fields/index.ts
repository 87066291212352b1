// The transformers that set fields, as the builder uses them. All edit their resources in place.
export {
  completeConfig,
  DEFAULT_CONFIG,
  EMPTY_CONFIG,
  extendConfig,
  type FieldConfig,
  mergeConfigs,
} from "./config.js";
export { configFromCrds } from "./crds.js";
export type { FieldSpec } from "./field-spec.js";
export { setImages } from "./images.js";
export { FIRST_KINDS, LAST_KINDS } from "./kind-order.js";
export { labelSpecs, setPairs } from "./labels.js";
export { followMergePatch } from "./merge-effects.js";
export { fixNameReferences } from "./name-references.js";
export { addPrefix, addSuffix, setNamespace } from "./names.js";
export { type Replacement, Replacer } from "./replacements.js";
export { setReplicas } from "./replicas.js";
export { checkTypes } from "./slot.js";
export { addValue } from "./value-add.js";
export { Vars } from "./vars.js";
