import { isDeepStrictEqual } from "node:util";
import { giveWay, ignoring, type KubeObject } from "../../../core/internal.js";
import { originOf, setOrigin } from "../../../manifest/internal.js";
import type { Chart } from "../../chart/chart.js";
import type { ReleaseFacts } from "../../render/context.js";
import { render, type Rendering } from "../../render/render.js";
import type { FunctionTable } from "../../template/function.js";
import { differenceFrom } from "../generated/difference.js";
import {
  describeGeneration,
  expiryWarnings,
  keepAll,
  keepInstallHooks,
} from "../generated/keep.js";
import { type ChartRequest, outputOf } from "../generated/probe.js";
import { watchGenerators } from "../generated/stand-ins.js";
import { toStoredEdits } from "../history/edits.js";
import type { History } from "../history/history.js";
import { objectsIn } from "../history/manifest.js";
import { type Generation, givenLabels, type Labels } from "../history/record.js";
import {
  factsOf,
  hasSameInputs,
  hasSameOutput,
  type Output,
  type Revision,
} from "../history/revision.js";
import { fromRendering, type Hook, objectsOfHook } from "../hooks/hooks.js";

interface Content {
  /** Unchecked. */
  readonly objects: readonly KubeObject[];
  readonly hooks: readonly Hook[];
}

/** The deployed revision holds all that the call asks for. */
interface Repeat extends Content {
  readonly repeats: Revision;
}

interface NewRevision extends Content, Pick<Output, "manifest" | "notes"> {
  readonly chart: Chart;
  readonly generation: Generation | undefined;
  /** Objects and hooks with stand-ins for what is generated. Undefined if the chart refuses those. */
  readonly standIns: readonly KubeObject[] | undefined;
}

/**
 * What becomes of the passwords and certificates that a chart generates. With `transformed`, the
 * transforms have decided which to keep, and the rendering is final.
 */
export type GeneratedPolicy = "keep" | "renew" | "transformed";

interface Wanted {
  readonly facts: ReleaseFacts;
  readonly config: Record<string, unknown>;
  readonly labels: Labels;
  readonly generated: GeneratedPolicy;
}

/** What the release is to hold. Generated values are kept while their inputs are the same. */
export async function nextContent(
  request: ChartRequest,
  history: History,
  { facts, config, labels, generated }: Wanted,
): Promise<Repeat | NewRevision> {
  const used = new Set<string>();
  const watch = (all: FunctionTable): FunctionTable =>
    watchGenerators(all, (name) => used.add(name));
  const adaptFunctions = generated === "transformed" ? undefined : watch;
  const renderAs = (release: ReleaseFacts): Promise<Rendering> =>
    render({ ...request, release, adaptFunctions });
  const fresh = await renderAs(facts);
  const mayKeep = generated === "keep";
  const source = await findSource(history, { chart: fresh.chart, config }, request.signal);
  const isInForce =
    source !== undefined &&
    source === history.deployed &&
    source.record.version === history.latest?.number &&
    isDeepStrictEqual(givenLabels(source.secret), labels) &&
    isDeepStrictEqual(source.edits(), toStoredEdits(request.edits ?? {}, config));

  await giveWay(request.signal);
  if (isInForce && hasSameOutput(source, fresh)) return { ...contentOf(fresh), repeats: source };
  const difference = source && mayKeep ? await differenceFrom(request, source, facts) : "other";
  await giveWay(request.signal);
  if (isInForce && difference === "none") {
    const stored = storedContent(source.output());
    for (const message of expiryWarnings(objectsOf(stored), objectsOf(contentOf(fresh)))) {
      request.onWarning?.(message);
    }
    return { ...stored, repeats: source };
  }
  if (isInForce && !mayKeep) {
    // A chart may print its revision, or tell an install from an upgrade.
    const before = await renderAs(factsOf(source)).catch(ignoring("RENDER_FAILED"));
    if (before && hasSameOutput(source, before)) return { ...contentOf(before), repeats: source };
  }

  // Prefers a failed install to helm's retries of it, which are upgrades and run no install hooks.
  const attempts = mayKeep && !history.isInstalled ? history.active : [];
  const attempt = attempts.findLast((one) => !factsOf(one).isUpgrade) ?? attempts.at(-1);
  const isFresh = difference === "other" || (difference === "edits" && used.size === 0);
  const kept = isFresh ? undefined : source;
  const made = outputOf(fresh);
  let output = kept ? await keepAll(request, kept, facts, made) : made;
  if (attempt && attempt !== kept) output = await keepInstallHooks(request, attempt, facts, output);

  await giveWay(request.signal);
  const content = output === made ? contentOf(fresh) : storedContent(output);
  if (output !== made) restoreOrigins(content.objects, fresh.objects);
  const own = objectsOf(content);
  const { generation, standIns } =
    used.size > 0
      ? await describeGeneration(request, facts, own)
      : { generation: undefined, standIns: own };
  return { ...output, ...content, chart: fresh.chart, generation, standIns };
}

/** The last of the active revisions that was rendered from these inputs. */
async function findSource(
  { active }: History,
  inputs: Parameters<typeof hasSameInputs>[1],
  signal: AbortSignal,
): Promise<Revision | undefined> {
  for (const revision of active.toReversed()) {
    await giveWay(signal);
    if (hasSameInputs(revision, inputs)) return revision;
  }
  return undefined;
}

/** Objects that are read back from text no longer know which template or patch wrote a field. */
function restoreOrigins(reread: readonly KubeObject[], fresh: readonly KubeObject[]): void {
  if (reread.length !== fresh.length) return;
  for (const [index, object] of reread.entries()) {
    const twin = fresh[index];
    if (twin?.kind === object.kind) setOrigin(object, originOf(twin));
  }
}

function contentOf({ objects, hooks }: Rendering): Content {
  return { objects, hooks: hooks.map(fromRendering) };
}

function objectsOf({ objects, hooks }: Content): KubeObject[] {
  return [...objects, ...hooks.flatMap(objectsOfHook)];
}

function storedContent({ manifest, hooks }: Output): Content {
  return { objects: objectsIn(manifest), hooks: hooks.map((record) => ({ record })) };
}
