// From text to js-yaml's events. js-yaml holds to the YAML 1.2 grammar, while kubectl and Helm let
// a few things pass that real manifests rely on. Those are respelled here, keeping every line.
// On Node 20, the browser build parses three times as fast as the main one.
import {
  type Event,
  EVENT_ID,
  parseEvents,
  SCALAR_STYLE,
  type ScalarEvent,
  YAMLException,
} from "js-yaml/browser";
import { MAX_DEPTH, MIB } from "./limits.js";

/** A fault at an offset into `text`. Its message never quotes the text. */
export class Fault extends Error {
  constructor(
    message: string,
    readonly text: string,
    readonly offset: number,
  ) {
    super(message);
  }
}

export interface Syntax {
  /** The text that the events point into. */
  readonly text: string;
  readonly events: readonly Event[];
}

export const TOO_DEEP = `values are nested more than ${MAX_DEPTH} levels deep, which is the limit`;

/** Each respelling parses the document again, so their total length is bounded. */
const MAX_REPARSED = 32 * MIB;
const UNDER_INDENTED = "deficient indentation";

/** Lazy, since a greedy loop over a few million escapes overflows the stack. */
const DOUBLE_QUOTED_REST = /[^]*?(?<!\\)(?:\\\\)*"/y;
const SINGLE_QUOTED_REST = /[^']*(?:''[^']*)*'/y;
const QUOTED = `"${DOUBLE_QUOTED_REST.source}|'${SINGLE_QUOTED_REST.source}`;
const FLOW_TOKEN = new RegExp(String.raw`(?<=[\s,:[{])(?:${QUOTED})|(?<=\s)#.*|[[\]{}]`, "g");
/** A key with no value on its line, and the margin of the next line. The lookahead keeps it linear. */
const BARE_KEY_AND_MARGIN = /^(?=.*\n *$)([ -]*)[^\s-].*:(?:[ \t]*|[ \t]+#.*)\n( *)$/;

/** The star of `*name: value`. Go ends the name at the colon, and js-yaml does not. */
const ALIAS_KEY = /\*(?<![^\s[{,]\*)(?=[\w-]+:\s)/g;

export function parseSyntax(original: string): Syntax {
  let text = original;
  for (let reparsed = 0; ; reparsed += text.length) {
    const result = attempt(text);
    if (!(result instanceof Fault)) return { text, events: result };
    const respelled = reparsed < MAX_REPARSED ? respell(result) : undefined;
    if (respelled === undefined) throw new Fault(explain(result), text, result.offset);
    text = respelled;
  }
}

/** With no respelling, which could reach from one document into the next. */
export function parseStrictly(text: string): Syntax {
  const events = attempt(text);
  if (events instanceof Fault) throw events;
  return { text, events };
}

function attempt(text: string): Event[] | Fault {
  try {
    // Such an alias passes the parser as a plain key of the same length, so offsets stay true.
    const disguised = text.replace(ALIAS_KEY, "_");
    // The parser counts the document and the innermost scalar as levels too.
    const events = parseEvents(disguised, { maxDepth: MAX_DEPTH + 2 });
    return disguised === text ? events : events.map((event) => restoreAlias(event, text));
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    return new Fault(error.reason, text, error.mark?.position ?? 0);
  }
}

function restoreAlias(event: Event, text: string): Event {
  const isPlain = event.type === EVENT_ID.SCALAR && event.style === SCALAR_STYLE.PLAIN;
  if (!isPlain || text[event.valueStart] !== "*") return event;
  return { type: EVENT_ID.ALIAS, anchorStart: event.valueStart + 1, anchorEnd: event.valueEnd };
}

function respell({ message, text, offset }: Fault): string | undefined {
  const [before, after] = [text.slice(0, offset), text.slice(offset)];
  if (message === UNDER_INDENTED) {
    const line = before.slice(before.lastIndexOf("\n") + 1);
    if (line.trim() === "") return indentContinuation(before, after);
    // Past the margin, js-yaml has taken a tab in or before brackets for indentation.
    const tab = before.lastIndexOf("\t");
    return line.includes("\t") ? `${text.slice(0, tab)} ${text.slice(tab + 1)}` : undefined;
  }
  if (message === "unknown escape sequence") {
    return after.startsWith("'") ? before.slice(0, -1) + after : undefined;
  }
  if (/^-[,\]}]/.test(after)) return `${before}"-"${after.slice(1)}`;
  if (/^[|>]/.test(after) && isUnderKey(before)) return `${before} ${after}`;
  if (after.startsWith("#") && /\S/.test(before.slice(-1))) return `${before} ${after}`;
  return undefined;
}

/** Whether `before` ends right under a key, where a template's `toYaml` may put the `|` of a block. */
function isUnderKey(before: string): boolean {
  const lastTwoLines = before.slice(before.lastIndexOf("\n", before.lastIndexOf("\n") - 1) + 1);
  const [, keyMargin, margin] = BARE_KEY_AND_MARGIN.exec(lastTwoLines) ?? [];
  return margin !== undefined && margin.length === keyMargin?.length;
}

/** Indents the rest of the quotes or brackets that are open where `before` ends. */
function indentContinuation(before: string, after: string): string | undefined {
  const margins = before.match(/^[ ?:-]*/gm) ?? [];
  const width = margins.reduce((widest, margin) => Math.max(widest, margin.length), 0) + 1;
  const lineStart = before.lastIndexOf("\n") + 1;
  const indent = (lines: string): string => lines.replaceAll("\n", "\n".padEnd(width + 1));
  const head = before.slice(0, lineStart) + " ".repeat(width) + before.slice(lineStart);
  // Cut off here, the parser's complaint says what is open.
  const open = attempt(head);
  if (!(open instanceof Fault)) return undefined;
  const text = head + after;
  const end = open.message.includes("double quoted")
    ? endOfMatch(DOUBLE_QUOTED_REST, text, head.length)
    : open.message.includes("single quoted")
      ? endOfMatch(SINGLE_QUOTED_REST, text, head.length)
      : endOfBrackets(text, head.length);
  if (end === undefined) return undefined;
  const rest = text.slice(head.length, end);
  if (width * rest.split("\n").length > MAX_REPARSED) return undefined;
  return head + indent(rest) + text.slice(end);
}

function endOfMatch(pattern: RegExp, text: string, from: number): number | undefined {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : undefined;
}

/** The offset just past the bracket that closes the one that is open at `from`. */
export function endOfBrackets(text: string, from: number): number | undefined {
  let depth = 1;
  FLOW_TOKEN.lastIndex = from;
  for (let token = FLOW_TOKEN.exec(text); token; token = FLOW_TOKEN.exec(text)) {
    if (token[0] === "[" || token[0] === "{") depth++;
    else if ((token[0] === "]" || token[0] === "}") && --depth === 0) return FLOW_TOKEN.lastIndex;
  }
  return undefined;
}

function explain({ message, text, offset }: Fault): string {
  if (/^:[,\]}]/.test(text.slice(offset))) return 'in brackets, quote a value that ends with ":"';
  if (message === UNDER_INDENTED) return "a quote or bracket on or above this line is not closed";
  if (message.startsWith("nesting exceeded")) return TOO_DEEP;
  if (message.startsWith("null byte")) {
    return "the text holds a null byte, as UTF-16 does; save it as UTF-8";
  }
  // The parser quotes tags, and a password that starts with "!" looks like one.
  if (/\btag\b/i.test(message)) return 'a tag is malformed; quote a value that starts with "!"';
  if (message === "bad indentation of a mapping entry") {
    return `${message}; check the indentation, and quote a value that holds ": " or starts with a symbol`;
  }
  if (message.startsWith("end of the stream")) {
    return "there is stray text on or above this line, such as a code fence or a no-break space";
  }
  return message;
}

