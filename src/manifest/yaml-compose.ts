import {
  type AliasEvent,
  COLLECTION_STYLE,
  type Event,
  EVENT_ID,
  getScalarValue,
  type MappingEvent,
  SCALAR_STYLE,
  type ScalarEvent,
  type SequenceEvent,
} from "js-yaml/browser";
import { isRecord } from "../core/internal.js";
import { type AliasBudget, tooManyAliases } from "./alias-budget.js";
import { setField } from "./field-path.js";
import { MAX_ALIAS_MIB, MAX_DEPTH } from "./limits.js";
import {
  refolded,
  resolveKustomizeScalar,
  resolvePlainScalar,
  resolveTaggedScalar,
  type Scalar,
  scalarKey,
} from "./yaml-scalars.js";
import {
  plainStyle,
  quotedStyle,
  type ScalarStyle,
  setStyle,
  setStyles,
  styleOf,
  stylesOf,
} from "./yaml-style.js";
import {
  countLineBreaks,
  Fault,
  scalarsWithSeparators,
  type Syntax,
  TOO_DEEP,
} from "./yaml-syntax.js";

type NodeEvent = ScalarEvent | SequenceEvent | MappingEvent | AliasEvent;

/** Where each entry of each map and list starts. */
export type Offsets = Map<unknown, Map<string | number, number>>;

/** What the documents of one text share. */
export interface Reading {
  readonly numbersAsText: boolean;
  readonly dialect: "kubectl" | "kustomize";
  readonly aliases: AliasBudget;
}

export interface KeyInMap {
  readonly key: string;
  readonly map: object;
  readonly offset: number;
}

export interface RepeatedKey extends KeyInMap {
  /** What the key held until it came again. */
  readonly earlier: { readonly value: unknown; readonly style: ScalarStyle | undefined };
}

export interface Composed {
  readonly value: unknown;
  readonly offset: number;
  readonly repeatedKeys: readonly RepeatedKey[];
  readonly keysNotText: readonly KeyInMap[];
}

const ABSENT = -1;
/** What a value costs besides its text. */
const VALUE_SIZE = 16;
const SPACED_COLON = /[ \t]+:[,\]}]/y;
const EXPLICIT_KEY = /(?<=\?\s+)/y;
const ESCAPED_BREAK_AND_BLANKS = /\\\n(?<=(?<!\\)(?:\\\\)*\\\n)[ \t\n]*\n/g;

/** Builds the plain values that events describe, recording `offsets` only if they are asked for. */
export function compose(syntax: Syntax, reading: Reading, offsets?: Offsets): Composed[] {
  return new Composer(syntax, reading, offsets).documents();
}

class Composer {
  private position = 0;
  /** Of the latest node that has any text. */
  private offset = 0;
  private anchors = new Map<string, unknown>();
  private repeatedKeys: RepeatedKey[] = [];
  private keysNotText: KeyInMap[] = [];
  private openBrackets = 0;
  /** Whether the aliases of earlier documents have spent anything. */
  private sharesBudget = false;
  /** Of the latest node, if it is a scalar in Kustomize's dialect. */
  private style: ScalarStyle | undefined;
  private readonly anchorStyles = new Map<string, ScalarStyle | undefined>();
  private readonly isKustomize: boolean;
  private readonly respelled: ReadonlyMap<Event, string>;
  private readonly text: string;
  private readonly events: readonly Event[];

  constructor(
    syntax: Syntax,
    private readonly reading: Reading,
    private readonly offsets: Offsets | undefined,
  ) {
    this.isKustomize = reading.dialect === "kustomize";
    this.text = syntax.text;
    this.events = syntax.events;
    this.respelled = scalarsWithSeparators(syntax);
  }

