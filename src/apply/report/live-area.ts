import { clip, type ObjectRef, printable } from "../../core/internal.js";
import { formatRef, identityOf } from "../../manifest/internal.js";
import type { Paint } from "./paint.js";
import { formatDuration, LABEL_WIDTH, type ProgressStream } from "./terminal.js";

const FRAME_MS = 100;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const MOST_ROWS = 10;

const ERASE_BELOW = "\x1b[J";
const WRAP_OFF = "\x1b[?7l";
const WRAP_ON = "\x1b[?7h";

interface ShownWait {
  readonly name: string;
  readonly reason: string;
  readonly since: number;
}

/**
 * The current waits, redrawn under a scrolling log. Between writes the terminal is in its normal
 * state, with the cursor visible at the top of the area. So a killed process leaves nothing to
 * restore, and what other code prints is never erased.
 */
export class LiveArea {
  readonly #stream: ProgressStream;
  readonly #paint: Paint;
  readonly #waits = new Map<string, ShownWait>();
  #timer: NodeJS.Timeout | undefined;
  #isDrawn = false;

  constructor(stream: ProgressStream, paint: Paint) {
    this.#stream = stream;
    this.#paint = paint;
  }

  show(ref: ObjectRef, reason: string): void {
    const key = identityOf(ref);
    const since = this.#waits.get(key)?.since ?? performance.now();
    this.#waits.set(key, { name: formatRef(ref), reason: printable(reason), since });
    this.#timer ??= setInterval(() => this.#draw(""), FRAME_MS).unref();
  }

  remove(ref: ObjectRef): void {
    this.#waits.delete(identityOf(ref));
  }

  log(line: string): void {
    this.#draw(`${line}\n`);
  }

  close(): void {
    this.#waits.clear();
    this.#draw("");
  }

  #draw(logged: string): void {
    const rows = this.#rows();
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

  /** The oldest waits come first, since they are the likeliest to be stuck. */
  #rows(): string[] {
    const { size } = this.#waits;
    // A terminal that does not know its size says 0.
    const room = Math.max(1, Math.min(MOST_ROWS, (this.#stream.rows || 24) - 2));
    const shown = size > room ? room - 1 : size;
    const rows: string[] = [];
    for (const wait of this.#waits.values()) {
      if (rows.length === shown) break;
      rows.push(this.#row(wait));
    }
    if (size > shown) {
      rows.push(this.#paint("dim", `${"…".padStart(LABEL_WIDTH)} and ${size - shown} more`));
    }
    return rows;
  }

  #row({ name, reason, since }: ShownWait): string {
    const now = performance.now();
    const spinner = SPINNER.charAt(Math.floor(now / FRAME_MS) % SPINNER.length);
    const label = `${spinner} ${formatDuration(now - since)}`.padStart(LABEL_WIDTH);
    const text = clip(`${name}: ${reason}`, (this.#stream.columns || 80) - label.length - 2);
    const detail = this.#paint("dim", text.slice(name.length));
    return `${this.#paint("cyan", label)} ${text.slice(0, name.length)}${detail}`;
  }
}
