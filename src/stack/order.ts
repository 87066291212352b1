import { optionError } from "../core/internal.js";

/** `part` comes after `needs`. */
export interface Arrow {
  readonly part: string;
  readonly needs: string;
}

/** Parts, with as many of their edges as fit without a cycle. */
export class Order<Edge extends Arrow = Arrow> {
  readonly kept: Edge[] = [];
  /** The edges that would have closed a cycle. */
  readonly broken: Edge[] = [];
  /** All that comes before each part, directly or not. */
  readonly #earlier: ReadonlyMap<string, Set<string>>;

  /** An edge gives way to those that are listed before it. One with an unknown end is left out. */
  constructor(parts: Iterable<string>, edges: readonly Edge[]) {
    this.#earlier = new Map([...parts].map((part) => [part, new Set()]));
    for (const edge of edges) this.#add(edge);
  }

  /** An order in which the parts could run one by one. */
  get parts(): string[] {
    const depth = (part: string): number => this.earlierThan(part).size;
    return [...this.#earlier.keys()].sort((a, b) => depth(a) - depth(b));
  }

  earlierThan(part: string): ReadonlySet<string> {
    return this.#earlier.get(part) ?? new Set();
  }

  #add(edge: Edge): void {
    const { part, needs } = edge;
    const [ofPart, ofNeeded] = [this.#earlier.get(part), this.#earlier.get(needs)];
    if (!ofPart || !ofNeeded) return;
    const closesCycle = part === needs || ofNeeded.has(part);
    (closesCycle ? this.broken : this.kept).push(edge);
    if (closesCycle || ofPart.has(needs)) return;
    for (const [other, earlier] of this.#earlier) {
      if (other !== part && !earlier.has(part)) continue;
      for (const one of [needs, ...ofNeeded]) earlier.add(one);
    }
  }
}

/** Fails with the names of a cycle of `needs`, if there is one. */
export function refuseCycle(edges: readonly Arrow[]): void {
  const order = new Order(new Set(edges.map(({ part }) => part)), edges);
  const [closing] = order.broken;
  if (!closing) return;
  const { part: start } = closing;
  const leadsBack = (name: string): boolean => name === start || order.earlierThan(name).has(start);
  const path = [start];
  for (let at = closing.needs; at !== start;) {
    path.push(at);
    at = order.kept.find(({ part, needs }) => part === at && leadsBack(needs))?.needs ?? start;
  }
  throw optionError(
    `The parts' needs form a cycle: ${[...path, start].join(" needs ")}. Remove one of these needs.`,
  );
}

/** How one part's task ended. */
export type Ending<T> =
  | { readonly result: T }
  | { readonly error: unknown }
  /** It did not start, because these failed. */
  | { readonly blockedBy: readonly string[] };

/** Starts each part's task as soon as all before it have succeeded, and lets every task end. */
export async function runInOrder<T>(
  order: Order,
  task: (part: string) => Promise<T>,
): Promise<Map<string, Ending<T>>> {
  const endings = new Map<string, Ending<T>>();
  const running = new Map<string, Promise<unknown>>();
  const run = async (part: string): Promise<Ending<T>> => {
    const earlier = [...order.earlierThan(part)];
    await Promise.all(earlier.flatMap((name) => running.get(name) ?? []));
    const blockedBy = earlier.filter((name) => "error" in (endings.get(name) ?? {}));
    if (blockedBy.length > 0) return { blockedBy };
    try {
      return { result: await task(part) };
    } catch (error) {
      return { error };
    }
  };
  for (const part of order.parts) {
    running.set(
      part,
      run(part).then((ending) => endings.set(part, ending)),
    );
  }
  await Promise.all(running.values());
  return endings;
}
