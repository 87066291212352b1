import type { Matcher, RE2JS } from "re2js";
import { compileRegexp } from "../../../manifest/internal.js";
import { decodeText, isAscii, replaceEach, toBuffer } from "../bytes.js";
import {
  type Declare,
  func,
  type FunctionTable,
  Library,
  TemplateError,
  withMustForms,
} from "../function.js";
import { type Budget, checkBytes, checkItems, LimitError } from "../limits.js";
import { type List, nilList, stringList } from "../value.js";

const re2 = new Library(() => import("re2js"));

const LONGEST_PATTERN = 16 * 1024;
const MOST_CACHED = 128;
const BYTES_SCANNED_PER_READ = 256;
const compiled = new Map<string, RE2JS>();

/** Undefined if the pattern is not valid. */
function tryCompile(pattern: string, budget: Budget): RE2JS | undefined {
  const cached = compiled.get(pattern);
  if (cached) return cached;
  if (pattern.length > LONGEST_PATTERN) {
    throw new LimitError(`a regular expression is over ${LONGEST_PATTERN} bytes`);
  }
  budget.spend(100 + 10 * pattern.length);
  const regex = compileRegexp(re2.get(), decodeText(pattern));
  if (!regex) return undefined;
  budget.spend(10 * regex.programSize());
  if (compiled.size === MOST_CACHED) compiled.clear();
  compiled.set(pattern, regex);
  return regex;
}

function compile(pattern: string, budget: Budget): RE2JS {
  const regex = tryCompile(pattern, budget);
  if (!regex) throw new TemplateError("error parsing regexp: it is not valid in Go's syntax");
  return regex;
}

/** The most that it takes to read this many bytes. */
function stepsToRead(length: number, regex: RE2JS): number {
  return Math.ceil((length * regex.programSize()) / 8);
}

function search(regex: RE2JS, text: string, budget: Budget): Matcher {
  budget.spend(10 + stepsToRead(text.length, regex));
  return regex.matcher(isAscii(text) ? text : toBuffer(text));
}

/** Yields the matcher at each match, but for an empty one right after another, as Go does. */
function* matches(pattern: string, text: string, budget: Budget): Generator<Matcher> {
  const regex = compile(pattern, budget);
  budget.spend(10 + stepsToRead(text.length, regex));
  // One search is linear, but each may read to the end of the text, so the reading is counted.
  const meter = { reads: 0 };
  const matcher = regex.matcher(metered(toBuffer(text), meter));
  let previousEnd = -1;
  let found = 0;
  while (matcher.find()) {
    budget.spend(5 + stepsToRead(meter.reads, regex));
    meter.reads = 0;
    checkItems(++found);
    if (matcher.end() !== previousEnd) yield matcher;
    previousEnd = matcher.end();
  }
}

/** The same bytes, which add to `meter` whenever they are read. */
function metered(bytes: Buffer, meter: { reads: number }): Buffer {
  const indexOf = (byte: number, from = 0): number => {
    const index = bytes.indexOf(byte, from);
    meter.reads += ((index < 0 ? bytes.length : index) - from) / BYTES_SCANNED_PER_READ;
    return index;
  };
  return new Proxy(bytes, {
    get(_, key): unknown {
      meter.reads++;
      return key === "indexOf" ? indexOf : Reflect.get(bytes, key);
    },
  });
}

function groupText(matcher: Matcher, text: string, group = 0): string {
  const start = group <= matcher.groupCount() ? matcher.start(group) : -1;
  return start < 0 ? "" : text.slice(start, matcher.end(group));
}

/** A name is as long as can be, so `$1x` means the group named `1x`, and is empty. */
function expand(template: string, matcher: Matcher, text: string, budget: Budget): string {
  budget.spendOnPieces(template.length);
  const named = matcher.pattern().namedGroups();
  let length = 0;
  return template.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_, bare?: string, braced?: string) => {
    const name = bare ?? braced;
    if (name === undefined) return "$";
    const byName = Object.hasOwn(named, name) ? named[name] : undefined;
    const group = /^(?:0|[1-9]\d*)$/.test(name) ? Number(name) : byName;
    const piece = group === undefined ? "" : groupText(matcher, text, group);
    checkBytes((length += piece.length));
    return piece;
  });
}

function replaceAll(
  found: Iterable<Matcher>,
  text: string,
  replacement: (matcher: Matcher) => string,
): string {
  let result = "";
  let copied = 0;
  for (const matcher of found) {
    result += text.slice(copied, matcher.start()) + replacement(matcher);
    checkBytes(result.length);
    copied = matcher.end();
  }
  return result + text.slice(copied);
}

function findAll(pattern: string, text: string, most: number, budget: Budget): List {
  const found: string[] = [];
  for (const matcher of matches(pattern, text, budget)) {
    if (found.length === most) break;
    found.push(groupText(matcher, text));
  }
  return found.length === 0 ? nilList("string") : stringList(found);
}

function split(pattern: string, text: string, most: number, budget: Budget): List {
  const pieces: string[] = [];
  let copied = 0;
  let lastStart = 0;
  let found = 0;
  for (const matcher of matches(pattern, text, budget)) {
    if (found++ === most || pieces.length === most - 1) break;
    lastStart = matcher.start();
    if (matcher.end() > 0) pieces.push(text.slice(copied, lastStart));
    copied = matcher.end();
  }
  if (most === 0) return nilList("string");
  if (lastStart < text.length || (text === "" && pattern !== "")) pieces.push(text.slice(copied));
  return stringList(pieces);
}

/** A function that compiles a pattern, and so needs the library. */
const withRe2: Declare = (parameters, run) => re2.serve(func(parameters, run));

export const regexFunctions: FunctionTable = {
  regexQuoteMeta: func(["string"], (text) =>
    replaceEach(text, /[\\.+*?()|[\]{}^$]/g, (sign) => `\\${sign}`),
  ),
  regexMatch: withRe2(["string", "string"], (pattern, text, budget) => {
    const regex = tryCompile(pattern, budget);
    return regex !== undefined && search(regex, text, budget).find();
  }),
  mustRegexMatch: withRe2(["string", "string"], (pattern, text, budget) =>
    search(compile(pattern, budget), text, budget).find(),
  ),
  ...withMustForms({
    regexFind: withRe2(["string", "string"], (pattern, text, budget) => {
      const matcher = search(compile(pattern, budget), text, budget);
      return matcher.find() ? groupText(matcher, text) : "";
    }),
    regexFindAll: withRe2(["string", "string", "int"], findAll),
    regexSplit: withRe2(["string", "string", "int"], split),
    regexReplaceAll: withRe2(["string", "string", "string"], (pattern, text, template, budget) =>
      replaceAll(matches(pattern, text, budget), text, (matcher) =>
        expand(template, matcher, text, budget),
      ),
    ),
    regexReplaceAllLiteral: withRe2(
      ["string", "string", "string"],
      (pattern, text, literal, budget) =>
        replaceAll(matches(pattern, text, budget), text, () => literal),
    ),
  }),
};
