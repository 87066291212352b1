// U+0085, U+2028 and U+2029 break lines for kubectl and Helm. For js-yaml, as in JSON, they are text.
import { type Event, EVENT_ID, SCALAR_STYLE, type ScalarEvent } from "js-yaml";
import { Fault, type Syntax } from "./syntax.js";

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
