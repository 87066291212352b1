import { decodeText } from "../bytes.js";
import { MAX_VARIABLES } from "../limits.js";
import { type Chain, type Literal, ParseError } from "./code.js";
import { type Emitter, newLabel } from "./emitter.js";
import { parseCharacter, parseNumber, parseString } from "./literals.js";

const CONSTANTS: ReadonlyMap<string, Literal> = new Map([
  ["true", { value: true }],
  ["false", { value: false }],
  ["nil", { value: null }],
]);

const NO_NAMES: readonly string[] = [];

/** Compiles a pipeline, which leaves its value on the stack. Gives the variables that it sets. */
export function compilePipeline(
  out: Emitter,
  closer: "}}" | ")",
  isRange = false,
): readonly string[] {
  const { token, code, scope } = out;
  const { line } = token;
  const names = token.kind === "variable" ? readTargets(out, isRange) : NO_NAMES;
  const assigns = names.length > 0 && out.accept("=");
  if (names.length > 0 && !assigns) out.accept(":=");
  compileCommand(out, false);
  while (out.accept("|") && !out.sees(closer)) compileCommand(out, true);
  out.expect(closer);
  for (const name of names) {
    if (assigns) code.push({ op: "assign", line, variable: scope.resolve(name) });
    else code.push({ op: "declare", line, slot: scope.declare(name) });
  }
  return names;
}

/** The variables before a `:=` or `=`. Go also lets `range $a, $b` declare `$a` with neither. */
function readTargets(out: Emitter, isRange: boolean): readonly string[] {
  const { token, scope } = out;
  const names: string[] = [];
  const take = (): void => {
    if (!scope.names.includes(token.text) && scope.names.push(token.text) > MAX_VARIABLES)
      throw new ParseError(`over ${MAX_VARIABLES} variables are in scope`, token.line, true);
    names.push(token.text);
    token.advance();
  };
  if (isRange && token.precedesComma()) {
    take();
    token.advance();
    if (!out.sees("variable")) out.unexpected("a variable");
  }
  if (token.precedesAssignment()) take();
  return names;
}

function atCommandEnd({ token: { kind } }: Emitter): boolean {
  return kind === "}}" || kind === "|" || kind === ")";
}

function compileCommand(out: Emitter, isPiped: boolean): void {
  const { token, code } = out;
  const { kind, line } = token;
  const head = compileOperand(out, line, true, isPiped);
  if (head === "called") return;
  if (isPiped && (head || kind === "."))
    throw new ParseError("only a function or a method can follow |", line);
  if (head?.value === null) code.push({ op: "fail", line, message: "nil is not a command" });
  if (!isPiped && atCommandEnd(out)) return;
  code.push({ op: "fail", line, message: "only a function or a method takes arguments" });
  while (nextOperand(out)) compileOperand(out, line, false, false);
}

function nextOperand(out: Emitter): boolean {
  if (atCommandEnd(out)) return false;
  if (!out.token.afterSpace) out.unexpected("a space");
  return true;
}

/**
 * Gives the operand if it is a literal. A function or a chain of fields at the head of a command
 * takes the rest of the command as its operands, and gives "called".
 */
function compileOperand(
  out: Emitter,
  line: number,
  isHead: boolean,
  isPiped: boolean,
): Literal | "called" | undefined {
  const { token, code, scope } = out;
  const { kind, text } = token;
  const literal = literalAt(out);
  if (literal) {
    const { value } = literal;
    if (value !== undefined) code.push({ op: "constant", line, value });
    else code.push({ op: "fail", line, message: "a number is too large for int" });
    token.advance();
    return literal;
  }
  if (kind === "field") return compileFields(out, scope.dot, "", line, isHead, isPiped);
  if (out.accept(".")) {
    code.push({ op: "dot", line, slot: scope.dot });
    return undefined;
  }
  if (kind === "variable") {
    if (!scope.names.includes(text))
      throw new ParseError(`the variable ${decodeText(text)} is not defined`, token.line);
    code.push({ op: "variable", line, variable: scope.resolve(text) });
    token.advance();
  } else if (kind === "word") {
    const wordLine = token.line;
    token.advance();
    const takesOperands = isHead && !continuesChain(out);
    compileFunction(out, text, wordLine, takesOperands, takesOperands && isPiped);
    if (takesOperands) return "called";
  } else if (out.accept("(")) {
    out.nest();
    compilePipeline(out, ")");
    out.depth--;
    code.push({ op: "unwrap", line });
  } else {
    out.unexpected("a value");
  }
  if (!continuesChain(out)) return undefined;
  return compileFields(out, undefined, kind === "variable" ? text : "", line, isHead, isPiped);
}

