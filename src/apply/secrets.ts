import { isRecord, type KubeObject, mapInSlices } from "../core/internal.js";
import {
  DecryptedValues,
  plainSecretValues,
  REDACTED,
  replacePlaces,
  SecretIndex,
  SHORTEST_RECOGNISED,
  type Sighting,
  withPasswords,
} from "../manifest/internal.js";

/** Where results, plans and events hold prose. Objects are under `before` and `after`. */
const PROSE_KEYS = new Set(["message", "reason", "warnings"]);

/** What `formatRef` and `formatOwner` write, and a field path. */
const REFERENCE = /\b(?<kind>[A-Z]\w*|set|release) (?<namespace>[a-z\d-]+\/)?(?<name>[\w.:-]*\w)/g;
const FIELD_PATH =
  /(?<![\w/@=])\.?(?:spec|status|metadata|data|stringData)(?:\.[\w-]+|\[[^\]]*\])+/g;

/** The values that the Secrets of one call hold, or held, and those that it has decrypted. */
export class CallSecrets {
  readonly #values = new Set<string>();
  /** Most calls show no text at all, so the index is filled on first use. */
  readonly #unindexed: string[] = [];
  readonly #index = new SecretIndex();
  readonly #decrypted = new DecryptedValues();
  readonly #namesByKind = new Map<string, Set<string>>(
    ["set", "release", "Pod"].map((kind) => [kind, new Set()]),
  );

  /** Remembers the values of Secrets, and the decrypted fields of any object. */
  learn(objects: Iterable<KubeObject | undefined>): void {
    for (const object of objects) {
      if (!object) continue;
      const names = this.#namesByKind.get(object.kind) ?? new Set();
      this.#namesByKind.set(object.kind, names.add(object.metadata.name));
      this.#remember(plainSecretValues(object));
    }
  }

  /** Remembers values that a chart may put anywhere. Messages lose even the short ones. */
  learnDecrypted(values: DecryptedValues): void {
    this.#decrypted.add(values);
    this.#remember([...values]);
  }

  #remember(values: readonly string[]): void {
    for (const value of values.flatMap(withPasswords)) {
      if (value.length < SHORTEST_RECOGNISED || this.#values.has(value)) continue;
      this.#values.add(value);
      this.#unindexed.push(value);
    }
  }

  /** Masks a message. A Secret often holds a namespace or a name, so references stay readable. */
  readonly mask = (text: string): string => {
    const matches = [...this.#find(text), ...this.#decrypted.find(text)];
    if (matches.length === 0) return text;
    const spared = [
      ...text.matchAll(FIELD_PATH),
      ...[...text.matchAll(REFERENCE)].filter(
        ({ groups: { kind = "", namespace, name = "" } = {} }) => {
          const names = this.#namesByKind.get(kind);
          return names && (namespace !== undefined || names.has(name));
        },
      ),
    ];
    // For each offset, the furthest end of a spared text that covers it.
    const sparedTo = new Uint32Array(text.length);
    for (const { index, 0: match } of spared) {
      const end = index + match.length;
      for (let at = index; at < end; at++) sparedTo[at] = Math.max(sparedTo[at] ?? 0, end);
    }
    const shown = matches.filter(({ start, end }) => end > (sparedTo[start] ?? 0));
    return replacePlaces(text, shown, () => REDACTED);
  };

  /** A result, a plan or an event, with the values masked wherever they show. */
  maskReport<T>(report: T): T {
    const isEmpty = this.#values.size === 0 && this.#decrypted.size === 0;
    return isEmpty ? report : (this.#maskPart(report, false) as T);
  }

  /** Like `maskReport`, and gives way between the items of its lists, which may each hold a CRD. */
  async maskResult<T extends object>(result: T): Promise<T> {
    const masked: Record<string, unknown> = {};
    for (const [key, part] of Object.entries(result)) {
      const mask = (value: unknown): unknown => this.maskReport({ [key]: value })[key];
      masked[key] = Array.isArray(part) ? await mapInSlices(part, mask) : mask(part);
    }
    return masked as T;
  }

  #maskPart(part: unknown, isProse: boolean): unknown {
    if (typeof part === "string") return isProse ? this.mask(part) : part;
    if (Array.isArray(part)) return part.map((item) => this.#maskPart(item, isProse));
    if (!isRecord(part)) return part;
    const sides = this.#maskSides(part);
    return mapValues(part, (value, key) =>
      key === "before" || key === "after" ? sides[key] : this.#maskPart(value, PROSE_KEYS.has(key)),
    );
  }

  /** Marks a value that only one side holds, or a diff would show no change. */
  #maskSides({ before, after }: Record<string, unknown>): { before: unknown; after: unknown } {
    const masked = (side: unknown, maskOf: (value: string) => string): unknown =>
      mapLeaves(side, (text) =>
        replacePlaces(text, this.#find(text), ({ value }) => maskOf(value)),
      );
    const [inBefore, inAfter] = [new Set<string>(), new Set<string>()];
    const unmarked = {
      before: masked(before, (value) => (inBefore.add(value), "***")),
      after: masked(after, (value) => (inAfter.add(value), "***")),
    };
    if (inBefore.size === 0 || inAfter.size === 0) return unmarked;
    return {
      before: masked(before, (value) => (inAfter.has(value) ? "***" : "*** (before)")),
      after: masked(after, (value) => (inBefore.has(value) ? "***" : "*** (after)")),
    };
  }

  #find(text: string): Sighting[] {
    if (text.length < SHORTEST_RECOGNISED || this.#values.size === 0) return [];
    for (const value of this.#unindexed.splice(0)) this.#index.add(value);
    return this.#index.find(text);
  }
}

/** Changes the strings and numbers of an object, but not those that name an object or a key. */
function mapLeaves(node: unknown, change: (text: string) => string, parentKey = ""): unknown {
  if (typeof node === "string") return change(node);
  if (typeof node === "number") return change(String(node)) === String(node) ? node : "***";
  if (Array.isArray(node)) return node.map((item) => mapLeaves(item, change, parentKey));
  if (!isRecord(node)) return node;
  return mapValues(node, (value, key) =>
    typeof value === "string" && isReference(parentKey, key)
      ? value
      : mapLeaves(value, change, key),
  );
}

function isReference(parentKey: string, key: string): boolean {
  if (parentKey === "") return key === "apiVersion" || key === "kind";
  if (key === "secretName" || key === "claimName" || key === "serviceAccountName") return true;
  return /^metadata$|Ref$/.test(parentKey) && /^(?:name|namespace|key|kind)$/.test(key);
}

function mapValues(
  map: Record<string, unknown>,
  change: (value: unknown, key: string) => unknown,
): Record<string, unknown> {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value, key)]));
}
