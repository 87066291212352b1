// All that the layers above use of this one.

export { isBuiltInGroup } from "./built-in-groups.js";
export { Discovery, type ResourcesOptions } from "./discovery.js";
export { route } from "./route.js";