/** Gives the line of any offset into `text`, which starts on `firstLine`. */
export function lineFinder(text: string, firstLine: number): (offset: number) => number {
  const breaks: number[] = [];
  for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) breaks.push(at);
  return (offset) => {
    let [low, high] = [0, breaks.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((breaks[middle] ?? Infinity) < offset) low = middle + 1;
      else high = middle;
    }
    return firstLine + low;
  };
}

export function countLineBreaks(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

// U+0085, U+2028 and U+2029 break lines for kubectl and Helm. For js-yaml, as in JSON, they are text.
const SEPARATOR = /[\u2028\u2029]/g;
const JSON_START = /^\s*\{\s*"/;

/** U+0085 means the same as a line feed. */
export function withoutNextLines(text: string): string {
  return JSON_START.test(text) ? text : text.replaceAll("\u0085", "\n");
}

/**
 * The source of each scalar that holds a separator, without the blanks that a line break takes with
 * it. The separator itself stays in the value. One that would shape the document is refused.
 */
export function scalarsWithSeparators({ text, events }: Syntax): Map<Event, string> {
  const sources = new Map<Event, string>();
  const offsets = Array.from(text.matchAll(SEPARATOR), ({ index }) => index);
  if (offsets.length === 0 || JSON_START.test(text)) return sources;
  const scalars = events.filter((event) => event.type === EVENT_ID.SCALAR);
  let next = 0;
  for (const offset of offsets) {
    while ((scalars[next]?.valueEnd ?? Infinity) <= offset) next++;
    const scalar = scalars[next];
    if (scalar && scalar.valueStart <= offset) {
      const source = sources.get(scalar) ?? withoutBlanks(text, scalar);
      if (source === undefined) throw ambiguous(text, offset);
      sources.set(scalar, source);
    } else if (text[offset + 1] !== "\n") throw ambiguous(text, offset);
  }
  return sources;
}

function withoutBlanks(text: string, scalar: ScalarEvent): string | undefined {
  const source = text.slice(scalar.valueStart, scalar.valueEnd);
  switch (scalar.style) {
    case SCALAR_STYLE.SINGLE_QUOTED:
    case SCALAR_STYLE.DOUBLE_QUOTED: {
      const trimmed = source.replace(/(?<![ \t])[ \t]*([\u2028\u2029])[ \t]*/g, "$1");
      return /[\n\\][\u2028\u2029]|[\u2028\u2029]\n/.test(trimmed) ? undefined : trimmed;
    }
    case SCALAR_STYLE.LITERAL_BLOCK: {
      const margin = ` {${scalar.indent}}`;
      const endsBlock = new RegExp(`[\\u2028\\u2029](?![\\n\\u2028\\u2029]*${margin})`);
      if (endsBlock.test(source)) return undefined;
      return source.replace(new RegExp(`(?<=[\\u2028\\u2029])${margin}`, "g"), "");
    }
    default:
      return undefined;
  }
}

function ambiguous(text: string, offset: number): Fault {
  return new Fault(
    "an invisible U+2028 or U+2029 is a line break to kubectl; " +
      "remove it, or write \\u2028 or \\u2029 in double quotes",
    text,
    offset,
  );
}
