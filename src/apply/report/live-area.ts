import { clip } from "../../core/internal.js";
import type { Paint } from "./paint.js";

/** Where progress goes: `process.stderr`, or anything else that can be written to. */
export interface ProgressStream {
  /** Takes one or more whole lines. */
  write(text: string): unknown;
  /** Whether this is a terminal. */
  readonly isTTY?: boolean;
  /** The terminal's width. */
  readonly columns?: number;
  /** The terminal's height. */
  readonly rows?: number;
}

/** Labels are right-aligned in this many columns, so that what follows lines up. */
export const LABEL_WIDTH = 10;

export function formatDuration(ms: number): string {
  if (ms < 9950) return `${(ms / 1000).toFixed(1)}s`;
  const seconds = Math.round(ms / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
}

const FRAME_MS = 100;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";

const ERASE_BELOW = "\x1b[J";
const WRAP_OFF = "\x1b[?7l";
const WRAP_ON = "\x1b[?7h";

/** One row of the live area. */
export interface Row {
  /** The lines of a tree that lead to it. */
  readonly indent: string;
  readonly name: string;
  readonly detail: string;
  /** When its wait began, if it is one. */
  readonly since?: number;
}

/**
 * Rows that are redrawn under a scrolling log. Between writes the terminal is in its normal
 * state, with the cursor visible at the top of the area. So a killed process leaves nothing to
 * restore, and what other code prints is never erased.
 */
export class LiveArea {
  readonly #stream: ProgressStream;
  readonly #paint: Paint;
  readonly #rowsIn: (height: number) => Row[];
  #timer: NodeJS.Timeout | undefined;
  #isDrawn = false;

  constructor(stream: ProgressStream, paint: Paint, rowsIn: (height: number) => Row[]) {
    this.#stream = stream;
    this.#paint = paint;
    this.#rowsIn = rowsIn;
  }

  /** Redraws frame by frame, for as long as there are rows. */
  animate(): void {
    this.#timer ??= setInterval(() => this.log(""), FRAME_MS).unref();
  }

  /** Prints whole lines above the area, and redraws it. */
  log(logged: string): void {
    // A terminal that does not know its size says 0.
    const height = Math.max(1, (this.#stream.rows || 24) - 2);
    const rows = this.#rowsIn(height).map((row) => this.#format(row));
    const erase = this.#isDrawn ? ERASE_BELOW : "";
    // With wrapping off, a row of wide characters still takes one line.
    const area =
      rows.length > 0 ? `${WRAP_OFF}${rows.join("\n")}\n${WRAP_ON}\x1b[${rows.length}A` : "";
    this.#isDrawn = rows.length > 0;
    if (!this.#isDrawn) {
      clearInterval(this.#timer);
      this.#timer = undefined;
    }
    if (erase || logged || area) this.#stream.write(erase + logged + area);
  }

  #format({ indent, name, detail, since }: Row): string {
    const now = performance.now();
    const spinner = SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length);
    const clock = since === undefined ? "" : `${spinner} ${formatDuration(now - since)}`;
    const label = clock && `${indent ? clock : clock.padStart(LABEL_WIDTH)} `;
    const room = (this.#stream.columns || 80) - indent.length - label.length - 1;
    const text = clip(name + detail, room);
    const paint = this.#paint;
    const start = (indent && paint("dim", indent)) + (label && paint("cyan", label));
    return start + text.slice(0, name.length) + paint("dim", text.slice(name.length));
  }
}
