import {
  type Directive,
  formatComplex,
  formatFloat,
  formatInteger,
  formatString,
  pad,
} from "./format-scalar.js";
import { type Budget, checkBytes, checkDepth, checkItems } from "./limits.js";
import {
  Bytes,
  Complex,
  type Dict,
  goTypeOf,
  Integer,
  isDict,
  itemsOf,
  kindOf,
  sortedKeys,
  Struct,
  typeOf,
  type Value,
} from "./value.js";

const DEFAULT: Directive = { verb: "v" };
/** Stands in for an address, which differs between two runs of Go too. */
const ADDRESS = 0xc000000000n;
const SPACE = 0x20;
const ZERO = 0x30;

/** Go's `%v`, as a byte string. */
export function formatValue(value: Value): string {
  if (typeof value === "string") return value;
  if (typeof value === "boolean" || typeof value === "bigint") return String(value);
  if (typeof value === "number" && Number.isInteger(value) && value > 0 && value < 1e6)
    return String(value);
  return formatWith(value, DEFAULT);
}

/** What an action writes. Unlike `%v`, it follows a pointer, and has its own word for nil. */
export function formatOutput(value: Value): string {
  if (value === undefined || value === null) return "<no value>";
  const text = goTypeOf(value)?.output?.() ?? formatValue(value);
  return value instanceof Struct && !value.type.string && text.startsWith("&")
    ? text.slice(1)
    : text;
}

/** Go's `fmt.Sprint`: a space goes between two operands if neither is a string. */
export function sprint(values: readonly Value[]): string {
  let text = "";
  for (const [index, value] of values.entries()) {
    if (index > 0 && typeof value !== "string" && typeof values[index - 1] !== "string")
      text += " ";
    text += formatValue(value);
    checkBytes(text.length);
  }
  return text;
}

/** One value under one directive of `printf`. */
export function formatWith(value: Value, directive: Directive, budget?: Budget): string {
  return new Printer(budget).operand(value, directive);
}

/** Walks one value, which may hold one part very many times, or itself. */
class Printer {
  #visited = 0;
  #callsStringers = true;

  constructor(private readonly budget: Budget | undefined) {}

  operand(value: Value, directive: Directive): string {
    const { verb } = directive;
    if (value === undefined || value === null) {
      return verb === "v" || verb === "T" ? pad("<nil>", directive) : `%!${verb}(<nil>)`;
    }
    if (verb === "T") return formatString(typeOf(value), { ...directive, verb: "s" }) ?? "";
    if (verb === "p" && ["map", "slice", "ptr"].includes(kindOf(value))) return address(directive);
    if (verb === "p" || verb === "w") return this.#mismatch(value, directive);
    return this.#value(value, directive, 0);
  }

  #value(value: Value, directive: Directive, depth: number): string {
    checkItems(this.#visited++);
    if (value === undefined || value === null)
      return directive.goSyntax ? "interface {}(nil)" : "<nil>";
    const stringer =
      this.#callsStringers && !directive.goSyntax ? goTypeOf(value)?.string : undefined;
    return (
      (stringer && formatString(stringer(), directive)) ??
      this.#byKind(value, directive, depth) ??
      this.#mismatch(value, directive)
    );
  }

  #byKind(value: NonNullable<Value>, directive: Directive, depth: number): string | undefined {
    if (typeof value === "string") return formatString(value, directive);
    if (typeof value === "number") {
      this.budget?.spend(stepsToExpand(value));
      return formatFloat(value, directive);
    }
    if (typeof value === "bigint") return formatInteger(value, false, directive);
    if (typeof value === "boolean") {
      return directive.verb === "v" || directive.verb === "t"
        ? pad(String(value), directive)
        : undefined;
    }
    if (value instanceof Integer)
      return formatInteger(value.value, value.kind.startsWith("u"), directive);
    if (value instanceof Complex) {
      this.budget?.spend(stepsToExpand(value.real) + stepsToExpand(value.imaginary));
      return formatComplex(value, directive);
    }
    checkDepth(depth);
    if (value instanceof Struct) return this.#struct(value, directive, depth);
    if (directive.goSyntax && goTypeOf(value)?.nil) return `${typeOf(value)}(nil)`;
    if (isDict(value)) return this.#map(value, directive, depth);
    if (value instanceof Bytes && /^[sqxX]$/.test(directive.verb))
      return formatString(value.data, directive);
    // A chart that prints its whole context prints each of its files so, which can be megabytes.
    if (value instanceof Bytes && directive === DEFAULT) return formatBytes(value.data);
    const items = join(itemsOf(value) ?? [], directive, (item) =>
      this.#value(item, directive, depth + 1),
    );
    if (!directive.goSyntax) return `[${items}]`;
    return `${value instanceof Bytes && depth === 0 ? "[]byte" : typeOf(value)}{${items}}`;
  }

  #map(dict: Dict, directive: Directive, depth: number): string {
    const part = (value: Value): string => this.#value(value, directive, depth + 1);
    const entries = join(
      sortedKeys(dict),
      directive,
      (key) => `${part(key)}:${part(dict.get(key))}`,
    );
    return directive.goSyntax ? `${typeOf(dict)}{${entries}}` : `map[${entries}]`;
  }

  #struct(struct: Struct, directive: Directive, depth: number): string {
    const isPointer = kindOf(struct) === "ptr";
    if (isPointer && depth > 0) return address({ ...directive, sharp: false });
    const named = directive.goSyntax === true || directive.fieldNames === true;
    const fields = join(
      [...struct.fields],
      directive,
      ([name, value]) => (named ? `${name}:` : "") + this.#value(value, directive, depth + 1),
    );
    const name = directive.goSyntax ? struct.type.name.replace("*", "") : "";
    return `${isPointer ? "&" : ""}${name}{${fields}}`;
  }

  #mismatch(value: Value, directive: Directive): string {
    this.#callsStringers = false;
    const shown = this.operand(value, { ...directive, verb: "v" });
    this.#callsStringers = true;
    return `%!${directive.verb}(${typeOf(value)}=${shown})`;
  }
}

/** `%v` of a `[]byte`, such as `[104 105]`. */
function formatBytes(data: string): string {
  checkBytes(2 * data.length);
  const text = Buffer.allocUnsafe(4 * data.length);
  let length = 0;
  for (let at = 0; at < data.length; at++) {
    const byte = data.charCodeAt(at);
    if (at > 0) text[length++] = SPACE;
    if (byte >= 100) text[length++] = ZERO + Math.floor(byte / 100);
    if (byte >= 10) text[length++] = ZERO + (Math.floor(byte / 10) % 10);
    text[length++] = ZERO + (byte % 10);
  }
  return `[${text.toString("latin1", 0, length)}]`;
}

/** Rounding a float takes all of its digits, of which there are hundreds at either end of the range. */
function stepsToExpand(value: number): number {
  const powerOfTen = Math.abs(Math.log10(Math.abs(value)));
  return 30 + (Number.isFinite(powerOfTen) ? Math.ceil(powerOfTen) : 0);
}

function address(directive: Directive): string {
  return formatInteger(ADDRESS, true, { ...directive, verb: "x", sharp: !directive.sharp }) ?? "";
}

function join<T>(
  items: readonly T[],
  { goSyntax }: Directive,
  format: (item: T) => string,
): string {
  let length = 0;
  const parts = items.map((item) => {
    const part = format(item);
    checkBytes((length += part.length));
    return part;
  });
  return parts.join(goSyntax ? ", " : " ");
}
