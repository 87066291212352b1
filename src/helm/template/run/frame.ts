import { decodeText } from "../bytes.js";
import { TemplateError } from "../function.js";
import type { Value } from "../value.js";
import type { Execution } from "./execution.js";

interface Variable {
  value: Value;
}

/** One call of one template. All state is here, so compiled code can be shared by renders. */
export interface Frame {
  readonly runtime: Execution;
  /** Indexed by the slots that `Scope` gives out. */
  readonly variables: (Variable | undefined)[];
  output: string;
  /** Where to say that an error happened. */
  line: number;
}

export type Evaluate = (frame: Frame, dot: Value) => Value;

interface Declaration {
  readonly name: string;
  readonly slot: number;
  /** The one of the same name that this one hides. */
  readonly outer?: Declaration;
}

/** Gives each variable a slot while a template is compiled. `$` has the first. */
export class Scope {
  readonly #visible = new Map<string, Declaration | undefined>([["$", { name: "$", slot: 0 }]]);
  readonly #declared: Declaration[] = [];
  nextSlot = 1;
  /** Counts operands as they are compiled, so that a run of statements knows its cost. */
  operands = 0;

  declare(name: string): number {
    const declaration = { name, slot: this.nextSlot++, outer: this.#visible.get(name) };
    this.#declared.push(declaration);
    this.#visible.set(name, declaration);
    return declaration.slot;
  }

  /** How to find what `name` means here. Its slot is empty if `and` or `or` skipped the `:=`. */
  finder(name: string, line: number): (frame: Frame) => Variable {
    const innermost = this.#visible.get(name);
    return (frame) => {
      for (let declaration = innermost; declaration; declaration = declaration.outer) {
        const variable = frame.variables[declaration.slot];
        if (variable) return variable;
        frame.runtime.budget.spend(1);
      }
      frame.line = line;
      throw new TemplateError(`the variable ${decodeText(name)} is not defined`);
    };
  }

  /** Forgets afterwards the variables that `compile` declares. */
  nested<T>(compile: () => T): T {
    const before = this.#declared.length;
    const compiled = compile();
    for (const { name, outer } of this.#declared.splice(before).reverse())
      this.#visible.set(name, outer);
    return compiled;
  }
}
