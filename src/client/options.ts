import { LONGEST_TIMER_MS } from "../core/deadline.js";
import { KubewrightError } from "../core/error.js";
import type { ConnectionOptions } from "./config/options.js";

/** Where a cluster is, and how hard and how patiently to talk to it. */
export interface ConnectOptions extends ConnectionOptions {
  /** The most requests in flight; the rest wait their turn. Watches do not count. Default 100. */
  readonly concurrency?: number;
  /** How long one attempt at a request may hear nothing before it is dropped. Default 60,000. */
  readonly requestTimeoutMs?: number;
  /** How long a watch may hear nothing before it reconnects. Default 30,000. */
  readonly watchTimeoutMs?: number;
  /** How long a request is retried when a cluster that was working goes away. Default 20,000. */
  readonly outageTimeoutMs?: number;
}

export type Tuning = Required<Omit<ConnectOptions, keyof ConnectionOptions>>;

export function tuningOf(options: ConnectOptions): Tuning {
  const read = (name: keyof Tuning, fallback: number): number => {
    const value = options[name] ?? fallback;
    if (value >= 1) return Math.min(value, LONGEST_TIMER_MS);
    throw new KubewrightError("INVALID_OPTION", `${name} must be at least 1, not ${value}.`);
  };
  return {
    concurrency: read("concurrency", 100),
    requestTimeoutMs: read("requestTimeoutMs", 60_000),
    watchTimeoutMs: read("watchTimeoutMs", 30_000),
    outageTimeoutMs: read("outageTimeoutMs", 20_000),
  };
}
