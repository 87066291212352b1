import type { Cluster } from "../../cluster.js";
import {
  hasCode,
  type KubeObject,
  KubewrightError,
  type ObjectRef,
  printable,
} from "../../core/internal.js";
import type { Chart } from "../chart/chart.js";
import { decodeText } from "../template/bytes.js";
import { func, type TemplateFunction } from "../template/function.js";
import type { Value } from "../template/value.js";
import { layerFromObject } from "../values/layer.js";
import { keyOf, type Query } from "./inquiry.js";
import type { RenderRequest } from "./render.js";

type LookupOptions = Pick<
  RenderRequest,
  "chart" | "cluster" | "inquiry" | "likelyLookups" | "onLookup"
>;

/** The result of one lookup. If it is empty, the guess that the object is absent was right. */
interface Answer {
  readonly objects: readonly KubeObject[];
  readonly error?: KubewrightError;
}

const NOTHING: Answer = { objects: [] };
const MAX_LOOKUPS = 1000;
const MAX_PREFETCHED = 32;

/** Answers that were fetched before any template asked. */
type Prefetched = ReadonlyMap<string, Answer>;

/** Reads the objects that the chart is likely to look up, which spares a pass on wrong guesses. */
export async function foresee(
  { chart, cluster, likelyLookups }: LookupOptions,
  signal: AbortSignal,
): Promise<Prefetched> {
  if (!cluster || !likelyLookups || !mayLookUp(chart)) return new Map();
  const read = async ({ namespace = "", ...ref }: ObjectRef): Promise<[string, Answer]> => {
    const query = { ...ref, namespace };
    return [keyOf(query), await ask(cluster, query, signal)];
  };
  const answers = await Promise.all(likelyLookups().slice(0, MAX_PREFETCHED).map(read));
  return new Map(answers.filter(([, { error }]) => !error));
}

function mayLookUp({ templates, subcharts }: Chart): boolean {
  return templates.some(({ data }) => data.includes("lookup")) || subcharts.some(mayLookUp);
}

/**
 * Runs `pass` with a `lookup` function. Waiting would cost a round trip for each, so a new lookup
 * returns nothing while its request is under way. `pass` runs again if any found something.
 */
export async function withLookups<T>(
  { cluster, inquiry, onLookup }: LookupOptions,
  prefetched: Prefetched,
  signal: AbortSignal,
  pass: (lookup: TemplateFunction) => Promise<T>,
): Promise<T> {
  const parameters = ["string", "string", "string", "string"] as const;
  const answers = new Map<string, Answer>();
  const guesses = new Map<string, { query: Query; answer: Promise<Answer> }>();
  const lookup = func(parameters, (apiVersion, kind, namespace, name, budget) => {
    const query = {
      apiVersion: decodeText(apiVersion),
      kind: decodeText(kind),
      namespace: decodeText(namespace),
      name: decodeText(name),
    };
    const key = keyOf(query);
    const answer = cluster ? (answers.get(key) ?? prefetched.get(key)) : NOTHING;
    if (cluster && !answer && !guesses.has(key)) {
      if (answers.size + guesses.size >= MAX_LOOKUPS) throw tooMany();
      const asked = ask(cluster, query, signal);
      // Its failure is heard after the pass.
      asked.catch(() => undefined);
      guesses.set(key, { query, answer: asked });
    }
    if (answer?.error) throw answer.error;
    const live = answer?.objects ?? [];
    const objects = inquiry?.lookUp(query, live) ?? live;
    onLookup?.(objects);
    budget.spend(1000 * objects.length);
    const items = objects.map((object) => layerFromObject(object, "lookup"));
    // With no cluster, helm gives an empty map for a list too.
    if (name !== "" || (!cluster && items.length === 0)) return items[0] ?? new Map();
    return new Map<string, Value>([
      ["apiVersion", apiVersion],
      ["kind", `${kind}List`],
      ["metadata", new Map([["resourceVersion", ""]])],
      ["items", items],
    ]);
  });

  if (!cluster) return pass(lookup);

  // Each pass but the last adds an answer, so the limit on lookups ends this.
  for (;;) {
    const outcome = pass(lookup);
    await Promise.allSettled([outcome]);
    const wereRight = await Promise.all(
      Array.from(guesses, async ([key, { query, answer: asked }]) => {
        const answer = await asked;
        answers.set(key, answer);
        inquiry?.lookUp(query, answer.objects);
        return answer.objects.length === 0 && !answer.error;
      }),
    );
    guesses.clear();
    if (wereRight.every(Boolean)) return outcome;
  }
}

/** Makes a chart's lookups again, for `inquiry` to note. Says whether all were answered. */
export async function repeatLookups(
  { cluster, inquiry }: Pick<LookupOptions, "cluster" | "inquiry">,
  queries: readonly Query[],
  signal: AbortSignal,
): Promise<boolean> {
  const repeat = async (query: Query): Promise<boolean> => {
    const { objects, error } = cluster ? await ask(cluster, query, signal) : NOTHING;
    inquiry?.lookUp(query, objects);
    return !error;
  };
  return (await Promise.all(queries.map(repeat))).every(Boolean);
}

/** Returns a failure instead of throwing it, because the next pass may not make this lookup. */
async function ask(cluster: Cluster, query: Query, signal: AbortSignal): Promise<Answer> {
  const { apiVersion, kind, name } = query;
  const namespace = query.namespace || undefined;
  try {
    if (name === "") {
      return { objects: await cluster.list({ apiVersion, kind, namespace }, { signal }) };
    }
    // The client would try the context's namespace, where Helm finds nothing.
    if (
      !namespace &&
      (await cluster.discovery.resolve({ apiVersion, kind }, { signal })).namespaced
    ) {
      return { objects: [] };
    }
    const object = await cluster.get({ apiVersion, kind, namespace, name }, { signal });
    return { objects: object ? [object] : [] };
  } catch (error) {
    if (hasCode(error, "UNKNOWN_KIND")) return { objects: [] };
    if (signal.aborted || !(error instanceof KubewrightError)) throw error;
    const message = `The chart's lookup of ${printable(kind)} failed. ${error.message}`;
    return { objects: [], error: error.amend({ message }) };
  }
}

function tooMany(): KubewrightError {
  return new KubewrightError(
    "LIMIT_EXCEEDED",
    `The chart makes over ${MAX_LOOKUPS} different lookups, which is the limit. Look up a list in their place.`,
  );
}
