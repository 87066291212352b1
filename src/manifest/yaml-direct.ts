// Reads the YAML that nearly all files keep to, straight into values. It works a line at a time,
// with searches that V8 runs natively, so it is fast even before it has been optimised.
// It judges nothing. At an anchor, a tag, a repeated key, a fault or anything else that is rare, it
// declines the whole text, which js-yaml then reads. What it does read, js-yaml must read alike.
import {
  CHOMPING_MODE,
  EVENT_ID,
  getScalarValue,
  SCALAR_STYLE,
  type ScalarEvent,
} from "js-yaml/browser";
import type { Composed, Reading } from "./yaml-compose.js";
import {
  refolded,
  resolveKustomizeScalar,
  resolvePlainScalar,
  type Scalar,
  scalarKey,
} from "./yaml-scalars.js";
import { plainStyle, quotedStyle, type ScalarStyle, setStyles, type Styles } from "./yaml-style.js";
import { countLineBreaks } from "./yaml-syntax.js";

/** All but control characters, Unicode's line breaks, byte order marks and surrogates. */
const USUAL_CHARACTERS = /[\t\n -~\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd]*/y;
/** Well under the limit on nesting, so that only js-yaml has to count exactly. */
const DEEPEST = 100;

/** The documents, or undefined if the text is for js-yaml. */
export function readDirectly(text: string, reading: Reading): Composed[] | undefined {
  if (hasRareCharacter(text)) return undefined;
  try {
    return new DirectReader(text, reading).documents();
  } catch (error) {
    if (error instanceof Declined) return undefined;
    throw error;
  }
}

function hasRareCharacter(text: string): boolean {
  let end = endOf(USUAL_CHARACTERS, text, 0);
  // A pair of surrogates, such as an emoji, is one ordinary character.
  while ((text.codePointAt(end) ?? 0) > 0xffff) end = endOf(USUAL_CHARACTERS, text, end + 2);
  return end < text.length;
}

class Declined extends Error {}

