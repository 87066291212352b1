import { DOT_SLOT, ROOT_SLOT, type Variable } from "./code.js";

/** Gives out the slots of one template while it is compiled. None is given twice. */
export class Scope {
  /** The slot that `.` means here. */
  dot = DOT_SLOT;
  /**
   * The names that parse here. Go accepts more than it can run: a name counts from the start of
   * its `:=` or `=` to the end of the whole block, `else` included.
   */
  readonly names = ["$"];
  readonly #visible = new Map<string, Variable | undefined>([
    ["$", { name: "$", slot: ROOT_SLOT }],
  ]);
  readonly #declared: Variable[] = [];
  #lastSlot = DOT_SLOT;

  newSlot(): number {
    return ++this.#lastSlot;
  }

  declare(name: string): number {
    const variable = { name, slot: this.newSlot(), outer: this.#visible.get(name) };
    this.#declared.push(variable);
    this.#visible.set(name, variable);
    return variable.slot;
  }

  resolve(name: string): Variable {
    return this.#visible.get(name) ?? { name };
  }

  /** Give it to `leave`, which forgets what has been declared since. */
  enter(): number {
    return this.#declared.length;
  }

  leave(entered: number): void {
    while (this.#declared.length > entered) {
      const variable = this.#declared.pop();
      if (variable) this.#visible.set(variable.name, variable.outer);
    }
  }
}
