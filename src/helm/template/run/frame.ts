import type { TemplateFunction } from "../function.js";
import type { Budget } from "../limits.js";
import type { Value } from "../value.js";

/** What compiled code needs of the render that runs it. */
export interface Runtime {
  readonly budget: Budget;
  readonly functions: ReadonlyMap<string, TemplateFunction>;
  include(name: string, dot: Value): string;
}

/** One call of one template. All state is here, so compiled code can be shared by renders. */
export interface Frame {
  readonly runtime: Runtime;
  /** Indexed by the slots that `Scope` gives out. */
  readonly variables: Value[];
  output: string;
  /** Where to say that an error happened. */
  line: number;
}

export type Evaluate = (frame: Frame, dot: Value) => Value;

/** Gives each variable a slot while a template is compiled. `$` has the first. */
export class Scope {
  readonly #slots = new Map<string, number | undefined>([["$", 0]]);
  readonly #hidden: [name: string, slot: number | undefined][] = [];
  #nextSlot = 1;
  /** Counts operands as they are compiled, so that a run of statements knows its cost. */
  operands = 0;

  slotOf(name: string): number | undefined {
    return this.#slots.get(name);
  }

  declare(name: string): number {
    this.#hidden.push([name, this.#slots.get(name)]);
    this.#slots.set(name, this.#nextSlot);
    return this.#nextSlot++;
  }

  /** Forgets afterwards the variables that `compile` declares. */
  nested<T>(compile: () => T): T {
    const outer = this.#hidden.length;
    const compiled = compile();
    for (const [name, slot] of this.#hidden.splice(outer).reverse()) this.#slots.set(name, slot);
    return compiled;
  }
}
