import { fieldAt } from "../manifest/internal.js";

/** JSON as Go writes it: keys sorted by their bytes, and the characters of HTML escaped. */
export function goJson(value: unknown, indent = "", margin = indent && "\n"): string {
  if (typeof value === "string") {
    return JSON.stringify(value).replace(
      /[<>&\u2028\u2029]/g,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
  }
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value ?? null);
  const inner = margin + indent;
  const colon = indent ? ": " : ":";
  const parts = Array.isArray(value)
    ? value.map((item) => goJson(item, indent, inner))
    : Object.keys(value)
        .sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)))
        .map((key) => goJson(key) + colon + goJson(fieldAt(value, [key]), indent, inner));
  const body = parts.length === 0 ? "" : inner + parts.join(`,${inner}`) + margin;
  return Array.isArray(value) ? `[${body}]` : `{${body}}`;
}
