// All that the layers above use of this one.

export { checkCustomResource } from "./custom-resource.js";
export { SchemaDocuments, SchemaError } from "./documents.js";
export { type SchemaFault, validate, type ValidateOptions } from "./validate.js";
