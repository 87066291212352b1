import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { expect, inject, it, onTestFinished } from "vitest";
import { type ErrorCode, hasCode } from "../../../src/core/error.js";
import { Random } from "../random.js";
import { sampling } from "../sampling.js";

export interface Fuzzer<T> {
  /** They are printed as JSON. */
  readonly inputs: fc.Arbitrary<T>;
  /** How many of them `npm test` tries. */
  readonly runs: number;
  /** The errors with which an input may be refused. */
  readonly codes: readonly ErrorCode[];
  /** Gives one input to the code under test. */
  readonly take: (input: T) => unknown;
}

/** Fewer inputs than this may all be refused by chance. */
const ENOUGH_TO_JUDGE = 50;

/** What a key such as `__proto__`, `constructor` or `toString` leads to. */
const SHARED = [Object, Object.prototype, Array.prototype, Object.prototype.toString];
const sharedKeys = (): unknown[] => SHARED.flatMap((each) => Reflect.ownKeys(each));

/** Inputs from a generator that makes its own choices. They are not shrunk. */
export function generated<T>(make: (random: Random) => T): fc.Arbitrary<T> {
  return fc.noShrink(fc.noBias(fc.nat())).map((seed) => make(new Random(seed)));
}

/** A test that each input ends in a result or in one of our errors, and leaves nothing behind. */
export function fuzz<T>(name: string, { inputs, runs, codes, take }: Fuzzer<T>): void {
  it(name, async ({ annotate }) => {
    const { seed, numRuns } = sampling(runs);
    const note = join(inject("fuzzNotes"), String(process.pid));
    const keys = sharedKeys();
    const rejections: unknown[] = [];
    const onRejection = (reason: unknown): number => rejections.push(reason);
    process.on("unhandledRejection", onRejection);
    onTestFinished(() => {
      process.off("unhandledRejection", onRejection);
      rmSync(note, { force: true });
    });

    let results = 0;
    const property = fc.asyncProperty(inputs, async (input) => {
      // A process that hangs or aborts can say nothing, so the watchdog speaks for it.
      writeFileSync(note, `${name}\nKUBEWRIGHT_SEED=${seed}\nInput: ${JSON.stringify(input)}`);
      try {
        await take(input);
        results++;
      } catch (error) {
        if (!hasCode(error, ...codes) || wrapsCrash(error)) throw error;
      }
      await nextTurn();
      expect(rejections.splice(0), "unhandled rejections").toEqual([]);
      expect(sharedKeys(), "the keys of the prototypes").toEqual(keys);
    });
    await fc.assert(property, { seed, numRuns });

    await annotate(`${results} of ${numRuns} inputs gave a result, with the seed ${seed}`);
    // Inputs that are all refused at the door would pass without showing anything.
    if (numRuns >= ENOUGH_TO_JUDGE) expect(results / numRuns).toBeGreaterThan(0.05);
  });
}

/** Node and libraries give a code to the errors that they throw on purpose, and V8 gives none. */
function wrapsCrash({ cause }: Error): boolean {
  if (cause instanceof TypeError || cause instanceof RangeError) return !("code" in cause);
  return cause instanceof Error && wrapsCrash(cause);
}
