import { decodeText } from "../bytes.js";
import { TemplateError } from "../function.js";
import { type Budget, checkBytes } from "../limits.js";
import { DOT_SLOT, type Range, ROOT_SLOT, type Variable } from "../syntax/code.js";
import type { Value } from "../value.js";
import type { Definition } from "./environment.js";
import { type Sequence, sequenceOf } from "./sequence.js";

/** A range that is under way, and the slots of its variables. */
interface Loop {
  readonly sequence: Sequence;
  readonly key: number | undefined;
  readonly element: number | undefined;
  turns: number;
}

/** One call of one template. */
export class Frame {
  /** The next instruction. */
  at = 0;
  output = "";
  /** An empty slot is a hole, since a variable can hold `undefined`. */
  readonly slots: Value[] = [];
  readonly #loops: Loop[] = [];

  constructor(
    readonly definition: Definition,
    dot: Value,
    /** Hands the output to the caller. */
    readonly finish: (output: string) => void,
  ) {
    this.slots[ROOT_SLOT] = this.slots[DOT_SLOT] = dot;
  }

  /** Of the instruction that is running. */
  get line(): number {
    return this.definition.code[this.at - 1]?.line ?? 1;
  }

  write(text: string): void {
    this.output += text;
    checkBytes(this.output.length);
  }

  /** The slot of the innermost declaration that has run. */
  slotOf(variable: Variable, budget: Budget): number {
    for (let each: Variable | undefined = variable; each; each = each.outer) {
      if (each.slot !== undefined && each.slot in this.slots) return each.slot;
      budget.spend(1);
    }
    throw new TemplateError(`the variable ${decodeText(variable.name)} is not defined`);
  }

  beginRange({ depth, key, element }: Range, collection: Value, budget: Budget): void {
    const sequence = sequenceOf(collection, budget);
    if (key && !sequence.keyAt) throw new TemplateError("range over an integer takes one variable");
    this.#loops[depth] = {
      sequence,
      key: key && this.slotOf(key, budget),
      element: element && this.slotOf(element, budget),
      turns: 0,
    };
  }

  /** Moves a range to its next element, if it has one. */
  turn({ depth, dot }: Range): boolean {
    const { slots } = this;
    const loop = this.#loops[depth];
    if (!loop || loop.turns >= loop.sequence.length) return false;
    const index = loop.turns++;
    // A `:=` that this turn skips must not keep its value from the last.
    if (slots.length > dot + 1) slots.length = dot + 1;
    slots[dot] = loop.sequence.elementAt(index);
    if (loop.key !== undefined) slots[loop.key] = loop.sequence.keyAt?.(index);
    if (loop.element !== undefined) slots[loop.element] = slots[dot];
    return true;
  }
}
