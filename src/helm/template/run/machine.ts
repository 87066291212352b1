import { locate } from "../failure.js";
import { formatOutput } from "../format.js";
import { type Result, type Signature, TemplateError } from "../function.js";
import { type Budget, LimitError, MAX_CALL_DEPTH, MAX_INCLUDE_DEPTH } from "../limits.js";
import type { CallSite, Instruction } from "../syntax/code.js";
import { isTrue, type Value } from "../value.js";
import { chargeFormatting } from "./builtins.js";
import { blame, call, charged, receive } from "./calls.js";
import type { Definition, Environment } from "./environment.js";
import { followFields, requireMethod } from "./fields.js";
import { Frame } from "./frame.js";

const STEPS_PER_TEMPLATE = 4;
const TEMPLATE_CALL: Signature = { fixed: ["string", "any"], variadic: undefined };

/**
 * Runs one template to its end. Its calls are on a stack of its own and not on JavaScript's, so it
 * can pause at any instruction, and recursion goes as deep as in Helm.
 */
export class Machine {
  readonly #environment: Environment;
  readonly #budget: Budget;
  readonly #frames: Frame[] = [];
  readonly #stack: Value[] = [];
  /** How many calls of `include` are open, by name. */
  readonly #included = new Map<string, number>();

  constructor(environment: Environment) {
    this.#environment = environment;
    this.#budget = environment.budget;
  }

