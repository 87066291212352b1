import type { Methods } from "./function.js";

/**
 * A Go value, as templates see it.
 *
 * | Go                              | Here                                       |
 * | ------------------------------- | ------------------------------------------ |
 * | no value (`<no value>`)         | `undefined`, which only the engine meets   |
 * | `nil`                           | `null`                                     |
 * | `string`                        | a byte string: see `bytes.ts`              |
 * | `float64`                       | `number`                                   |
 * | `int`                           | `bigint`                                   |
 * | `int64`, `uint8`, `Duration`... | `Integer`                                  |
 * | `[]interface{}`                 | an array                                   |
 * | `map[string]interface{}`        | a `Map`, so that no prototype is reachable |
 * | other slices and maps           | the same, marked by `withType`             |
 * | `[]byte`                        | `Bytes`                                    |
 * | a struct, or a pointer to one   | `Struct`                                   |
 */
export type Value =
  | undefined
  | null
  | boolean
  | string
  | number
  | bigint
  | Integer
  | Complex
  | Bytes
  | Struct
  | List
  | Dict;

const TYPE = Symbol("Go type");

export type List = Value[] & { [TYPE]?: GoType };
export type Dict = Map<string, Value> & { [TYPE]?: GoType };

/** What a value's shape does not say. One with methods belongs to one value, and closes over it. */
interface GoType {
  /** As `%T` prints it. A struct whose name starts with `*` is reached through a pointer. */
  readonly name: string;
  /** The type of a slice's or map's elements, such as `string`, if not `interface {}`. */
  readonly element?: string;
  /** Marks a nil slice or map, which prints as an empty one but is `null` in JSON. */
  readonly nil?: boolean;
  readonly methods?: Methods;
  /** The `String` method that printing uses. Templates can call it too. */
  readonly string?: () => string;
  /** What an action writes, where `String` needs a pointer and so no function's printing uses it. */
  readonly output?: () => string;
  /** Gives a map's copy this type with methods of its own. Needed if the map can change. */
  readonly adopt?: (copy: Dict) => Dict;
  /** The value to write as JSON or YAML in place of this one. */
  readonly json?: () => Value;
}

type IntegerKind = `${"int" | "uint"}${"" | 8 | 16 | 32 | 64}`;

/** An integer of any type but plain `int`. */
export class Integer {
  constructor(
    readonly value: bigint,
    readonly kind: IntegerKind,
    /** For a named type, such as `time.Duration`. */
    readonly type?: GoType,
  ) {}
}

/** A `complex128`, which only a literal such as `2i` makes. */
export class Complex {
  constructor(
    readonly real: number,
    readonly imaginary: number,
  ) {}
}

/** A `[]byte`. */
export class Bytes {
  constructor(readonly data: string) {}
}

/** A struct with its fields in declared order. Extend it to carry what templates cannot see. */
export class Struct {
  constructor(
    readonly type: GoType,
    readonly fields: ReadonlyMap<string, Value> = new Map(),
  ) {}

  /** Compares what is kept out of the fields, and shows only through `String`. */
  hasStateOf(other: Struct): boolean {
    return this.type.string?.() === other.type.string?.();
  }
}

/** An `int64`, wrapping on overflow as Go does. */
export function int64(value: bigint): Integer {
  return new Integer(BigInt.asIntN(64, value), "int64");
}

/** Gives a new array or `Map` its Go type, in place. Copies made by `slice` or `map` lose it. */
export function withType<T extends List | Dict>(collection: T, type: GoType | undefined): T {
  if (type) collection[TYPE] = type;
  return collection;
}

const STRING_LIST: GoType = { name: "[]string", element: "string" };

/** Marks a new array as a `[]string`. */
export function stringList(items: string[]): List {
  return withType<List>(items, STRING_LIST);
}

export function nilList(element = "interface {}"): List {
  return withType<List>([], { name: `[]${element}`, element, nil: true });
}

export function nilDict(element = "interface {}"): Dict {
  return withType<Dict>(new Map(), { name: `map[string]${element}`, element, nil: true });
}

