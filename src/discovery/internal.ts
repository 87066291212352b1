// All that the layers above use of this one.

export { isBuiltInGroup } from "./catalog.js";
export { Discovery, type ResourcesOptions } from "./discovery.js";
