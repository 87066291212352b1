// All that the layers above use of this one.

export { identityFlaws } from "./check.js";
export { ENCRYPTED, hasSopsMetadata, isEncrypted } from "./encryption.js";
export { ManifestError, type ManifestProblem } from "./error.js";
export {
  fieldAt,
  type FieldPath,
  type FieldPattern,
  formatFieldPath,
  matchFields,
  parseFieldPattern,
  setField,
} from "./field-path.js";
export { type ManifestInput, toObjects } from "./input.js";
export { parseJson, stringifyJson } from "./json.js";
export { LAST_APPLIED, lastAppliedOf } from "./last-applied.js";
export { MAX_DEPTH, MAX_TEXT_MIB, MIB } from "./limits.js";
export { itemsOfList } from "./list.js";
export { listAt, numberAt, textAt, valueAt } from "./read-field.js";
export { readManifests } from "./read.js";
export { collectionOf, formatRef, groupKind, groupOf, identityOf, refOf } from "./ref.js";
export { resolvePlainScalar } from "./scalars.js";
export { SecretIndex, SHORTEST_RECOGNISED, type Sighting } from "./secret-index.js";
export {
  foldStringData,
  isSecret,
  plainSecretValues,
  redact,
  REDACTED,
  replacePlaces,
  secretFields,
  secretValues,
} from "./secrets.js";
export { formatSource, originOf, setOrigin, sourceOf } from "./source.js";
export { readTextFile, textOfFile } from "./text-file.js";
export { withField } from "./with-field.js";
export {
  parseDocuments,
  parseYaml,
  YamlError,
  type YamlOptions,
  type YamlWarning,
} from "./yaml.js";
export { lineFinder } from "./yaml/lines.js";
