// All that the layers above use of this one.

export { SchemaDocuments, SchemaError } from "./documents.js";
export { type SchemaFault, validate, type ValidateOptions } from "./validate.js";