  documents(): Composed[] {
    const documents: Composed[] = [];
    while (this.events[this.position++]?.type === EVENT_ID.DOCUMENT) {
      this.anchors = new Map();
      this.repeatedKeys = [];
      this.keysNotText = [];
      this.sharesBudget = this.reading.aliases.spent > 0;
      for (let root = this.next(); root; root = this.next()) {
        const { offset, repeatedKeys, keysNotText } = this;
        documents.push({ value: this.value(root, 0), offset, repeatedKeys, keysNotText });
      }
    }
    return documents;
  }

  /** The next node of the open collection, or undefined at its end. */
  private next(): NodeEvent | undefined {
    const event = this.events[this.position++];
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) return undefined;
    const start = startOf(event);
    if (start !== ABSENT) this.offset = start;
    return event;
  }

  private value(event: NodeEvent, depth: number): unknown {
    const value = this.node(event, depth);
    if (typeof value === "number" && !Number.isFinite(value)) {
      throw this.fault("Kubernetes has no infinity or NaN; quote the value if it is text");
    }
    return value;
  }

  private node(event: NodeEvent, depth: number): unknown {
    if (event.anchorStart === ABSENT && event.type !== EVENT_ID.ALIAS) {
      return this.content(event, depth);
    }
    const name = this.text.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) {
      this.style = this.anchorStyles.get(name);
      if (this.anchors.has(name)) return this.expand(this.anchors.get(name), depth);
      throw this.fault(
        'an alias names no anchor that ends before it; quote a value that starts with "*"',
      );
    }
    if (/[?:%@`]/.test(name)) {
      throw this.fault('kubectl ends an anchor at a symbol; quote a value that starts with "&"');
    }
    this.anchors.delete(name);
    const value = this.content(event, depth);
    this.anchors.set(name, value);
    this.anchorStyles.set(name, this.style);
    return value;
  }

  private content(event: Exclude<NodeEvent, AliasEvent>, depth: number): unknown {
    if (event.type === EVENT_ID.SCALAR) return this.scalar(event);
    if (depth >= MAX_DEPTH) throw this.fault(TOO_DEEP);
    const brackets = Number(event.style === COLLECTION_STYLE.FLOW);
    this.openBrackets += brackets;
    const value = this.collection(event, depth + 1);
    this.openBrackets -= brackets;
    this.style = undefined;
    return value;
  }

  private collection(event: SequenceEvent | MappingEvent, depth: number): unknown {
    if (event.type === EVENT_ID.SEQUENCE) return this.list(depth);
    const isText = this.text[event.start] !== "{" && this.endsInColon(this.events[this.position]);
    const map = this.map(depth);
    return isText ? Object.keys(map)[0] : map;
  }

  /** In brackets, `?a`, `? a:` and `a :` are keys for one of kubectl and js-yaml, and text for the other. */
  private isAmbiguousInBrackets(event: ScalarEvent): boolean {
    const { text } = this;
    if (event.style !== SCALAR_STYLE.PLAIN || event.valueStart === ABSENT) return false;
    if (text[event.valueStart] === "?") return true;
    SPACED_COLON.lastIndex = event.valueEnd;
    EXPLICIT_KEY.lastIndex = event.valueStart;
    return SPACED_COLON.test(text) || (this.endsInColon(event) && EXPLICIT_KEY.test(text));
  }

  /** In `[a:]` and `{a:}`, the colon is part of the text for kubectl, and ends a key for js-yaml. */
  private endsInColon(event: Event | undefined): boolean {
    if (event?.type !== EVENT_ID.SCALAR || event.style !== SCALAR_STYLE.PLAIN) return false;
    const { valueEnd } = event;
    return this.text[valueEnd] === ":" && ",]}".includes(this.text[valueEnd + 1] ?? " ");
  }

  private scalar(event: ScalarEvent): Scalar {
    if (this.openBrackets > 0 && this.isAmbiguousInBrackets(event)) {
      throw this.fault('in brackets, quote a value that starts with "?" or ends with ":"');
    }
    const text = this.textOf(event);
    this.style = undefined;
    if (event.tagStart === ABSENT) {
      if (this.isKustomize) return this.styledScalar(event, text);
      const value = event.style === SCALAR_STYLE.PLAIN ? resolvePlainScalar(text) : text;
      const isNumber = typeof value === "number" || typeof value === "bigint";
      return isNumber && this.reading.numbersAsText ? scalarKey(value, text) : value;
    }
    const value = resolveTaggedScalar(this.text.slice(event.tagStart, event.tagEnd), text);
    if (value === undefined) throw this.fault("a value is not of the type that its tag names");
    if (this.isKustomize && typeof value === "string") this.style = "quoted";
    return value;
  }

  private styledScalar(event: ScalarEvent, text: string): Scalar {
    // Kustomize prints and reads its input again, and in brackets that quotes a time of day.
    if (event.style !== SCALAR_STYLE.PLAIN || (this.openBrackets > 0 && text.includes(":"))) {
      const value = event.style === SCALAR_STYLE.FOLDED_BLOCK ? refolded(text) : text;
      this.style = quotedStyle(text, value);
      return value;
    }
    const value = resolveKustomizeScalar(text);
    this.style = plainStyle(text, value);
    return value;
  }

  private textOf(event: ScalarEvent): string {
    const respelled = this.respelled.get(event);
    if (event.style === SCALAR_STYLE.DOUBLE_QUOTED && !event.fast) {
      return unescaped(respelled ?? this.text.slice(event.valueStart, event.valueEnd), event);
    }
    const text =
      respelled === undefined ? getScalarValue(this.text, event) : valueOf(respelled, event);
    if (this.endsInColon(event)) return `${text}:`;
    // js-yaml ends a block with a line break even where the text has none, and Helm does not.
    const endsMidLine =
      event.valueEnd === this.text.length &&
      event.indent !== ABSENT &&
      event.valueEnd - (this.text.lastIndexOf("\n") + 1) > event.indent;
    return endsMidLine && text.endsWith("\n") ? text.slice(0, -1) : text;
  }

  private list(depth: number): unknown[] {
    const list: unknown[] = [];
    const offsets = this.track(list);
    let styles: Map<number, ScalarStyle> | undefined;
    for (let item = this.next(); item; item = this.next()) {
      offsets?.set(list.length, this.offset);
      list.push(this.value(item, depth));
      if (this.style) (styles ??= new Map()).set(list.length - 1, this.style);
    }
    setStyles(list, styles);
    return list;
  }

  private map(depth: number): Record<string, unknown> {
    const map: Record<string, unknown> = {};
    const offsets = this.track(map);
    let merged: Set<string> | undefined;
    let styles: Map<string, ScalarStyle> | undefined;
    let inherited: Record<string, unknown>[] | undefined;
    for (let event = this.next(); event; event = this.next()) {
      const { offset } = this;
      const key = this.key(event, depth);
      if (this.isKustomize && this.style !== "quoted" && resolveKustomizeScalar(key) !== key) {
        this.keysNotText.push({ key, map, offset });
      }
      const valueEvent = this.next();
      const value = valueEvent ? this.value(valueEvent, depth) : null;
      const isMerge = key === "<<" && isMergeKey(event);
      if (isMerge && this.isKustomize) {
        if (inherited) throw this.fault('kustomize takes one "<<" in a map; give it a list');
        inherited = this.mapsToMerge(value);
      } else if (isMerge) {
        merged ??= new Set();
        // Unlike in the specification, a merge overrides the keys that come before it.
        for (const [name, field] of this.mapsToMerge(value)
          .toReversed()
          .flatMap((each) => Object.entries(each))) {
          merged.add(name);
          offsets?.set(name, offset);
          setField(map, name, field);
        }
      } else {
        if (Object.hasOwn(map, key) && !merged?.delete(key)) {
          const earlier = { value: map[key], style: styles?.get(key) };
          this.repeatedKeys.push({ key, map, offset, earlier });
        }
        offsets?.set(key, offset);
        const isValueless = typeof this.style === "object" && this.style.spelling === "";
        setField(map, key, isValueless ? undefined : value);
        // In brackets, kustomize prints a key with no value as an empty string.
        const style = isValueless ? this.openBrackets > 0 && "quoted" : this.style;
        if (style) (styles ??= new Map()).set(key, style);
      }
    }
    setStyles(map, styles);
    if (inherited) inherit(map, inherited);
    return map;
  }

  private key(event: NodeEvent, depth: number): string {
    const key = this.node(event, depth);
    if (this.isKustomize && event.type === EVENT_ID.SCALAR) {
      return typeof this.style === "object" ? this.style.spelling : String(key);
    }
    if (typeof key === "string") return key;
    if (typeof key === "boolean" || typeof key === "number" || typeof key === "bigint") {
      return scalarKey(key, event.type === EVENT_ID.SCALAR ? this.textOf(event) : String(key));
    }
    throw this.fault(
      key === null
        ? "a key is empty or null; quote it if it is text"
        : 'a key is a map or a list; if this is a "{{ }}" template, render or quote it',
    );
  }

  /** In a list of maps the first wins. */
  private mapsToMerge(value: unknown): Record<string, unknown>[] {
    const maps: unknown[] = Array.isArray(value) ? value : [value];
    if (!maps.every(isRecord)) throw this.fault('"<<" takes a map or a list of maps');
    return maps;
  }

  /** A copy, so that editing one use of an anchor leaves the others alone. */
  private expand(value: unknown, depth: number): unknown {
    const { aliases } = this.reading;
    aliases.spend(VALUE_SIZE + (typeof value === "string" ? value.length : 0));
    if (aliases.isOverdrawn) {
      // Only a document that has spent it all by itself is at fault.
      if (this.sharesBudget) throw tooManyAliases();
      throw this.fault(`aliases expand to more than ${MAX_ALIAS_MIB} MiB, which is the limit`);
    }
    if (typeof value !== "object" || value === null) return value;
    if (depth >= MAX_DEPTH) throw this.fault(TOO_DEEP);
    if (Array.isArray(value)) {
      const items = value.map((item) => this.expand(item, depth + 1));
      setStyles(items, stylesOf(value));
      return items;
    }
    const copy: Record<string, unknown> = {};
    setStyles(copy, stylesOf(value));
    for (const [key, field] of Object.entries(value)) {
      aliases.spent += key.length;
      setField(copy, key, this.expand(field, depth + 1));
    }
    return copy;
  }

  private track(collection: object): Map<string | number, number> | undefined {
    return this.offsets?.set(collection, new Map()).get(collection);
  }

  private fault(message: string): Fault {
    return new Fault(message, this.text, this.offset);
  }
}

/** For Kustomize, a merge adds only the keys that the map lacks. */
function inherit(map: Record<string, unknown>, parents: readonly Record<string, unknown>[]): void {
  for (const parent of parents) {
    for (const key of Object.keys(parent).filter((name) => !Object.hasOwn(map, name))) {
      setField(map, key, parent[key]);
      setStyle(map, key, styleOf(parent, key));
    }
  }
}

/** js-yaml drops the empty lines after an escaped line break, each of which is a line break. */
function unescaped(source: string, event: ScalarEvent): string {
  const withBreaks = source.replace(
    ESCAPED_BREAK_AND_BLANKS,
    (blanks) => `${"\\n".repeat(countLineBreaks(blanks) - 1)}\\\n`,
  );
  return valueOf(withBreaks, event);
}

function valueOf(source: string, event: ScalarEvent): string {
  return getScalarValue(source, { ...event, valueStart: 0, valueEnd: source.length });
}

function startOf(event: NodeEvent): number {
  if (event.type === EVENT_ID.SCALAR) return event.valueStart;
  return event.type === EVENT_ID.ALIAS ? event.anchorStart : event.start;
}

function isMergeKey(event: NodeEvent): boolean {
  return event.type === EVENT_ID.SCALAR && event.style === SCALAR_STYLE.PLAIN;
}
