import { isRecord } from "../core/internal.js";

/** How SOPS writes each value that it encrypts. */
const CIPHERTEXT = /^ENC\[AES256_GCM,data:[^,]*,iv:[^,]+,tag:[^,]+,type:\w+\]$/;

/** What to say after naming the document or its file. */
export const ENCRYPTED =
  "is encrypted with SOPS, and its ciphertext would be used as the values; " +
  "decrypt it with `sops decrypt`, and pass the result";

/** Whether a parsed document is a SOPS file, or holds values that were cut out of one. */
export function isEncrypted(document: unknown): boolean {
  return hasSopsMetadata(document) || holdsCiphertext(document);
}

/** A chart may well have a value named `sops`, but only SOPS writes a `mac` under it. */
export function hasSopsMetadata(value: unknown): boolean {
  return isRecord(value) && isRecord(value.sops) && typeof value.sops.mac === "string";
}

/** A whole SOPS document further down is left alone: it is there for an operator to decrypt. */
function holdsCiphertext(value: unknown): boolean {
  if (typeof value === "string") return CIPHERTEXT.test(value);
  if (typeof value !== "object" || value === null || hasSopsMetadata(value)) return false;
  return Object.values(value).some(holdsCiphertext);
}
