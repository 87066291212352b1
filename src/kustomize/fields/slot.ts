import { isRecord, type KubeObject, type KubewrightError } from "../../core/internal.js";
import {
  fieldAt,
  type FieldPath,
  formatFieldPath,
  parseYaml,
  YamlError,
  resolveKustomizeScalar,
  type ScalarStyle,
  setField,
  setStyle,
  spellingOf,
  styleOf,
} from "../../manifest/internal.js";
import { isQuoted } from "../../patch/internal.js";
import { buildError, type Resource } from "../resource.js";
import type { Field, Shape } from "./lookup.js";
import { fits, looksTyped, tagOfPlain } from "./scalar-types.js";

/** The style of a scalar that a transformer wrote without a type. Its text alone gives it one. */
class Untyped {
  constructor(
    readonly spelling: string,
    readonly value: unknown,
  ) {}
}

/** The style of text in a scalar of another type. A later step may still overwrite or remove it. */
class Mistyped {
  constructor(
    readonly spelling: string,
    readonly value: string,
    readonly tag: string,
  ) {}
}

const WITH_MISTYPED = new WeakSet<Resource>();

/** Fields of an object that kustomize holds as one YAML node, so that a change to one changes all. */
const TIES = new WeakMap<KubeObject, readonly (readonly Slot[])[]>();

/** Resources that were given an untyped scalar which does not read as a string. */
export const WITH_UNTYPED = new WeakSet<Resource>();

const SHAPES: Readonly<Record<Shape, string>> = {
  map: "a map",
  list: "a list",
  scalar: "a single value",
  null: "null",
};

const TYPES: Readonly<Record<string, string>> = {
  "!!null": "null",
  "!!bool": "a boolean",
  "!!int": "an integer",
  "!!float": "a number",
  "!!timestamp": "a date",
};

/** What a replacement copies: a field of its source, or some text. */
export type Copied = Pick<Slot, "shape" | "text" | "value" | "isQuoted" | "tag">;

/** A place in a resource that holds a value. It writes scalars as kustomize's YAML nodes do. */
export class Slot implements Field<Slot> {
  readonly #resource: Resource;
  readonly #parent: Slot | undefined;
  readonly #holder: object;
  readonly #key: string | number;

  private constructor(resource: Resource, holder: object, key: string | number, parent?: Slot) {
    this.#resource = resource;
    this.#holder = holder;
    this.#key = key;
    this.#parent = parent;
  }

  /** The whole object. */
  static of(resource: Resource): Slot {
    return new Slot(resource, resource, "object");
  }

