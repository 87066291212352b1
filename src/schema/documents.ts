import { unescape } from "node:querystring";
import { isRecord, printable } from "../core/internal.js";
import { fieldAt } from "../manifest/internal.js";

export type Schema = Record<string, unknown>;

/** A schema that cannot be used. The message completes a sentence that starts with its name. */
export class SchemaError extends Error {
  constructor(
    problem: string,
    readonly isLimit = false,
  ) {
    super(problem);
  }
}

/** Validation cannot go on until this document has been added. */
export class MissingDocument extends Error {
  constructor(
    readonly address: string,
    readonly reference: string,
  ) {
    super();
  }
}

/** The part of a document that has an address of its own, and so its own anchors and draft. */
interface Resource {
  readonly address: string;
  readonly root: unknown;
  readonly draft: number;
}

const LATEST_DRAFT = 2020;
const META_SCHEMA = /^https?:\/\/json-schema\.org\/(?:schema$|draft[-/])/;
const DATA_KEYWORDS = ["const", "default", "enum", "examples"];
const MAPS_OF_SCHEMAS = ["properties", "patternProperties", "definitions", "$defs"];

/** 4, 6, 7, 2019 or 2020, if the schema says which it follows. */
function statedDraft(schema: unknown): number | undefined {
  const dialect = fieldAt(schema, ["$schema"]);
  const match = typeof dialect === "string" ? /draft[-/](\d+)/.exec(dialect) : null;
  return match ? Number(match[1]) : undefined;
}

/** A schema, the documents that it refers to, and the references among them. */
export class SchemaDocuments {
  readonly root: unknown;
  readonly draft: number;
  /** Indexed on the first reference, since most schemas have none. */
  readonly #unindexed: Resource[] = [];
  readonly #resources = new Map<string, Resource>();
  readonly #resourceOf = new Map<unknown, Resource>();
  readonly #anchors = new Map<string, Schema>();

  constructor(root: unknown, address: string, defaultDraft = LATEST_DRAFT) {
    this.root = root;
    this.draft = statedDraft(root) ?? defaultDraft;
    this.#unindexed.push({ address, root, draft: this.draft });
  }

  add(address: string, root: unknown): void {
    this.#unindexed.push({ address, root, draft: statedDraft(root) ?? LATEST_DRAFT });
  }

  draftOf(schema: unknown): number | undefined {
    return this.#resourceOf.get(schema)?.draft;
  }

  /** What `$ref`, written in `from`, leads to. */
  resolve(reference: string, from: Schema): unknown {
    const url = absolute(reference, this.#addressOf(from));
    const [address = "", fragment = ""] = url.split("#");
    const resource = this.#resources.get(address);
    if (!resource) {
      // Helm has no way to fetch these either, and lets anything pass.
      if (address.startsWith("urn:")) return true;
      if (META_SCHEMA.test(address)) return fragment ? true : { type: ["object", "boolean"] };
      throw new MissingDocument(address, reference);
    }
    const pointer = unescape(fragment);
    const steps = pointer
      .split("/")
      .slice(1)
      .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
    const target = /^(\/|$)/.test(pointer)
      ? fieldAt(resource.root, steps)
      : this.#anchors.get(`${resource.address}#${pointer}`);
    if (target === undefined) throw new SchemaError(`has no ${printable(reference)} to refer to`);
    return target;
  }

  /**
   * What `$dynamicRef` leads to. A dynamic anchor yields to the outermost one of its name among
   * the resources of `entered`, which are the schemas that validation is inside of.
   */
  resolveDynamic(reference: string, from: Schema, entered: readonly Schema[]): unknown {
    const target = this.resolve(reference, from);
    const name = reference.split("#")[1];
    const isDynamic = (schema: unknown): boolean => fieldAt(schema, ["$dynamicAnchor"]) === name;
    if (name === undefined || !isDynamic(target)) return target;
    const rivals = entered.map((schema) => this.#anchors.get(`${this.#addressOf(schema)}#${name}`));
    return rivals.find(isDynamic) ?? target;
  }

  /** What `$recursiveRef` leads to: as `$dynamicRef`, with one nameless anchor at each root. */
  resolveRecursive(reference: string, from: Schema, entered: readonly Schema[]): unknown {
    const target = this.resolve(reference, from);
    const isAnchor = (schema: unknown): boolean => fieldAt(schema, ["$recursiveAnchor"]) === true;
    if (!isAnchor(target)) return target;
    return entered.map((schema) => this.#resourceOf.get(schema)?.root).find(isAnchor) ?? target;
  }

  #addressOf(schema: Schema): string {
    for (const document of this.#unindexed.splice(0)) this.#index(document);
    return (this.#resourceOf.get(schema) ?? this.#resourceOf.get(this.root))?.address ?? "";
  }

  #index(document: Resource): void {
    const pending: [node: unknown, outer: Resource][] = [[document.root, document]];
    for (const [node, outer] of pending) {
      if (Array.isArray(node)) for (const item of node) pending.push([item, outer]);
      if (!isRecord(node)) continue;
      const resource = this.#register(node, outer);
      for (const [keyword, child] of Object.entries(node)) {
        if (typeof child !== "object" || DATA_KEYWORDS.includes(keyword)) continue;
        const holdsSchemas = MAPS_OF_SCHEMAS.includes(keyword) && isRecord(child);
        pending.push([holdsSchemas ? Object.values(child) : child, resource]);
      }
    }
    // A document is found by the address that it came from, as well as by its `$id`.
    this.#resources.set(document.address, this.#resourceOf.get(document.root) ?? document);
  }

  /** Notes one schema's address and anchors, and gives the resource that it belongs to. */
  #register(schema: Schema, outer: Resource): Resource {
    const id = outer.draft === 4 ? schema.id : schema.$id;
    const url = typeof id === "string" ? absolute(id, outer.address) : outer.address;
    // Up to draft 7, an anchor is the fragment of an `$id`.
    const [address = "", oldAnchor] = url.split("#");
    const resource =
      address === outer.address
        ? outer
        : { address, root: schema, draft: statedDraft(schema) ?? outer.draft };
    if (!this.#resources.has(address)) this.#resources.set(address, resource);
    this.#resourceOf.set(schema, resource);
    for (const anchor of [oldAnchor, schema.$anchor, schema.$dynamicAnchor]) {
      if (anchor && typeof anchor === "string") this.#anchors.set(`${address}#${anchor}`, schema);
    }
    return resource;
  }
}

function absolute(reference: string, base: string): string {
  if (reference.startsWith("#")) return base + reference;
  return URL.canParse(reference, base) ? new URL(reference, base).href : reference;
}
