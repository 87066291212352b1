// What a release tells a saved plan of itself.
import { type Attempts, digestsOf, type Run } from "../../../apply/internal.js";
import { giveWay, mapInSlices } from "../../../core/internal.js";
import type { Chart, ChartFile } from "../../chart/chart.js";
import type { DeployOptions, Draft } from "../draft/draft.js";
import type { History } from "../history/history.js";
import type { Revision } from "../history/revision.js";
import type { UninstallOptions } from "../options.js";

const DEFAULTS = { force: true, restart: true, maxHistory: 10, operation: "install" };

export async function declareDeployment(
  run: Run,
  draft: Draft,
  options: DeployOptions,
): Promise<void> {
  if (!run.recorder) return;
  const { history, operation, recipe } = draft;
  const input = recipe && [await contentOf(recipe.chart, run.signal), recipe.values];
  await giveWay(run.signal);
  run.recorder.declare(run, {
    verb: "apply",
    owner: history.owner,
    options,
    defaults: DEFAULTS,
    input,
    release: {
      revision: history.latest?.number ?? 0,
      operation,
      rendering: recipe?.rendering,
      objects: draft.objects,
      stored: () => history.active.flatMap((revision) => revision.objects()),
      program: "postRender" in options ? String(options.postRender) : undefined,
      attemptsSince: (revision) => attemptsSince(revision, draft),
    },
  });
}

export function declareUninstall(run: Run, history: History, options: UninstallOptions): void {
  const release = { revision: history.latest?.number ?? 0, operation: "uninstall" };
  run.recorder?.declare(run, { verb: "delete", owner: history.owner, options, release });
}

/** The same for a chart in a folder, in an archive and in a record. */
async function contentOf(
  { metadata, values, schema, templates, files, subcharts }: Chart,
  signal: AbortSignal,
): Promise<object> {
  const byName = (list: readonly ChartFile[]): Map<string, Buffer> =>
    new Map(list.map(({ name, data }) => [name, data]));
  const { name, version, appVersion, dependencies } = metadata;
  const parts = [values, schema, byName(templates), byName(files)];
  const contents = await Promise.all(subcharts.map((chart) => contentOf(chart, signal)));
  const digests = await mapInSlices(contents, (content) => digestsOf([content]), signal);
  return [name, version, appVersion, dependencies, parts, digests.flat().sort()];
}

function attemptsSince(planned: number, draft: Draft): Attempts | undefined {
  const { active, deployed, entries } = draft.history;
  const inputOf = ({ record }: Pick<Revision, "record">): string =>
    digestsOf([[record.chart, record.config ?? {}, record.kubewright?.subcharts]]).join();
  // As `rollbackOnFailure` makes it.
  const isUndo = ({ record: { info, version } }: Revision): boolean =>
    info.description?.startsWith("Rollback") === true &&
    entries.some(({ number, status }) => number === version - 1 && status === "failed");

  const later = active.filter(({ record }) => record.version > planned);
  const attempts = later.filter((revision) => !isUndo(revision));
  const input = inputOf(draft);
  if (later.length === 0 || attempts.some((attempt) => inputOf(attempt) !== input))
    return undefined;
  return {
    hasSucceeded: attempts.some((attempt) => attempt === deployed),
    objects: attempts.flatMap((attempt) => attempt.objects()),
  };
}
