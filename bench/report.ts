import type { Measurement } from "./bench.js";

/** A figure beside what it has to reach. */
export interface Verdict {
  readonly work: string;
  readonly figure: string;
  readonly target: string;
  readonly met: boolean;
}

export function printMeasurements(work: string, measurements: readonly Measurement[]): void {
  console.log(`\n${work}`);
  for (const { name, seconds, peakMegabytes, requests } of measurements) {
    const columns = [
      `${seconds.toFixed(2)} s`,
      `${peakMegabytes.toFixed(0)} MB`,
      `${requests} requests`,
    ];
    console.log(`  ${name.padEnd(22)}${columns.map((text) => text.padStart(15)).join("")}`);
  }
}

export function speedup(work: string, ours: number, peer: number, wanted: number): Verdict {
  const ratio = peer / ours;
  const figure = `${ratio.toFixed(2)} times as fast`;
  return { work, figure, target: `at least ${wanted}`, met: ratio >= wanted };
}

/** Prints a comparison whose first two contenders are kubewright and its peer. */
export function judge(work: string, measurements: readonly Measurement[], wanted: number): Verdict {
  printMeasurements(work, measurements);
  const [ours, peer] = measurements;
  return speedup(work, ours?.seconds ?? NaN, peer?.seconds ?? NaN, wanted);
}

export function atMost(work: string, value: number, most: number, unit: string): Verdict {
  const figure = `${Number(value.toFixed(1))} ${unit}`;
  return { work, figure, target: `at most ${most}`, met: value <= most };
}

export function printVerdicts(verdicts: readonly Verdict[]): void {
  console.log();
  for (const { work, figure, target, met } of verdicts) {
    console.log(`${met ? "met   " : "MISSED"}  ${work.padEnd(52)}${figure.padEnd(22)}(${target})`);
  }
}
