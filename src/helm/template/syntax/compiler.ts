import { decodeText } from "../bytes.js";
import { type Instruction, type Label, ParseError, type Program, type Template } from "./code.js";
import { Emitter, newLabel } from "./emitter.js";
import { Lexer } from "./lexer.js";
import { parseString } from "./literals.js";
import { compilePipeline } from "./pipelines.js";

/** Compiles in one pass, with no syntax tree: most of a chart's code runs once or never. */
export function compile(source: string): Program {
  const token = new Lexer(source);
  const out = new Emitter(
    { token, defines: new Map(), functions: new Map(), chains: new Map() },
    0,
  );
  new Statements(out).compile();
  if (token.kind !== "end of file")
    throw new ParseError(`{{${token.kind}}} has no block to belong to`, token.line);
  const { defines, functions } = out.source;
  return { main: templateOf(out.code), defines, functions };
}

function templateOf(code: readonly Instruction[]): Template {
  const blank = code.every(
    (each) => each.op === "text" && !/\P{White_Space}/u.test(decodeText(each.text)),
  );
  return { code, blank };
}

/** Compiles the statements of one template. */
class Statements {
  readonly #out: Emitter;
  /** Where the two keywords lead, inside a range. */
  #jumps: { readonly break: Label; readonly continue: Label } | undefined;
  #ranges = 0;

  constructor(out: Emitter) {
    this.#out = out;
  }

  /** Stops at `else`, `end` or the end of the file. */
  compile(): void {
    const out = this.#out;
    const { token, code, scope } = out;
    const entered = scope.enter();
    for (;;) {
      if (out.sees("text")) {
        code.push({ op: "text", line: token.line, text: token.text });
        token.advance();
      } else if (out.accept("{{") && !out.sees("else") && !out.sees("end")) {
        this.#action();
      } else {
        scope.leave(entered);
        return;
      }
    }
  }

  #action(): void {
    const out = this.#out;
    const { kind, line } = out.token;
    switch (kind) {
      case "if":
      case "with":
      case "range":
        this.#control(kind, line);
        break;
      case "break":
      case "continue":
        if (!this.#jumps) throw new ParseError(`{{${kind}}} is outside any {{range}}`, line);
        out.code.push({ op: "jump", line, to: this.#jumps[kind] });
        out.token.advance();
        out.expect("}}");
        break;
      case "define": {
        if (out.depth > 0) throw new ParseError("{{define}} cannot be inside a block", line);
        const name = this.#quotedName();
        out.expect("}}");
        this.#definition(name, kind, line);
        break;
      }
      case "template":
      case "block":
        this.#template(kind, line);
        break;
      default:
        out.code.push({ op: compilePipeline(out, "}}").length > 0 ? "drop" : "print", line });
    }
  }

  /** Passes a keyword and the name after it. */
  #quotedName(): string {
    const out = this.#out;
    out.token.advance();
    if (!out.sees("string")) out.unexpected("a quoted name");
    const name = parseString(out.token);
    out.token.advance();
    return name;
  }

  #template(keyword: "template" | "block", line: number): void {
    const out = this.#out;
    const name = this.#quotedName();
    if (keyword === "template" && out.accept("}}"))
      out.code.push({ op: "constant", line, value: undefined });
    else compilePipeline(out, "}}");
    out.code.push({ op: "template", line, name });
    if (keyword === "block") this.#definition(name, keyword, line);
  }

  #definition(name: string, keyword: string, line: number): void {
    const { source, depth } = this.#out;
    const inner = new Emitter(source, depth);
    inner.nest();
    new Statements(inner).compile();
    this.#end(keyword, line);
    const template = templateOf(inner.code);
    if (source.defines.get(name)?.blank !== false) source.defines.set(name, template);
    else if (!template.blank)
      throw new ParseError(`"${decodeText(name)}" is defined twice in one file`, line);
  }

  #control(keyword: "if" | "with" | "range", line: number): void {
    const out = this.#out;
    const { scope } = out;
    const names = scope.names.length;
    const entered = scope.enter();
    const end = newLabel();
    out.nest();
    out.token.advance();
    if (keyword === "range") this.#range(line, end);
    else this.#choice(keyword, line, end);
    this.#end(keyword, line);
    out.place(end);
    out.depth--;
    scope.leave(entered);
    if (scope.names.length > names) scope.names.length = names;
  }

  /** A chain of `else if` or `else with` is flat, so that its length does not count as nesting. */
  #choice(keyword: "if" | "with", line: number, end: Label): void {
    const out = this.#out;
    const { code, scope } = out;
    const { dot } = scope;
    do {
      const otherwise = newLabel();
      compilePipeline(out, "}}");
      if (keyword === "if") code.push({ op: "if", line, to: otherwise });
      else code.push({ op: "with", line, slot: (scope.dot = scope.newSlot()), to: otherwise });
      this.compile();
      scope.dot = dot;
      if (!this.#else(otherwise, end)) return;
    } while (out.accept(keyword));
    out.expect("}}");
    this.compile();
  }

  #range(line: number, end: Label): void {
    const out = this.#out;
    const { code, scope } = out;
    const { dot } = scope;
    const outer = this.#jumps;
    const [body, next, otherwise] = [newLabel(), newLabel(), newLabel()];
    const variables = compilePipeline(out, "}}", true).map((name) => scope.resolve(name));
    const element = variables.pop();
    const range = { depth: this.#ranges++, dot: scope.newSlot(), key: variables[0], element };
    code.push({ op: "range", line, range, to: otherwise });
    out.place(body);
    scope.dot = range.dot;
    this.#jumps = { break: end, continue: next };
    this.compile();
    scope.dot = dot;
    this.#ranges--;
    out.place(next);
    code.push({ op: "next", line, range, to: body });
    if (this.#else(otherwise, end)) {
      out.expect("}}");
      // Go lets the range whose `else` this is catch a break, but not a continue.
      this.#jumps = outer && { ...outer, break: end };
      this.compile();
    }
    this.#jumps = outer;
  }

  /** Ends a branch, and says whether `else` follows. */
  #else(otherwise: Label, end: Label): boolean {
    const out = this.#out;
    const { line } = out.token;
    const hasElse = out.accept("else");
    if (hasElse) out.code.push({ op: "jump", line, to: end });
    out.place(otherwise);
    return hasElse;
  }

  #end(opener: string, line: number): void {
    const out = this.#out;
    if (out.sees("else")) throw new ParseError("expected {{end}}, not {{else}}", out.token.line);
    if (!out.accept("end")) throw new ParseError(`{{${opener}}} has no {{end}}`, line);
    out.expect("}}");
  }
}