// Each group that repeats has a bound, since millions of rounds would overflow the stack.
const PLAIN_START = /(?!---|\.\.\.)(?:[^ \t\n?:,[\]{}#&*!|>'"%@`-]|[:-](?![ \t\n,[\]{}]))/.source;
const PLAIN_REST = /[^\t\n:#]*(?:(?::(?![ \t\n])|(?<! )#)[^\t\n:#]*){0,999}(?<! )/y;
const FLOW_REST = /[^\t\n:#,[\]{}]*(?::(?![ \t\n,[\]{}])[^\t\n:#,[\]{}]*){0,999}(?<! )/.source;
const PLAIN = new RegExp(PLAIN_START + PLAIN_REST.source, "y");
const FLOW_PLAIN = new RegExp(PLAIN_START + FLOW_REST, "y");
const SIMPLY_QUOTED = /"[^"\\\n]*"|'[^'\n]*'(?!')/y;
const QUOTED =
  /'[^']*(?:''[^']*){0,99999}'(?!')|"[^"\\]*(?:\\(?:[0abtnvfre "/\\N_LP]|x[\dA-Fa-f]{2}|u[\dA-Fa-f]{4}|\n(?![ \t]*\n))[^"\\]*){0,99999}"/y;
const SPACES = / */y;
const BLANKS = /[ \n]*/y;

const LINE_FEED = 0x0a;
const SPACE = 0x20;
const DOUBLE_QUOTE = 0x22;
const HASH = 0x23;
const SINGLE_QUOTE = 0x27;
const COMMA = 0x2c;
const DASH = 0x2d;
const COLON = 0x3a;
const GREATER_THAN = 0x3e;
const LEFT_BRACKET = 0x5b;
const RIGHT_BRACKET = 0x5d;
const LEFT_BRACE = 0x7b;
const BAR = 0x7c;
const RIGHT_BRACE = 0x7d;

/** The margin of a `---` line and of the end of the text, at which every collection ends. */
const NO_MARGIN = -1;

/** A `parent` is the column of the block map or list that holds the node. */
class DirectReader {
  private readonly text: string;
  private readonly endsMidLine: boolean;
  private readonly isKustomize: boolean;
  private readonly numbersAsText: boolean;
  private position = 0;
  private lineStart = 0;
  /** The indentation of the current line. */
  private margin = NO_MARGIN;
  private depth = 0;
  /** Of the latest node, if it is a scalar in Kustomize's dialect. */
  private style: ScalarStyle | undefined;

  constructor(text: string, reading: Reading) {
    this.isKustomize = reading.dialect === "kustomize";
    this.numbersAsText = reading.numbersAsText && !this.isKustomize;
    this.endsMidLine = !text.endsWith("\n");
    this.text = this.endsMidLine ? `${text}\n` : text;
  }

  documents(): Composed[] {
    const documents: Composed[] = [];
    this.findContent(0);
    while (this.position < this.text.length) {
      if (this.margin === NO_MARGIN) this.endLine(this.position + "---".length);
      else if (documents.length > 0) throw new Declined();
      const offset = this.position;
      const value = this.margin === NO_MARGIN ? null : this.root();
      documents.push({ value, offset, repeatedKeys: [], keysNotText: [] });
    }
    return documents;
  }

  private root(): unknown {
    const first = this.text.charCodeAt(this.position);
    const isFlow = first === LEFT_BRACKET || first === LEFT_BRACE;
    if (isFlow) return this.value(this.margin - 1, false);
    // What `toYaml` makes of nothing. No line may continue it.
    if (this.text === "null\n") return this.value(Infinity, false);
    return this.isAtItem() ? this.list() : this.map();
  }

  /** Reads a node, and moves to the next line that has content. */
  private value(parent: number, mayBeBlock: boolean): unknown {
    const { text, position: start } = this;
    PLAIN.lastIndex = start;
    if (PLAIN.test(text)) {
      const end = PLAIN.lastIndex;
      return mayBeBlock && text.charCodeAt(end) === COLON ? this.map() : this.plain(end, parent);
    }
    const first = text.charCodeAt(start);
    if (first === BAR || first === GREATER_THAN) {
      return this.verbatim(this.blockScalar(parent), first === GREATER_THAN);
    }
    if (mayBeBlock && this.isAtItem()) return this.list();
    const value = this.flowNode(parent);
    if (mayBeBlock && text.charCodeAt(this.position) === COLON) {
      this.position = start;
      return this.map();
    }
    this.endLine(this.position);
    return value;
  }

  private map(): Record<string, unknown> {
    this.open();
    const column = this.position - this.lineStart;
    const map: Record<string, unknown> = {};
    let styles: Map<string, ScalarStyle> | undefined;
    do {
      const key = this.key(map, PLAIN);
      if (this.findOnLine(this.position)) map[key] = this.value(column, false);
      else if (this.margin > column) map[key] = this.value(column, true);
      else if (this.margin === column && this.isAtItem()) map[key] = this.list();
      else {
        map[key] = this.isKustomize ? undefined : null;
        continue;
      }
      if (this.style) (styles ??= new Map()).set(key, this.style);
    } while (this.margin === column);
    if (this.margin > column) throw new Declined();
    return this.close(map, styles);
  }

  private list(): unknown[] {
    this.open();
    const column = this.position - this.lineStart;
    const list: unknown[] = [];
    let styles: Map<number, ScalarStyle> | undefined;
    do {
      const hasValue = this.findOnLine(this.position + 1) || this.margin > column;
      list.push(hasValue ? this.value(column, true) : this.resolve(""));
      if (this.style) (styles ??= new Map()).set(list.length - 1, this.style);
    } while (this.margin === column && this.isAtItem());
    if (this.margin > column) throw new Declined();
    return this.close(list, styles);
  }

  private open(): void {
    if (++this.depth > DEEPEST) throw new Declined();
  }

  private close<T extends object>(collection: T, styles: Styles | undefined): T {
    setStyles(collection, styles);
    this.style = undefined;
    this.depth--;
    return collection;
  }

  private isAtItem(): boolean {
    if (this.text.charCodeAt(this.position) !== DASH) return false;
    const next = this.text.charCodeAt(this.position + 1);
    return next === SPACE || next === LINE_FEED;
  }

  /** Reads a key that is new to `map`, and its colon. */
  private key(map: object, plain: RegExp): string {
    const { text, position: start } = this;
    let key: string;
    plain.lastIndex = start;
    if (plain.test(text)) {
      key = text.slice(start, (this.position = plain.lastIndex));
      const value = this.isKustomize ? resolveKustomizeScalar(key) : resolvePlainScalar(key);
      if (value !== key) {
        if (value === null || this.isKustomize) throw new Declined();
        key = scalarKey(value, key);
      }
    } else {
      // No line is indented this far, so the key is all on one.
      key = this.quoted(text.length);
    }
    const isTaken = Object.hasOwn(map, key) || key === "__proto__";
    if (isTaken || key === "<<" || text.charCodeAt(this.position++) !== COLON) throw new Declined();
    return key;
  }

  /** Reads the plain scalar whose first line ends at `firstEnd`. */
  private plain(firstEnd: number, parent: number): Scalar {
    const { text } = this;
    let end = firstEnd;
    let source = text.slice(this.position, end);
    this.endLine(end);
    while (this.margin > parent) {
      const start = this.position;
      const fold = this.lineStart === end + 1 ? " " : foldOf(text.slice(end, start));
      PLAIN_REST.lastIndex = start;
      if (!PLAIN_REST.test(text)) throw new Declined();
      end = PLAIN_REST.lastIndex;
      source += fold + text.slice(start, end);
      this.endLine(end);
    }
    return this.resolve(source);
  }

  private resolve(source: string): Scalar {
    const value = this.isKustomize ? resolveKustomizeScalar(source) : resolvePlainScalar(source);
    if (this.isKustomize) this.style = plainStyle(source, value);
    if (typeof value !== "number" && typeof value !== "bigint") return value;
    if (this.numbersAsText) return scalarKey(value, source);
    if (!Number.isFinite(Number(value))) throw new Declined();
    return value;
  }

  /** For a scalar whose text is not resolved. */
  private verbatim(source: string, isFolded = false): string {
    if (!this.isKustomize) return source;
    const value = isFolded ? refolded(source) : source;
    this.style = quotedStyle(source, value);
    return value;
  }

  private quoted(parent: number): string {
    const { text, position: start } = this;
    SIMPLY_QUOTED.lastIndex = QUOTED.lastIndex = start;
    if (SIMPLY_QUOTED.test(text)) {
      this.position = SIMPLY_QUOTED.lastIndex;
      return text.slice(start + 1, this.position - 1);
    }
    if (!QUOTED.test(text)) throw new Declined();
    this.position = QUOTED.lastIndex;
    const source = text.slice(start + 1, this.position - 1);
    for (let at = source.indexOf("\n"); at !== -1; at = source.indexOf("\n", at + 1)) {
      const end = endOf(SPACES, source, at + 1);
      const isIndented = end - (at + 1) > Math.max(parent, 0);
      if (!isIndented && source.charCodeAt(end) !== LINE_FEED) throw new Declined();
    }
    const isSingle = text.charCodeAt(start) === SINGLE_QUOTE;
    return decode(source, isSingle ? SCALAR_STYLE.SINGLE_QUOTED : SCALAR_STYLE.DOUBLE_QUOTED);
  }

  private blockScalar(parent: number): string {
    const { text, position: header } = this;
    const sign = text[header + 1];
    const chomping =
      sign === "-" ? CHOMPING_MODE.STRIP : sign === "+" ? CHOMPING_MODE.KEEP : CHOMPING_MODE.CLIP;
    const body = this.lineAfter(header + (chomping === CHOMPING_MODE.CLIP ? 1 : 2));
    const firstText = endOf(BLANKS, text, body);
    const indent = firstText - (text.lastIndexOf("\n", firstText - 1) + 1);
    if (indent <= parent) {
      if (chomping === CHOMPING_MODE.KEEP) throw new Declined();
      this.findContent(body);
      return "";
    }

    let literal = "";
    let breaks = "";
    let start = body;
    while (start < text.length) {
      const content = endOf(SPACES, text, start);
      const next = text.indexOf("\n", content) + 1;
      if (next === content + 1 && content - start <= indent) breaks += "\n";
      else if (content - start < indent) break;
      else if (next <= firstText) throw new Declined();
      else {
        literal += breaks + text.slice(start + indent, next - 1);
        breaks = "\n";
      }
      start = next;
    }
    if (start === text.length && this.endsMidLine) throw new Declined();
    this.findContent(start);

    if (text.charCodeAt(header) === GREATER_THAN) {
      return decode(text.slice(body, start), SCALAR_STYLE.FOLDED_BLOCK, chomping, indent);
    }
    if (chomping === CHOMPING_MODE.STRIP) return literal;
    return literal + (chomping === CHOMPING_MODE.KEEP ? breaks : "\n");
  }

  /** Reads what may stand in brackets, and stops right after it. */
  private flowNode(parent: number): unknown {
    const { text, position: start } = this;
    const first = text.charCodeAt(start);
    if (first === DOUBLE_QUOTE || first === SINGLE_QUOTE) return this.verbatim(this.quoted(parent));
    if (first === LEFT_BRACKET) return this.flowList(parent);
    if (first === LEFT_BRACE) return this.flowMap(parent);
    FLOW_PLAIN.lastIndex = start;
    if (!FLOW_PLAIN.test(text)) throw new Declined();
    const source = text.slice(start, (this.position = FLOW_PLAIN.lastIndex));
    if (this.isKustomize && source.includes(":")) throw new Declined();
    return this.resolve(source);
  }

  private flowList(parent: number): unknown[] {
    this.open();
    const list: unknown[] = [];
    let styles: Map<number, ScalarStyle> | undefined;
    this.eachEntry(RIGHT_BRACKET, parent, () => {
      list.push(this.flowNode(parent));
      if (this.style) (styles ??= new Map()).set(list.length - 1, this.style);
    });
    return this.close(list, styles);
  }

  private flowMap(parent: number): Record<string, unknown> {
    this.open();
    const map: Record<string, unknown> = {};
    let styles: Map<string, ScalarStyle> | undefined;
    this.eachEntry(RIGHT_BRACE, parent, () => {
      const isQuoted = this.text.charCodeAt(this.position) === DOUBLE_QUOTE;
      const key = this.key(map, FLOW_PLAIN);
      // As in JSON, a value may touch the colon of a key in quotes.
      if (!isQuoted && this.text.charCodeAt(this.position) !== SPACE) throw new Declined();
      this.findToken(parent);
      map[key] = this.flowNode(parent);
      if (this.style) (styles ??= new Map()).set(key, this.style);
    });
    return this.close(map, styles);
  }

  private eachEntry(closer: number, parent: number, readEntry: () => void): void {
    this.position++;
    while (this.findToken(parent) !== closer) {
      readEntry();
      const next = this.findToken(parent);
      if (next === COMMA) this.position++;
      else if (next !== closer) throw new Declined();
    }
    this.position++;
  }

  /** Moves to the next token in brackets, and gives its first character. */
  private findToken(parent: number): number {
    const first = this.text.charCodeAt(this.position);
    if (first !== SPACE && first !== LINE_FEED) return first;
    if (!this.findOnLine(this.position) && this.margin <= parent) throw new Declined();
    return this.text.charCodeAt(this.position);
  }

  /** Moves over the blank at `from` to the next content, and tells whether that is on this line. */
  private findOnLine(from: number): boolean {
    const { text } = this;
    if (text.charCodeAt(from) === SPACE) {
      const start = text.charCodeAt(from + 1) === SPACE ? endOf(SPACES, text, from) : from + 1;
      const first = text.charCodeAt(start);
      this.position = start;
      if (first !== LINE_FEED && first !== HASH) return true;
    }
    this.endLine(from);
    return false;
  }

  private endLine(from: number): void {
    this.findContent(this.lineAfter(from));
  }

  /** The start of the next line. This one may have only spaces and a comment left. */
  private lineAfter(from: number): number {
    const { text } = this;
    if (text.charCodeAt(from) === LINE_FEED) return from + 1;
    const end = endOf(SPACES, text, from);
    const next = text.charCodeAt(end);
    if (end === from || (next !== LINE_FEED && next !== HASH)) throw new Declined();
    return text.indexOf("\n", end) + 1;
  }

  /** Moves to the first line from `lineStart` on that is neither empty nor a comment. */
  private findContent(lineStart: number): void {
    const { text } = this;
    for (let start = lineStart; start < text.length;) {
      const content = endOf(SPACES, text, start);
      const first = text.charCodeAt(content);
      if (first !== LINE_FEED && first !== HASH) {
        this.lineStart = start;
        this.position = content;
        const isMarker = content === start && text.startsWith("---", start);
        this.margin = isMarker ? NO_MARGIN : content - start;
        return;
      }
      start = text.indexOf("\n", content) + 1;
    }
    this.position = text.length;
    this.margin = NO_MARGIN;
  }
}

/** For a sticky pattern that always matches. */
function endOf(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  pattern.test(text);
  return pattern.lastIndex;
}

/** What the blanks between two lines of a plain scalar stand for. */
function foldOf(gap: string): string {
  if (gap.includes("#")) throw new Declined();
  return "\n".repeat(countLineBreaks(gap) - 1) || " ";
}

/** js-yaml undoes the escapes and the folding of a scalar that is known to be sound. */
function decode(
  source: string,
  style: ScalarEvent["style"],
  chomping: ScalarEvent["chomping"] = CHOMPING_MODE.CLIP,
  indent = -1,
): string {
  return getScalarValue(source, {
    type: EVENT_ID.SCALAR,
    valueStart: 0,
    valueEnd: source.length,
    anchorStart: -1,
    anchorEnd: -1,
    tagStart: -1,
    tagEnd: -1,
    style,
    chomping,
    indent,
    fast: false,
  });
}
