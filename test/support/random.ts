import { createHash } from "node:crypto";

/** The same seed gives the same choices. */
export class Random {
  #draws = 0;

  constructor(readonly seed: number) {}

  /** From 0 up to, and without, `limit`. */
  below(limit: number): number {
    const digest = createHash("sha256").update(`${this.seed} ${this.#draws++}`).digest();
    return digest.readUInt32BE() % limit;
  }

  chance(share: number): boolean {
    return this.below(10_000) < share * 10_000;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)] as T;
  }

  /** Each with the same chance, in their order. */
  some<T>(choices: readonly T[], share = 0.5): T[] {
    return choices.filter(() => this.chance(share));
  }

  /** Each of the fields with the same chance. */
  someOf<T extends object>(fields: T, share = 0.5): Partial<T> {
    return Object.fromEntries(this.some(Object.entries(fields), share)) as Partial<T>;
  }

  /** From one to `most` results. */
  several<T>(most: number, make: (index: number) => T): T[] {
    return Array.from({ length: 1 + this.below(most) }, (_, index) => make(index));
  }
}
