import { PREVIEW_OPTIONS } from "../apply/internal.js";
import {
  bulletList,
  type CallReport,
  count,
  didYouMean,
  isRecord,
  KubewrightError,
  listOf,
  messageOf,
  optionError,
  parseOptions,
  type Parser,
  type Table,
  wholeNumber,
  without,
} from "../core/internal.js";
import { STACK_APPLY_OPTIONS, STACK_HINTS, type StackApplyOptions } from "./options.js";
import type { StackResult } from "./results.js";
import type { Stack } from "./stack.js";

/** Options of `applyInWaves`. Those of `Stack.apply` hold for each stack, `timeoutMs` too. */
export interface WaveOptions extends Omit<StackApplyOptions, "plan"> {
  /** The most stacks that are applied at once. The default is 10. */
  readonly concurrency?: number;
  /** How many stacks after the first wave may fail before no more start. The default is 0. */
  readonly maxFailures?: number;
  /** A saved plan for each stack, in the same arrangement as the stacks. */
  readonly plans?: readonly (readonly NonNullable<StackApplyOptions["plan"]>[])[];
}

/** How one stack of a fleet ended. */
export interface ClusterOutcome {
  /** As it was given. */
  readonly stack: Stack;
  /** The stack's name and its cluster, for people. */
  readonly label: string;
  /** Its place among the waves, from 0. */
  readonly wave: number;
  /** A stack is `skipped` if it did not start. */
  readonly status: "applied" | "failed" | "skipped";
  /** For a stack that was applied. */
  readonly result?: StackResult;
  /** For a stack that failed. */
  readonly error?: Error;
}

/** What `applyInWaves` did. */
export interface WavesResult extends CallReport {
  /** In the order in which the stacks were given. */
  readonly clusters: readonly ClusterOutcome[];
  /** Whether anything changed on any cluster. */
  readonly hasChanges: boolean;
}

/** A stack of a fleet failed, or the call was aborted. Its `cause` is the first stack's error. */
export class WaveError extends KubewrightError {
  override readonly name: string = "WaveError";
  /** How every stack ended, in the order in which they were given. */
  readonly clusters: readonly ClusterOutcome[];

  /** @internal */
  constructor(message: string, clusters: readonly ClusterOutcome[], isAborted: boolean) {
    const cause = clusters.find(({ error }) => error)?.error;
    super(isAborted ? "ABORTED" : "WAVE_FAILED", message, { cause });
    this.clusters = clusters;
  }
}

const listsOfPlans: Parser<NonNullable<WaveOptions["plans"]>> = (value, name) =>
  listOf(listOf(STACK_APPLY_OPTIONS.plan))(value, name);

function limitFrom(least: number): Parser<number> {
  return (value, name) => (value === Infinity ? value : wholeNumber(least)(value, name));
}

const WAVE_OPTIONS: Table<WaveOptions> = {
  ...without(STACK_APPLY_OPTIONS, "plan"),
  concurrency: limitFrom(1),
  maxFailures: limitFrom(0),
  plans: listsOfPlans,
};

const OTHER_KEYS = {
  siblings: PREVIEW_OPTIONS,
  hints: {
    ...STACK_HINTS,
    plan: "Each stack has a plan of its own. Pass them all as plans.",
    failureBudget: didYouMean("maxFailures"),
    canary: "The first wave is the canary.",
  },
};

/**
 * Applies stacks wave by wave. The first wave is the canary: any failure in it stops the rest.
 * A stack that has started always runs to its end.
 *
 * @throws `WaveError`, which says how every stack ended, if any fails, even within `maxFailures`.
 */
export async function applyInWaves(
  waves: readonly (readonly Stack[])[],
  options: WaveOptions = {},
): Promise<WavesResult> {
  const parsed = parseOptions("applyInWaves", options, WAVE_OPTIONS, OTHER_KEYS);
  const { concurrency = 10, maxFailures = 0, plans, ...each } = parsed;
  checkWaves(waves, plans);
  const filled = waves.filter((stacks) => stacks.length > 0);
  const canary = filled.length > 1 ? filled[0] : undefined;

  const ended = new Map<Stack, Pick<ClusterOutcome, "status" | "result" | "error">>();
  let failures = 0;
  let isStopped = false;
  for (const [wave, stacks] of waves.entries()) {
    const budget = stacks === canary ? 0 : maxFailures;
    // The workers share one iterator, so each stack is taken once.
    const queue = stacks.entries();
    const work = async (): Promise<void> => {
      for (const [index, stack] of queue) {
        if (isStopped || each.signal?.aborted) return;
        const plan = plans?.[wave]?.[index];
        try {
          const result = await stack.apply({ ...each, ...(plan && { plan }) });
          ended.set(stack, { status: "applied", result });
        } catch (error) {
          ended.set(stack, { status: "failed", error: error as Error });
          if (++failures > budget) isStopped = true;
        }
      }
    };
    await Promise.all(stacks.slice(0, concurrency).map(work));
  }

  const clusters = waves.flatMap((stacks, wave) =>
    stacks.map((stack): ClusterOutcome => ({
      stack,
      label: stack.label,
      wave,
      status: "skipped",
      ...ended.get(stack),
    })),
  );
  if (clusters.some(({ status }) => status !== "applied")) {
    throw new WaveError(describeFailure(clusters), clusters, each.signal?.aborted === true);
  }
  const warnings = clusters.flatMap(
    ({ label, result }) => result?.warnings.map((warning) => `${label}: ${warning}`) ?? [],
  );
  const hasChanges = clusters.some(({ result }) => result?.hasChanges);
  return { clusters, hasChanges, warnings };
}

function checkWaves(waves: unknown, plans: WaveOptions["plans"]): void {
  // An import and a require of this package give two classes, so instanceof would not do.
  const isStack = (stack: unknown): boolean => isRecord(stack) && "planDestroy" in stack;
  const isWave = (wave: unknown): boolean => Array.isArray(wave) && wave.every(isStack);
  if (!Array.isArray(waves) || !waves.every(isWave)) {
    throw optionError("applyInWaves takes a list of lists of stacks: [[canary], [east, west]].");
  }
  const stacks = waves.flat();
  if (stacks.length === 0) throw optionError("applyInWaves was given no stack.");
  if (new Set(stacks).size < stacks.length) {
    throw optionError("applyInWaves was given one stack twice. Make a Stack for each cluster.");
  }
  const sizes = (lists: readonly (readonly unknown[])[]): string =>
    lists.map(({ length }) => length).join(", ");
  if (plans && sizes(plans) !== sizes(waves)) {
    throw optionError(
      `The option plans needs a plan for each stack. The waves have ${sizes(waves)} stacks, and it has ${sizes(plans) || "no"} plans.`,
    );
  }
}

function describeFailure(clusters: readonly ClusterOutcome[]): string {
  const having = (wanted: ClusterOutcome["status"]): ClusterOutcome[] =>
    clusters.filter(({ status }) => status === wanted);
  const lines = having("failed").map(
    ({ label, wave, error }) => `${label}, in wave ${wave + 1}: ${messageOf(error)}`,
  );
  const heading =
    `Of ${count(clusters.length, "stack")}, ${having("applied").length} applied, ` +
    `${lines.length} failed and ${having("skipped").length} did not start.`;
  return lines.length > 0 ? `${heading}\n${bulletList(lines)}` : heading;
}
