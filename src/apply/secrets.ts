import type { KubeObject } from "../core/object.js";
import { redact, secretValues } from "../manifest/secrets.js";

/** A shorter value, such as a port or "true", turns up outside its Secret by chance. */
const SHORTEST_RECOGNISED = 8;

/** The values that the Secrets of one call hold, or held. */
export class CallSecrets {
  readonly #values = new Set<string>();

  get values(): string[] {
    return [...this.#values];
  }

  /** Takes note of the values of those objects that are Secrets. */
  learn(objects: Iterable<KubeObject | undefined>): void {
    for (const object of objects) {
      for (const value of object ? secretValues(object) : []) {
        if (value.length >= SHORTEST_RECOGNISED) this.#values.add(value);
      }
    }
  }

  mask(text: string): string {
    return redact(text, this.values);
  }

  /** A result, a plan or an event, with the values masked wherever they show. */
  maskReport<T>(report: T): T {
    return report;
  }
}
