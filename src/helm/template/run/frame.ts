import type { TemplateFunction } from "../function.js";
import type { Budget } from "../limits.js";
import type { Value } from "../value.js";

/** What compiled code needs of the render that runs it. */
export interface Runtime {
  readonly budget: Budget;
  readonly functions: ReadonlyMap<string, TemplateFunction>;
  include(name: string, dot: Value): string;
}

export interface Variable {
  value: Value;
}

/** One call of one template. All state is here, so compiled code can be shared by renders. */
export interface Frame {
  readonly runtime: Runtime;
  /** Indexed by the slots that `Scope` gives out. */
  readonly variables: (Variable | undefined)[];
  output: string;
  /** Where to say that an error happened. */
  line: number;
}

export type Evaluate = (frame: Frame, dot: Value) => Value;