  get value(): unknown {
    return (this.#holder as Record<string | number, unknown>)[this.#key];
  }

  get path(): FieldPath {
    return this.#parent ? [...this.#parent.path, this.#key] : [];
  }

  get shape(): Shape {
    const { value } = this;
    if (typeof value === "object" && value !== null) return Array.isArray(value) ? "list" : "map";
    return (value ?? null) === null && !this.#isUntyped ? "null" : "scalar";
  }

  /** A scalar's text as it was written. That of a map or a list is empty. */
  get text(): string {
    const { shape } = this;
    return shape === "map" || shape === "list" ? "" : spellingOf(this.#holder, this.#key);
  }

  get style(): ScalarStyle | undefined {
    return styleOf(this.#holder, this.#key);
  }

  get isQuoted(): boolean {
    return isQuoted(this.#holder, this.#key);
  }

  get written(): string {
    return this.isQuoted ? JSON.stringify(this.text) : this.text;
  }

  /** The tag of a scalar's type. It is empty if the text alone decides. */
  get tag(): string {
    if (this.#isUntyped) return "";
    const { style } = this;
    if (style instanceof Mistyped && style.value === this.value) return style.tag;
    return this.value === this.text ? "!!str" : tagOfPlain(this.text);
  }

  /** Whether it lies under null or inside a string, where a write leaves the object as it was. */
  get isDetached(): boolean {
    return this.#parent ? this.#parent.value !== this.#holder || this.#parent.isDetached : false;
  }

  get #host(): Slot {
    return this.#parent && this.isDetached ? this.#parent.#host : this;
  }

  get #isUntyped(): boolean {
    const { style } = this;
    return style instanceof Untyped && style.value === this.value;
  }

  get #isOwnAnnotation(): boolean {
    return this.#holder === this.#resource.object.metadata.annotations;
  }

  field(key: string): Slot | undefined {
    const { value } = this.expect("map");
    return isRecord(value) && Object.hasOwn(value, key) ? this.#child(value, key) : undefined;
  }

  /** The values of a map. */
  fields(): Slot[] {
    const { value } = this.expect("map");
    return isRecord(value) ? Object.keys(value).map((key) => this.#child(value, key)) : [];
  }

  items(): Slot[] {
    const { value } = this.expect("list");
    return Array.isArray(value) ? value.map((_, index) => this.#child(value, index)) : [];
  }

  /** What is added to null is lost, as it is in kustomize. */
  add(key: string, shape: Shape): Slot {
    const { value } = this.expect("map");
    return this.#child(isRecord(value) ? value : {}, key).reset(shape);
  }

  append(shape: Shape): Slot {
    const { value } = this.expect("list");
    const list = Array.isArray(value) ? value : [];
    return this.#child(list, list.length).reset(shape);
  }

  /** The document in a string. It is a copy, so what is written to it is lost. */
  opened(): Slot {
    try {
      const documents = parseYaml(this.text, { dialect: "kustomize" });
      if (this.text.trim() !== "") return this.#child(documents, 0);
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
    }
    throw this.error("must be a map or a list, or a string that holds JSON or YAML");
  }

  /** Makes it an empty map, an empty list or a blank scalar. */
  reset(shape: Shape): this {
    if (shape === "map" || shape === "list") this.set(shape === "map" ? {} : []);
    else this.set(null, new Untyped("", null));
    return this;
  }

  /** Null passes for any shape. */
  expect(shape: Shape): this {
    const own = this.shape;
    if (own === shape || own === "null") return this;
    throw this.error(`must be ${SHAPES[shape]}, and is ${SHAPES[own]}`);
  }

  error(problem: string): KubewrightError {
    // The keys inside a string are part of its value, which may be secret.
    if (this.isDetached) return this.#host.error(`holds a field that ${problem}`);
    const { path } = this;
    const subject = path.length > 0 ? formatFieldPath(path) : "the object";
    return buildError(`${subject} ${problem}.`, this.#resource.object, path);
  }

  set(value: unknown, style?: ScalarStyle): void {
    const tie = TIES.get(this.#resource.object)?.find((slots) =>
      slots.some((slot) => slot.#holder === this.#holder && slot.#key === this.#key),
    );
    for (const slot of tie ?? [this]) slot.#store(value, style);
  }

  /** Makes it a string, whatever the text. */
  setString(text: string): void {
    const isNew = this.expect("scalar").#isUntyped && this.text === "";
    this.setStringAs(text, this.isQuoted || (isNew && looksTyped(text)));
  }

  setStringAs(text: string, inQuotes: boolean): void {
    this.set(text, inQuotes ? "quoted" : { spelling: text, value: text });
  }

  /** Puts the text where the old one stood, so it is a string only if quotes or its look say so. */
  setText(text: string): void {
    if (this.expect("scalar").isQuoted) {
      this.set(text, "quoted");
      return;
    }
    const value = resolveKustomizeScalar(text);
    if (looksTyped(text)) WITH_UNTYPED.add(this.#resource);
    this.set(value, new Untyped(text, value));
  }

  /** Changes the text and keeps the type. An annotation is always printed as a string. */
  retext(text: string): void {
    const { tag } = this;
    if (tag === "") this.setText(text);
    else if (tag === "!!str" || this.#isOwnAnnotation) this.setString(text);
    else if (fits(text, tag)) {
      const value = resolveKustomizeScalar(text);
      this.set(value, { spelling: text, value });
    } else {
      WITH_MISTYPED.add(this.#resource);
      this.set(text, new Mistyped(text, text, tag));
    }
  }

  /** Marks fields of one resource as a single scalar. */
  static tie(slots: readonly Slot[]): void {
    const [first, second] = slots;
    if (!first || !second) return;
    const { object } = first.#resource;
    TIES.set(object, [...(TIES.get(object) ?? []), slots]);
  }

  /** Of each tie, the paths of the fields that the object still has. */
  static tiesOf(object: KubeObject): FieldPath[][] {
    return (TIES.get(object) ?? []).map((slots) =>
      slots
        .filter((slot) => fieldAt(object, slot.path.slice(0, -1)) === slot.#holder)
        .map(({ path }) => path),
    );
  }

  static at(resource: Resource, path: FieldPath): Slot | undefined {
    if (fieldAt(resource.object, path) === undefined) return undefined;
    return path.reduce((slot, key) => slot.#child(slot.value as object, key), Slot.of(resource));
  }

  #child(holder: object, key: string | number): Slot {
    return new Slot(this.#resource, holder, key, this);
  }

  #store(value: unknown, style: ScalarStyle | undefined): void {
    const holder = this.#holder as Record<string, unknown>;
    setField(holder, String(this.#key), value);
    setStyle(holder, this.#key, style);
    if (this.#isOwnAnnotation) setField(holder, String(this.#key), this.text);
  }
}

/** To be called wherever kustomize turns a resource into JSON, which is when a wrong type fails. */
export function checkTypes(resource: Resource): void {
  const check = (slot: Slot): void => {
    const { shape, style } = slot;
    if (shape === "map" || shape === "list") {
      (shape === "map" ? slot.fields() : slot.items()).forEach(check);
    } else if (style instanceof Mistyped && style.value === slot.value) {
      throw slot.error(
        `is ${TYPES[style.tag]}, and the value that a replacement gave it is not. To let it take any text, write it in quotes`,
      );
    }
  };
  if (WITH_MISTYPED.has(resource)) check(Slot.of(resource));
}
