import { createHash } from "node:crypto";
import { isRecord, type KubeObject } from "../../core/internal.js";
import { spellingOf } from "../../manifest/internal.js";
import { goJson } from "../go-json.js";
import { buildError, rememberId, type Resource } from "../resource.js";

/** Stand-ins for the digits that could spell a word. */
const LETTERS: Readonly<Record<string, string>> = { 0: "g", 1: "h", 3: "k", a: "m", e: "t" };

/** Ends the name of each generated object with the hash of its content. */
export function addHashes(resources: readonly Resource[]): void {
  for (const resource of resources.filter(({ needsHash }) => needsHash)) {
    const { object } = resource;
    const digest = createHash("sha256")
      .update(goJson(hashedPart(object)))
      .digest("hex");
    rememberId(resource);
    const hash = digest.slice(0, 10).replace(/./g, (digit) => LETTERS[digit] ?? digit);
    object.metadata.name = `${spellingOf(object.metadata, "name")}-${hash}`;
  }
}

function hashedPart(object: KubeObject): object {
  const { kind, binaryData, stringData } = object;
  const part = (key: string): unknown =>
    isRecord(object[key]) ? object[key] : spellingOf(object, key);
  const common = { kind, name: "", data: part("data") };
  if (kind === "ConfigMap") return { ...common, ...(isRecord(binaryData) && { binaryData }) };
  if (kind === "Secret") {
    return { ...common, type: part("type"), ...(isRecord(stringData) && { stringData }) };
  }
  throw buildError(
    "Only a ConfigMap or a Secret can have a hash. Set disableNameSuffixHash.",
    object,
  );
}
