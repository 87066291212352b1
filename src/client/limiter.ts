import { onAbort } from "../core/internal.js";

interface Waiter {
  /** Absent once the waiter has given up. */
  admit: (() => void) | undefined;
  next: Waiter | undefined;
}

/**
 * Bounds the requests in flight. Like TCP's window, the bound halves when the server pushes back
 * and then creeps up again.
 */
export class Limiter {
  readonly #ceiling: number;
  #limit: number;
  #inFlight = 0;
  #shrunkAt = -Infinity;
  #first: Waiter | undefined;
  #last: Waiter | undefined;

  constructor(ceiling: number) {
    this.#ceiling = ceiling;
    this.#limit = ceiling;
  }

  /** Whether the limit is down to one request, and cannot shrink further. */
  get atFloor(): boolean {
    return this.#limit < 2;
  }

  /** Waits for a place, which the caller must `release`. */
  acquire(signal: AbortSignal, position: "front" | "back" = "back"): Promise<void> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      if (this.#hasRoom()) {
        this.#inFlight++;
        resolve();
        return;
      }
      const admit = (): void => {
        stopListening();
        resolve();
      };
      const waiter: Waiter = { admit, next: undefined };
      const stopListening = onAbort(signal, (error) => {
        waiter.admit = undefined;
        reject(error);
      });
      this.#enqueue(waiter, position);
    });
  }

  release(): void {
    this.#inFlight--;
    this.#admitWaiters();
  }

  grow(): void {
    this.#limit = Math.min(this.#ceiling, this.#limit + 1 / this.#limit);
    this.#admitWaiters();
  }

  /** Halves the limit. Ignores requests that were sent before the last halving. */
  shrink(sentAt: number): void {
    if (sentAt <= this.#shrunkAt) return;
    this.#shrunkAt = performance.now();
    this.#limit = Math.max(1, this.#limit / 2);
  }

  #hasRoom(): boolean {
    return this.#inFlight + 1 <= this.#limit;
  }

  #enqueue(waiter: Waiter, position: "front" | "back"): void {
    if (!this.#first || !this.#last) {
      this.#first = this.#last = waiter;
    } else if (position === "front") {
      waiter.next = this.#first;
      this.#first = waiter;
    } else {
      this.#last.next = waiter;
      this.#last = waiter;
    }
  }

  #admitWaiters(): void {
    while (this.#first && this.#hasRoom()) {
      const { admit, next } = this.#first;
      this.#first = next;
      if (admit) {
        this.#inFlight++;
        admit();
      }
    }
  }
}
