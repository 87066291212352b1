import { isDeepStrictEqual } from "node:util";
import { type Brought, type Forecast, isFoundBy } from "../../apply/internal.js";
import { isRecord, type KubeObject, type ObjectRef } from "../../core/internal.js";
import { foldStringData, identityOf, isSecret, refOf } from "../../manifest/internal.js";
import type { Capabilities } from "./capabilities.js";

/** The name is empty for a list, and the namespace for all of them or none. */
export type Query = Required<ObjectRef>;

/** A lookup and what it found. */
interface Lookup {
  readonly query: Query;
  readonly objects: readonly KubeObject[];
  /** The objects of other parts that are in the answer, and not yet so in the cluster. */
  readonly awaited: readonly Brought[];
}

export function keyOf({ apiVersion, kind, namespace, name }: Query): string {
  return JSON.stringify([apiVersion, kind, namespace, name]);
}

/** What a chart has asked of the cluster. While the answers stay the same, so does its rendering. */
export class Inquiry {
  readonly #forecast: Forecast | undefined;
  readonly #apis = new Map<string, boolean>();
  readonly #lookups = new Map<string, Lookup>();
  #allApis: ReadonlySet<string> | undefined;
  #capabilities: Promise<Capabilities> | undefined;

  constructor(forecast: Forecast | undefined) {
    this.#forecast = forecast;
  }

  /** What other parts of the stack add to `.Capabilities`. */
  get comingApis(): readonly string[] {
    return this.#forecast?.apiVersions ?? [];
  }

  get hasAskedForApis(): boolean {
    return this.#apis.size > 0 || this.#allApis !== undefined;
  }

  get queries(): Query[] {
    return Array.from(this.#lookups.values(), ({ query }) => query);
  }

  get awaited(): Brought[] {
    return [...this.#lookups.values()].flatMap(({ awaited }) => awaited);
  }

  /** A draft may take several renderings, and all are told the same. */
  capabilities(find: () => Promise<Capabilities>): Promise<Capabilities> {
    return (this.#capabilities ??= find());
  }

  /** Whether an API is served, or will be. */
  has(api: string, isServed: boolean): boolean {
    this.#forecast?.note({ api, isServed });
    const answer = isServed || this.comingApis.includes(api);
    this.#apis.set(api, answer);
    return answer;
  }

  noteAllApis(served: readonly string[]): void {
    if (this.#allApis) return;
    this.#forecast?.note({ allApis: true });
    this.#allApis = new Set([...served, ...this.comingApis]);
  }

  /** What a lookup will find once the other parts are written, given what it finds now. */
  lookUp(query: Query, live: readonly KubeObject[]): readonly KubeObject[] {
    this.#forecast?.note({ lookup: query, isFound: live.length > 0 });
    const coming = this.#forecast?.pending.filter(({ ref }) => isFoundBy(query, ref)) ?? [];
    const found = new Map(live.map((object) => [identityOf(refOf(object)), object]));
    const awaited = coming.filter(({ ref, manifest }) => {
      const before = found.get(identityOf(ref));
      const stated = isSecret(ref) ? foldStringData(manifest) : manifest;
      const place = ref.namespace ? { metadata: { namespace: ref.namespace } } : {};
      const after = overlay(overlay(before, stated), place) as KubeObject;
      found.set(identityOf(ref), after);
      return !isDeepStrictEqual(before, after);
    });
    const objects = [...found.values()];
    this.#lookups.set(keyOf(query), { query, objects, awaited });
    return objects;
  }

  /** What the chart's lookup found, or undefined if it made no such lookup. */
  answerTo(query: Query): readonly KubeObject[] | undefined {
    return this.#lookups.get(keyOf(query))?.objects;
  }

  /** Puts the questions about APIs to `later`, and says whether it answers alike. */
  hasSameApis(later: Inquiry, served: readonly string[]): boolean {
    const known = new Set(served);
    if (this.#allApis) later.noteAllApis(served);
    for (const api of this.#apis.keys()) later.has(api, known.has(api));
    return (
      isDeepStrictEqual(this.#apis, later.#apis) && isDeepStrictEqual(this.#allApis, later.#allApis)
    );
  }

  /** Whether `later`, which has made the same lookups, found the same. */
  hasSameLookups(later: Inquiry): boolean {
    return [...this.#lookups].every(([key, { objects }]) =>
      isDeepStrictEqual(objects, later.#lookups.get(key)?.objects),
    );
  }
}

/** An estimate of an object after an apply. What the server has added to it stays. */
function overlay(live: unknown, stated: unknown): unknown {
  if (Array.isArray(live) && Array.isArray(stated)) {
    return stated.map((item, index) => overlay(live[index], item));
  }
  if (!isRecord(live) || !isRecord(stated)) return stated ?? live;
  const entries = Object.entries(stated)
    .filter(([, value]) => value !== null)
    .map(([key, value]) => [key, overlay(Object.hasOwn(live, key) ? live[key] : undefined, value)]);
  return { ...live, ...Object.fromEntries(entries) };
}
