import type { Dict, Value } from "./value.js";

/**
 * The entries of another map, under a Go type of its own. A subchart's `.Values` and its section
 * of the parent's are one map, but only the first has methods.
 */
export class MapView extends Map<string, Value> {
  constructor(private readonly target: Dict) {
    super();
    this.get = target.get.bind(target);
    this.has = target.has.bind(target);
    this.delete = target.delete.bind(target);
    this.clear = target.clear.bind(target);
    this.forEach = target.forEach.bind(target);
    this.keys = target.keys.bind(target);
    this.values = target.values.bind(target);
    this.entries = this[Symbol.iterator] = target.entries.bind(target);
  }

  override get size(): number {
    return this.target.size;
  }

  override set(key: string, value: Value): this {
    this.target.set(key, value);
    return this;
  }
}
