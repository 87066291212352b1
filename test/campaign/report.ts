import { formatPlan } from "./plan.js";
import type { SeedResult } from "./seed.js";

export function formatFailure({ plan, violations, trace }: SeedResult): string {
  return [
    `Seed ${plan.seed} failed. ${formatPlan(plan)}`,
    ...violations.map(
      ({ invariant, detail }) => `  Broke "${invariant}": ${detail.slice(0, 1500)}`,
    ),
    ...trace.map((line) => `    ${line}`),
    `  Replay: npm run campaign -- --first ${plan.seed} --count 1`,
  ].join("\n");
}

const COLUMNS: Record<string, (result: SeedResult) => boolean> = {
  seeds: () => true,
  converged: ({ outcome }) => outcome === "converged",
  error: ({ outcome }) => /^[A-Z_]+$/.test(outcome),
  killed: ({ outcome }) => outcome === "killed",
  failed: ({ violations }) => violations.length > 0,
};

const TABLES: Record<string, (result: SeedResult) => readonly string[]> = {
  Scenario: ({ plan }) => [`${plan.scenario}, ${plan.http2 ? "HTTP/2" : "HTTP/1.1"}`],
  "Fault that struck": ({ struck }) => (struck.length > 0 ? struck : ["none"]),
  "Outcome with faults": ({ outcome }) => [outcome],
  "Invariant broken": ({ violations }) => violations.map(({ invariant }) => invariant),
};

export function formatReport(results: readonly SeedResult[]): string {
  const row = (name: string, cells: readonly (string | number)[]) =>
    name.padEnd(22) + cells.map((cell) => String(cell).padStart(11)).join("");
  const tables = Object.entries(TABLES).flatMap(([title, namesOf]) => {
    const rows = [...new Set(results.flatMap(namesOf))].sort().map((name) => {
      const own = results.filter((result) => namesOf(result).includes(name));
      const counts = Object.values(COLUMNS).map((isCounted) => own.filter(isCounted).length);
      return row(name, counts);
    });
    return rows.length > 0 ? [row(title, Object.keys(COLUMNS)), ...rows].join("\n") : [];
  });
  const failed = results.filter(COLUMNS.failed!).map(({ plan }) => plan.seed);
  const verdict = `${results.length - failed.length} of ${results.length} seeds passed.`;
  const blame = failed.length > 0 ? ` Failed: ${failed.join(", ")}.` : "";
  return [...tables, verdict + blame].join("\n\n");
}
