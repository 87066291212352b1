import { TemplateError } from "../../function.js";
import { checkBytes, checkDepth, type Budget } from "../../limits.js";

/** The format has no way to write a value. Some functions fail on this, and some hide it. */
export class EncodingError extends TemplateError {}

/** Text that grows within the render's limits. */
export class Output {
  text = "";

  constructor(readonly budget: Budget) {}

  write(piece: string): void {
    this.text += piece;
    checkBytes(this.text.length);
  }

  /** Call for each value, as the walk reaches it. */
  visit(depth: number): void {
    checkDepth(depth);
    this.budget.spend(3);
  }
}