/** Nil itself, or a nil slice or map. */
export function isNil(value: Value): boolean {
  return value === undefined || value === null || goTypeOf(value)?.nil === true;
}

export function isList(value: Value): value is List {
  return Array.isArray(value);
}

export function isDict(value: Value): value is Dict {
  return value instanceof Map;
}

/** The elements of any slice, `[]byte` included. */
export function itemsOf(value: Value): readonly Value[] | undefined {
  if (isList(value)) return value;
  return value instanceof Bytes
    ? Array.from(value.data, (_, at) => byteAt(value.data, at))
    : undefined;
}

const BYTES = Array.from({ length: 256 }, (_, byte) => new Integer(BigInt(byte), "uint8"));

export function byteAt(bytes: string, index: number): Value {
  return BYTES[bytes.charCodeAt(index)];
}

/** The number in an integer of any type. */
export function integerOf(value: Value): bigint | undefined {
  if (typeof value === "bigint") return value;
  return value instanceof Integer ? value.value : undefined;
}

/** Keys in Go's order, which for byte strings is JavaScript's default. */
export function sortedKeys(dict: Dict): string[] {
  return [...dict.keys()].sort();
}

export function goTypeOf(value: Value): GoType | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  if (isList(value) || isDict(value)) return value[TYPE];
  return value instanceof Struct || value instanceof Integer ? value.type : undefined;
}

export function elementTypeOf(collection: List | Dict): string {
  return collection[TYPE]?.element ?? "interface {}";
}

type Kind =
  | IntegerKind
  | "invalid"
  | "bool"
  | "string"
  | "float64"
  | "complex128"
  | "slice"
  | "map"
  | "struct"
  | "ptr";

/** As `reflect.Kind` prints. */
export function kindOf(value: Value): Kind {
  if (typeof value === "string") return "string";
  if (typeof value === "boolean") return "bool";
  if (typeof value === "number") return "float64";
  if (typeof value === "bigint") return "int";
  if (value === undefined || value === null) return "invalid";
  if (isDict(value)) return "map";
  if (value instanceof Integer) return value.kind;
  if (value instanceof Struct) return value.type.name.startsWith("*") ? "ptr" : "struct";
  return value instanceof Complex ? "complex128" : "slice";
}

/** As `%T` prints. */
export function typeOf(value: Value): string {
  const named = goTypeOf(value)?.name;
  if (named !== undefined) return named;
  if (value === undefined || value === null) return "<nil>";
  if (isDict(value)) return "map[string]interface {}";
  if (isList(value)) return "[]interface {}";
  return value instanceof Bytes ? "[]uint8" : kindOf(value);
}

/** What `if` decides. */
export function isTrue(value: Value): boolean {
  if (typeof value !== "object") return Boolean(value) || Number.isNaN(value);
  if (value === null) return false;
  if (isDict(value)) return value.size > 0;
  if (isList(value)) return value.length > 0;
  if (value instanceof Integer) return value.value !== 0n;
  if (value instanceof Bytes) return value.data !== "";
  return value instanceof Struct || value.real !== 0 || value.imaginary !== 0;
}

/** What a map gives for a key that it lacks. */
export function zeroElement(dict: Dict): Value {
  const element = dict[TYPE]?.element;
  if (element === "string") return "";
  return element === "[]uint8" ? new Bytes("") : null;
}

/**
 * The entries of another map, under a Go type of its own. A subchart's `.Values` and its section
 * of the parent's are one map, but only the first has methods.
 */
export class MapView extends Map<string, Value> {
  constructor(private readonly target: Dict) {
    super();
    this.get = target.get.bind(target);
    this.has = target.has.bind(target);
    this.delete = target.delete.bind(target);
    this.clear = target.clear.bind(target);
    this.forEach = target.forEach.bind(target);
    this.keys = target.keys.bind(target);
    this.values = target.values.bind(target);
    this.entries = this[Symbol.iterator] = target.entries.bind(target);
  }

  override get size(): number {
    return this.target.size;
  }

  override set(key: string, value: Value): this {
    this.target.set(key, value);
    return this;
  }
}