  async run(name: string, dot: Value): Promise<string> {
    const budget = this.#budget;
    let result = "";
    try {
      this.#enter(this.#environment.template(name), dot, (output) => {
        result = withoutNoValue(output);
      });
      while (this.#frames.length > 0) {
        const pending = this.#proceed();
        if (pending) this.#stack.push(charged(await budget.waitFor(pending), budget));
        if (budget.isPauseDue) await budget.pause();
      }
      return result;
    } catch (error) {
      throw this.#frames.reduceRight(
        (inner, frame) => locate(inner, frame.definition.file, frame.line),
        error,
      );
    }
  }

  /** Goes on until the end, a pause, or a function whose result has to be awaited. */
  #proceed(): Promise<Value> | undefined {
    const budget = this.#budget;
    const frames = this.#frames;
    for (let frame; !budget.isPauseDue && (frame = frames[frames.length - 1]);) {
      const instruction = frame.definition.code[frame.at];
      if (instruction === undefined) {
        budget.spendBytes(frame.output.length);
        frames.pop();
        frame.finish(frame.output);
        continue;
      }
      frame.at++;
      budget.spend(1);
      const pending = this.#execute(instruction, frame);
      if (pending) return pending;
    }
    return undefined;
  }

  #execute(instruction: Instruction, frame: Frame): Promise<Value> | undefined {
    const stack = this.#stack;
    const budget = this.#budget;
    switch (instruction.op) {
      case "dot":
        stack.push(frame.slots[instruction.slot]);
        break;
      case "fields": {
        const { chain, slot } = instruction;
        stack.push(
          followFields(slot === undefined ? stack.pop() : frame.slots[slot], chain, budget),
        );
        break;
      }
      case "call": {
        const callee = this.#environment.function(instruction.name);
        return this.#deliver(call(callee, instruction, this.#arguments(instruction), budget));
      }
      case "constant":
        stack.push(instruction.value);
        break;
      case "text":
        frame.write(instruction.text);
        break;
      case "variable":
        stack.push(frame.slots[frame.slotOf(instruction.variable, budget)]);
        break;
      case "if":
        if (!isTrue(stack.pop())) frame.at = instruction.to.at;
        break;
      case "print": {
        const value = this.#popPipeline();
        if (typeof value === "string") frame.write(value);
        else frame.write(chargeFormatting(formatOutput(value), [value], budget));
        break;
      }
      case "unwrap":
        stack.push(this.#popPipeline());
        break;
      case "and":
      case "or": {
        const value = stack.pop();
        if (isTrue(value) !== (instruction.op === "or")) break;
        if (instruction.isPiped) stack.pop();
        stack.push(value);
        frame.at = instruction.to.at;
        break;
      }
      case "declare":
        stack.push((frame.slots[instruction.slot] = this.#popPipeline()));
        break;
      case "assign":
        stack.push((frame.slots[frame.slotOf(instruction.variable, budget)] = this.#popPipeline()));
        break;
      case "drop":
        stack.pop();
        break;
      case "jump":
        frame.at = instruction.to.at;
        break;
      case "with":
        if (!isTrue((frame.slots[instruction.slot] = stack.pop()))) frame.at = instruction.to.at;
        break;
      case "range":
        frame.beginRange(instruction.range, this.#popPipeline(), budget);
        if (!frame.turn(instruction.range)) frame.at = instruction.to.at;
        break;
      case "next":
        if (frame.turn(instruction.range)) frame.at = instruction.to.at;
        break;
      case "include":
      case "tpl":
        this.#callTemplate(instruction);
        break;
      case "template": {
        const definition = this.#environment.template(instruction.name);
        this.#enter(definition, this.#popPipeline(), (output) => frame.write(output));
        break;
      }
      case "receiver":
        if (stack.at(-1) !== undefined) {
          requireMethod(stack.at(-1), instruction.name, instruction.path);
          break;
        }
        if (instruction.isPiped) stack.splice(-2, 1);
        frame.at = instruction.to.at;
        break;
      case "method": {
        const [receiver] = stack.splice(-1 - instruction.operands, 1);
        const method = requireMethod(receiver, instruction.name);
        return this.#deliver(call(method, instruction, this.#arguments(instruction), budget));
      }
      case "fail":
        throw new TemplateError(instruction.message);
    }
    return undefined;
  }

  /** A pipeline turns nil into no value. */
  #popPipeline(): Value {
    return this.#stack.pop() ?? undefined;
  }

  #arguments({ operands, isPiped }: CallSite): Value[] {
    const values = this.#stack.splice(this.#stack.length - operands);
    if (isPiped) values.push(this.#popPipeline());
    return values;
  }

  #deliver(result: Result): Promise<Value> | undefined {
    if (result instanceof Promise) return result;
    this.#stack.push(result);
    return undefined;
  }

  #callTemplate(site: CallSite): void {
    const received = receive(TEMPLATE_CALL, site, this.#arguments(site), this.#budget);
    const [text, dot] = received as [string, Value];
    try {
      if (site.name === "include") this.#include(text, dot ?? undefined);
      else this.#tpl(text, dot ?? undefined);
    } catch (error) {
      throw blame(site.name, error);
    }
  }

  #include(name: string, dot: Value): void {
    const open = this.#included.get(name) ?? 0;
    if (open > MAX_INCLUDE_DEPTH) throw tooDeep(`one includes itself over ${MAX_INCLUDE_DEPTH}`);
    this.#included.set(name, open + 1);
    this.#enter(this.#environment.template(name), dot, (output) => {
      this.#included.set(name, open);
      this.#stack.push(output);
    });
  }

  #tpl(text: string, dot: Value): void {
    if (!text.includes("{{")) {
      this.#stack.push(withoutNoValue(text));
      return;
    }
    const { definition, close } = this.#environment.open(text);
    this.#enter(definition, dot, (output) => {
      close();
      this.#stack.push(withoutNoValue(output));
    });
  }

  #enter(definition: Definition, dot: Value, finish: (output: string) => void): void {
    this.#budget.spend(STEPS_PER_TEMPLATE);
    if (this.#frames.length > MAX_CALL_DEPTH) throw tooDeep(`they nest over ${MAX_CALL_DEPTH}`);
    this.#frames.push(new Frame(definition, dot, finish));
  }
}

function tooDeep(excess: string): LimitError {
  return new LimitError(`templates call each other too deeply: ${excess} times`);
}

function withoutNoValue(output: string): string {
  return output.replaceAll("<no value>", "");
}
