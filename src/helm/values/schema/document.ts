import { unescape } from "node:querystring";
import { isRecord, printable } from "../../../core/internal.js";
import { fieldAt } from "../../../manifest/internal.js";
import { invalidChart } from "../../chart/chart.js";

export type Schema = Record<string, unknown>;

const ROOT_URL = "file:///values.schema.json";
const DATA_KEYWORDS = ["const", "default", "enum", "examples"];
const MAPS_OF_SCHEMAS = ["properties", "patternProperties", "definitions", "$defs"];

/** One `values.schema.json`, and the references within it. */
export class SchemaDocument {
  readonly root: unknown;
  /** 4, 6, 7, 2019 or 2020. */
  readonly draft: number;
  /** Made on the first reference, since most schemas have none. */
  #index: { named: Map<string, Schema>; bases: Map<Schema, string> } | undefined;

  constructor(
    text: Buffer,
    readonly chart: string,
  ) {
    try {
      this.root = JSON.parse(text.toString());
    } catch {
      throw this.invalid("is not valid JSON");
    }
    const dialect = fieldAt(this.root, ["$schema"]);
    const match = typeof dialect === "string" ? /draft[-/](\d+)/.exec(dialect) : null;
    this.draft = Number(match?.[1] ?? 2020);
  }

  /** What `reference`, written in `from`, leads to. It never leads out of this file. */
  resolve(reference: string, from: Schema): unknown {
    const { named, bases } = (this.#index ??= this.buildIndex());
    const url = absolute(reference, bases.get(from) ?? ROOT_URL);
    const [address = "", fragment = ""] = url.split("#");
    const resource = named.get(address);
    if (!resource) {
      // Helm has no way to fetch these either, and lets anything pass.
      if (address.startsWith("urn:")) return true;
      throw this.invalid(`refers to ${printable(reference)}, and other files are never read`);
    }
    const pointer = unescape(fragment);
    const steps = pointer
      .split("/")
      .slice(1)
      .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    const target = /^(\/|$)/.test(pointer) ? fieldAt(resource, steps) : named.get(url);
    if (target === undefined) throw this.invalid(`has no ${printable(reference)} to refer to`);
    return target;
  }

  invalid(problem: string): Error {
    const advice = "Correct the schema, or set skipSchemaValidation.";
    return invalidChart(`${this.chart}/values.schema.json`, `${problem}. ${advice}`);
  }

  private buildIndex(): { named: Map<string, Schema>; bases: Map<Schema, string> } {
    const named = new Map<string, Schema>(isRecord(this.root) ? [[ROOT_URL, this.root]] : []);
    const bases = new Map<Schema, string>();
    const pending: [node: unknown, base: string][] = [[this.root, ROOT_URL]];
    for (const [node, outer] of pending) {
      if (Array.isArray(node)) for (const item of node) pending.push([item, outer]);
      if (!isRecord(node)) continue;
      const id = this.draft === 4 ? node.id : node.$id;
      const url = typeof id === "string" ? absolute(id, outer).replace(/#$/, "") : undefined;
      if (url !== undefined && !named.has(url)) named.set(url, node);
      const base = url?.split("#")[0] ?? outer;
      bases.set(node, base);
      for (const anchor of [node.$anchor, node.$dynamicAnchor]) {
        if (typeof anchor === "string") named.set(`${base}#${anchor}`, node);
      }
      for (const [keyword, child] of Object.entries(node)) {
        if (typeof child !== "object" || DATA_KEYWORDS.includes(keyword)) continue;
        const holdsSchemas = MAPS_OF_SCHEMAS.includes(keyword) && isRecord(child);
        pending.push([holdsSchemas ? Object.values(child) : child, base]);
      }
    }
    return { named, bases };
  }
}

function absolute(reference: string, base: string): string {
  if (reference.startsWith("#")) return base + reference;
  return URL.canParse(reference, base) ? new URL(reference, base).href : reference;
}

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
