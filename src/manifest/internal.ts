// All that the layers above use of this one.

export { AliasBudget } from "./alias-budget.js";
export { isList, itemsOfList } from "./bundle.js";
export { ENCRYPTED, hasSopsMetadata, identityFlaws, isEncrypted } from "./check.js";
export { countCharacters, countJsonValues, countValues, sizeOfText } from "./count.js";
export { ManifestError, type ManifestProblem } from "./error.js";
export {
  fieldAt,
  type FieldPath,
  type FieldPattern,
  formatFieldPath,
  listAt,
  matchFields,
  numberAt,
  parseFieldPattern,
  setField,
  textAt,
  withField,
  withFields,
} from "./field-path.js";
export { isMissing } from "./glob.js";
export { compileRegexp, type Re2 } from "./go-regexp.js";
export {
  copyObjects,
  type Manifest,
  type ManifestInput,
  toObjects,
  toObjectsInSlices,
} from "./input.js";
export { isInt64, parseJson, stringifyJson } from "./json.js";
export { MAX_ALIAS_MIB, MAX_DEPTH, MAX_TEXT_MIB, MIB } from "./limits.js";
export {
  collectionOf,
  formatRef,
  formatSource,
  groupKind,
  groupOf,
  identityOf,
  LAST_APPLIED,
  lastAppliedOf,
  type Origin,
  originOf,
  refOf,
  setOrigin,
  sourceOf,
} from "./object.js";
export { plainCopy } from "./plain-copy.js";
export { isArchive, readBundle, type RemoteFile } from "./read.js";
export {
  foldStringData,
  isSecret,
  leafTexts,
  plainSecretValues,
  redact,
  redactor,
  REDACTED,
  replacePlaces,
  secretFields,
  SecretIndex,
  secretValues,
  SHORTEST_RECOGNISED,
  withPasswords,
} from "./secrets.js";
export type { Sighting } from "./text-index.js";
export { DECRYPT_OPTIONS, type DecryptOptions, SopsReader } from "./sops/decrypt.js";
export { isSopsFile, leavesOf } from "./sops/file.js";
export { DecryptedValues } from "./sops/values.js";
export { readTextFile, textOfFile } from "./text-file.js";
export { isPodOf, isSelected, oldestFirst, selectorOf } from "./workload.js";
export { resolveKustomizeScalar, resolvePlainScalar, resolveTaggedScalar } from "./yaml-scalars.js";
export {
  type ScalarStyle,
  setStyle,
  setStyles,
  spellingOf,
  styledCopy,
  styleOf,
  wasQuoted,
} from "./yaml-style.js";
export { countLineBreaks, lineFinder, parseSyntax } from "./yaml-syntax.js";
export {
  eachDocument,
  parseDocuments,
  parseYaml,
  type YamlDocument,
  YamlError,
  type YamlOptions,
  type YamlWarning,
} from "./yaml.js";
