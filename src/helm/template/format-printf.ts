import { codePointOf, encodeRune, splitRunes } from "./bytes.js";
import { formatValue, formatWith } from "./format.js";
import type { Directive } from "./format-scalar.js";
import { type Budget, checkBytes } from "./limits.js";
import { integerOf, typeOf, type Value } from "./value.js";

/** Go refuses a width, precision or index that has grown past this. */
const LARGEST_NUMBER = 1_000_000;

/** Go's `fmt.Sprintf`, on byte strings. A mistake never fails: it is marked, as `%!d(MISSING)`. */
export function sprintf(format: string, values: readonly Value[], budget: Budget): string {
  return new Printf(format, values, budget).run();
}

class Printf {
  readonly #format: string;
  readonly #values: readonly Value[];
  readonly #budget: Budget;
  #output = "";
  #at = 0;
  #nextValue = 0;
  #reordered = false;
  #badIndex = false;
  /** Found once, so that many unclosed brackets do not each search to the end. */
  #lastBracket: number | undefined;

  constructor(format: string, values: readonly Value[], budget: Budget) {
    this.#budget = budget;
    this.#format = format;
    this.#values = values;
  }

  run(): string {
    const format = this.#format;
    for (let percent; (percent = format.indexOf("%", this.#at)) >= 0;) {
      this.#write(format.slice(this.#at, percent));
      this.#at = percent + 1;
      this.#directive();
    }
    this.#write(format.slice(this.#at));
    if (!this.#reordered && this.#nextValue < this.#values.length) this.#extras();
    return this.#output;
  }

  #write(text: string): void {
    this.#budget.advance(1);
    this.#output += text;
    checkBytes(this.#output.length);
  }

  #accept(character: string): boolean {
    if (this.#format[this.#at] !== character) return false;
    this.#at++;
    return true;
  }

  #directive(): void {
    const value = this.#values[this.#nextValue];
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
    else if (this.#nextValue >= this.#values.length) this.#write(`%!${directive.verb}(MISSING)`);
    else this.#write(formatWith(this.#values[this.#nextValue++], directive, this.#budget));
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
    if (this.#at + 1 < this.#format.length && this.#accept(".")) {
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

    const [rune] = splitRunes(this.#format.slice(this.#at, this.#at + 4));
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
    while (characters.includes(this.#format[this.#at] ?? "end")) this.#at++;
    return this.#format.slice(start, this.#at);
  }

  #number(): number | undefined {
    const digits = this.#run("0123456789");
    if (digits === "") return undefined;
    if (!isTooLong(digits)) return Number(digits);
    this.#at = this.#format.length;
    return undefined;
  }

  #numberFromValue(): number | undefined {
    if (this.#nextValue >= this.#values.length) return undefined;
    const number = Number(integerOf(this.#values[this.#nextValue++]));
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
      this.#at + 1 < this.#format.length &&
      this.#at <= (this.#lastBracket ??= this.#format.lastIndexOf("]"));
    const digits = closes ? this.#format.slice(this.#at, this.#format.indexOf("]", this.#at)) : "";
    if (closes) this.#at += digits.length + 1;
    const wellFormed = /^\d+$/.test(digits) && !isTooLong(digits);
    const position = wellFormed ? Number(digits) : 0;
    if (position >= 1 && position <= this.#values.length) this.#nextValue = position - 1;
    else this.#badIndex = true;
    return wellFormed;
  }

  #extras(): void {
    for (const [index, value] of this.#values.slice(this.#nextValue).entries()) {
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