function literalAt({ token }: Emitter): Literal | undefined {
  switch (token.kind) {
    case "string":
      return { value: parseString(token) };
    case "word":
      return CONSTANTS.get(token.text);
    case "number":
      return parseNumber(token);
    case "character":
      return parseCharacter(token);
    default:
      return undefined;
  }
}

function continuesChain({ token }: Emitter): boolean {
  return token.kind === "field" && !token.afterSpace;
}

function compileFields(
  out: Emitter,
  slot: number | undefined,
  variable: string,
  line: number,
  isHead: boolean,
  isPiped: boolean,
): "called" | undefined {
  const chain = readChain(out, variable);
  if (!isHead || (!isPiped && atCommandEnd(out))) {
    out.code.push({ op: "fields", line, chain, slot });
  } else {
    const { names, path } = chain;
    const name = names.at(-1) ?? "";
    const to = newLabel();
    out.code.push({ op: "fields", line, chain: { names: names.slice(0, -1), path }, slot });
    out.code.push({ op: "receiver", line, name, path, isPiped, to });
    compileCall(out, "method", name, line, true, isPiped);
    out.place(to);
  }
  return isHead ? "called" : undefined;
}

function readChain(out: Emitter, variable: string): Chain {
  const { token, source } = out;
  let path = variable;
  do {
    path += token.text;
    token.advance();
  } while (continuesChain(out));
  let chain = source.chains.get(path);
  if (!chain) {
    chain = { names: path.slice(variable.length + 1).split("."), path };
    source.chains.set(path, chain);
  }
  return chain;
}

function compileFunction(
  out: Emitter,
  name: string,
  line: number,
  takesOperands: boolean,
  isPiped: boolean,
): void {
  if (name === "and" || name === "or") {
    compileShortCircuit(out, name, line, takesOperands, isPiped);
  } else if (name === "include" || name === "tpl") {
    compileCall(out, name, name, line, takesOperands, isPiped);
  } else {
    if (!out.source.functions.has(name)) out.source.functions.set(name, line);
    compileCall(out, "call", name, line, takesOperands, isPiped);
  }
}

function compileCall(
  out: Emitter,
  op: "call" | "method" | "include" | "tpl",
  name: string,
  line: number,
  takesOperands: boolean,
  isPiped: boolean,
): void {
  let operands = 0;
  let literals: Literal[] | undefined;
  for (; takesOperands && nextOperand(out); operands++) {
    const literal = compileOperand(out, line, false, false);
    if (typeof literal === "object" && (literal.float !== undefined || literal.value === null))
      (literals ??= [])[operands] = literal;
  }
  out.code.push({ op, line, name, operands, isPiped, literals });
}

function compileShortCircuit(
  out: Emitter,
  op: "and" | "or",
  line: number,
  takesOperands: boolean,
  isPiped: boolean,
): void {
  const to = newLabel();
  if (!isPiped && (!takesOperands || atCommandEnd(out)))
    out.code.push({ op: "fail", line, message: `${op} takes at least 1 argument, not 0` });
  while (takesOperands && nextOperand(out)) {
    compileOperand(out, line, false, false);
    if (isPiped || !atCommandEnd(out)) out.code.push({ op, line, isPiped, to });
  }
  out.place(to);
}
