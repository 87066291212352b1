import { codePointOf, encodeRune, splitRunes } from "./bytes.js";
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
  integerOf,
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

/** Go refuses a width, precision or index that has grown past this. */
const LARGEST_NUMBER = 1_000_000;

/** Go's `fmt.Sprintf`, on byte strings. A mistake never fails: it is marked, as `%!d(MISSING)`. */
export function sprintf(format: string, values: readonly Value[], budget: Budget): string {
  return new Printf(format, values, budget).run();
}

class Printf {
  #output = "";
  #at = 0;
  #nextValue = 0;
  #reordered = false;
  #badIndex = false;
  /** Found once, so that many unclosed brackets do not each search to the end. */
  #lastBracket: number | undefined;

  constructor(
    private readonly format: string,
    private readonly values: readonly Value[],
    private readonly budget: Budget,
  ) {}

  run(): string {
    const format = this.format;
    for (let percent; (percent = format.indexOf("%", this.#at)) >= 0;) {
      this.#write(format.slice(this.#at, percent));
      this.#at = percent + 1;
      this.#directive();
    }
    this.#write(format.slice(this.#at));
    if (!this.#reordered && this.#nextValue < this.values.length) this.#extras();
    return this.#output;
  }

  #write(text: string): void {
    this.budget.advance(1);
    this.#output += text;
    checkBytes(this.#output.length);
  }

  #accept(character: string): boolean {
    if (this.format[this.#at] !== character) return false;
    this.#at++;
    return true;
  }

  #directive(): void {
    const value = this.values[this.#nextValue];
    // Nearly every directive in a chart is this one.
    if (typeof value === "string" && this.#accept("s")) {
      this.#nextValue++;
      this.#write(value);
      return;
    }
    const directive = this.#parseDirective();
    if (!directive) this.#write("%!(NOVERB)");
    else if (directive.verb === "%") this.#write("%");
    else if (this.#badIndex) this.#write(`%!${directive.verb}(BADINDEX)`);
    else if (this.#nextValue >= this.values.length) this.#write(`%!${directive.verb}(MISSING)`);
    else this.#write(formatWith(this.values[this.#nextValue++], directive, this.budget));
  }

  #parseDirective(): Directive | undefined {
    this.#badIndex = false;
    const flags = this.#run("#0+- ");
    let indexed = this.#index();
    let width: number | undefined;
    if (this.#accept("*")) {
      width = this.#numberFromValue();
      if (width === undefined) this.#write("%!(BADWIDTH)");
      indexed = false;
    } else {
      width = this.#number();
      if (indexed && width !== undefined) this.#badIndex = true;
    }
    let precision: number | undefined;
    if (this.#at + 1 < this.format.length && this.#accept(".")) {
      if (indexed) this.#badIndex = true;
      indexed = this.#index();
      if (this.#accept("*")) {
        precision = this.#precisionFromValue();
        indexed = false;
      } else {
        precision = this.#number() ?? 0;
      }
    }
    if (!indexed) this.#index();

    const [rune] = splitRunes(this.format.slice(this.#at, this.#at + 4));
    if (rune === undefined) return undefined;
    this.#at += rune.length;
    const showsValue = rune === "v" || rune === "w";
    return {
      verb: encodeRune(codePointOf(rune)),
      width: width && Math.abs(width),
      precision,
      minus: flags.includes("-") || (width ?? 0) < 0,
      zero: flags.includes("0"),
      space: flags.includes(" "),
      plus: flags.includes("+") && !showsValue,
      sharp: flags.includes("#") && !showsValue,
      fieldNames: flags.includes("+") && showsValue,
      goSyntax: flags.includes("#") && showsValue,
    };
  }

  /** Reads as many of these characters as follow. */
  #run(characters: string): string {
    const start = this.#at;
    while (characters.includes(this.format[this.#at] ?? "end")) this.#at++;
    return this.format.slice(start, this.#at);
  }

  #number(): number | undefined {
    const digits = this.#run("0123456789");
    if (digits === "") return undefined;
    if (!isTooLong(digits)) return Number(digits);
    this.#at = this.format.length;
    return undefined;
  }

  #numberFromValue(): number | undefined {
    if (this.#nextValue >= this.values.length) return undefined;
    const number = Number(integerOf(this.values[this.#nextValue++]));
    return Math.abs(number) <= LARGEST_NUMBER ? number : undefined;
  }

  #precisionFromValue(): number | undefined {
    const precision = this.#numberFromValue() ?? -1;
    if (precision >= 0) return precision;
    this.#write("%!(BADPREC)");
    return undefined;
  }

  /** Reads `[n]`, and tells whether one was there and well formed. */
  #index(): boolean {
    if (!this.#accept("[")) return false;
    this.#reordered = true;
    const closes =
      this.#at + 1 < this.format.length &&
      this.#at <= (this.#lastBracket ??= this.format.lastIndexOf("]"));
    const digits = closes ? this.format.slice(this.#at, this.format.indexOf("]", this.#at)) : "";
    if (closes) this.#at += digits.length + 1;
    const wellFormed = /^\d+$/.test(digits) && !isTooLong(digits);
    const position = wellFormed ? Number(digits) : 0;
    if (position >= 1 && position <= this.values.length) this.#nextValue = position - 1;
    else this.#badIndex = true;
    return wellFormed;
  }

  #extras(): void {
    for (const [index, value] of this.values.slice(this.#nextValue).entries()) {
      this.#write(index === 0 ? "%!(EXTRA " : ", ");
      this.#write(
        value === undefined || value === null ? "<nil>" : `${typeOf(value)}=${formatValue(value)}`,
      );
    }
    this.#write(")");
  }
}

function isTooLong(digits: string): boolean {
  return Number(digits.slice(0, -1)) > LARGEST_NUMBER;
}
