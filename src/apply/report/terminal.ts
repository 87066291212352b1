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
