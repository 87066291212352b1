import { isRecord } from "../../../core/internal.js";
import type { Schema } from "./document.js";

type Form = readonly [description: string, fits: (value: unknown) => boolean, keywords: string];

const isNumber = (value: unknown): boolean => typeof value === "number";
const isSchema = (value: unknown): boolean => typeof value === "boolean" || isRecord(value);
const isMapOfSchemas = (value: unknown): boolean =>
  isRecord(value) && Object.values(value).every(isSchema);

/** The keywords that every draft has, by the form of their value. */
const FORMS: readonly Form[] = [
  ["a number", isNumber, "minimum maximum multipleOf minLength maxLength"],
  ["a number", isNumber, "minItems maxItems minProperties maxProperties"],
  [
    "a number",
    (value) => isNumber(value) || typeof value === "boolean",
    "exclusiveMinimum exclusiveMaximum",
  ],
  ["a string", (value) => typeof value === "string", "pattern $ref"],
  ["true or false", (value) => typeof value === "boolean", "uniqueItems"],
  ["a list", Array.isArray, "enum required allOf anyOf oneOf"],
  ["a schema", isSchema, "not additionalProperties"],
  ["a schema", (value) => isSchema(value) || Array.isArray(value), "items"],
  ["a map of schemas", isMapOfSchemas, "properties patternProperties"],
];

const FORM_BY_KEYWORD: ReadonlyMap<string, Form> = new Map(
  FORMS.flatMap((form) => form[2].split(" ").map((keyword) => [keyword, form] as const)),
);

/** Describes a keyword whose value has the wrong form, and which would therefore check nothing. */
export function malformedKeyword(schema: Schema): string | undefined {
  for (const keyword of Object.keys(schema)) {
    const [description, fits] = FORM_BY_KEYWORD.get(keyword) ?? [];
    if (fits?.(schema[keyword]) === false) return `"${keyword}" that is not ${description}`;
  }
  return undefined;
}
