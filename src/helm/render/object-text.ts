import { isRecord } from "../../core/internal.js";
import { resolvePlainScalar, stringifyJson } from "../../manifest/internal.js";

const WORD = /^[A-Za-z/][\w./@-]*(?::[\w./@-]+)*$/;
/** YAML wants a mark before a longer key. */
const LONGEST_PLAIN_KEY = 1000;

/**
 * YAML that reads back as the very same data. All but simple words are quoted as in JSON: the end
 * of a block of text would not survive helm, which trims each document.
 */
export function objectText(value: unknown): string {
  return linesOf(value).join("\n");
}

function linesOf(value: unknown): string[] {
  if (!isBlock(value)) return [scalarText(value)];
  if (Array.isArray(value)) {
    return value.flatMap((item) => linesOf(item).map((line, at) => (at ? "  " : "- ") + line));
  }
  return Object.entries(value).flatMap(([key, child]) => {
    const text = scalarText(key);
    const head = text.length > LONGEST_PLAIN_KEY ? [`? ${text}`, ":"] : [`${text}:`];
    if (isBlock(child)) return [...head, ...linesOf(child).map((line) => `  ${line}`)];
    return head.with(-1, `${head.at(-1)} ${scalarText(child)}`);
  });
}

function isBlock(value: unknown): value is object {
  return (Array.isArray(value) || isRecord(value)) && Object.keys(value).length > 0;
}

function scalarText(value: unknown): string {
  const isWord = typeof value === "string" && WORD.test(value);
  return isWord && resolvePlainScalar(value) === value ? value : stringifyJson(value);
}
