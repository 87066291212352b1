import { type Change, type ObjectRef, printable } from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import { type Adapter, inRun, type Job } from "./adapter.js";
import { claimsOn } from "./claims.js";

const MOST_LINES = 50;
const LOSSES: readonly Change["action"][] = ["delete", "replace"];

/**
 * What an apply would change, from the step's plan. It names objects and shows none of their
 * fields, since any of those may come from one of Pulumi's secrets.
 */
export async function previewPlan(adapter: Adapter, job: Job, id?: string): Promise<string> {
  const claims = await Promise.all(claimsOn(adapter, job).map((each) => each.read()));
  const isAlone = claims.flat().every((claim) => claim.id === id);
  const { changes, hasChanges } = await inRun(job, async (run) =>
    (await adapter.step(run, job, isAlone)).plan(run),
  );
  const shown = changes.filter(({ action }) => action !== "unchanged" && action !== "skip");
  const losses = shown.filter(({ action }) => LOSSES.includes(action));
  const ordered = [...losses, ...shown.filter(({ action }) => !LOSSES.includes(action))];
  const counts = [...new Set(ordered.map(({ action }) => action))].map(
    (action) => `${shown.filter((change) => change.action === action).length} to ${action}`,
  );
  const summary =
    counts.join(", ") || (hasChanges ? "only its record changes" : "no object changes");
  const shared =
    adapter.shares && !isAlone ? ", and it prunes what no resource of its set needs" : "";
  const lines = ordered.map(({ action, ref }) => `${action} ${formatRef(ref)}`);
  return listing(summary + shared, lines);
}

/** For when there is no plan: why not, and the objects that are known without a cluster. */
export function previewInput(reason: string, objects: readonly ObjectRef[]): string {
  const lines = objects.map((ref) => `apply ${formatRef(ref)}`);
  return listing(`its changes are not known yet (${reason})`, lines);
}

/** The resource's type and name, from its organization and URN. */
export function nameOf(kind: string, owner: unknown): string {
  return `${kind} ${printable(String(owner).split("::").slice(3).join("::"))}`;
}

function listing(summary: string, lines: readonly string[]): string {
  const rest = lines.length > MOST_LINES ? [`and ${lines.length - MOST_LINES} more`] : [];
  return [summary, ...lines.slice(0, MOST_LINES), ...rest].join("\n  ");
}
