import { type Outline, placeAll, type Run, runsPods } from "../../../apply/internal.js";
import type { KubeObject } from "../../../core/internal.js";
import { asHelm } from "../call.js";
import type { DeployOptions, Draft, Propose } from "../draft/draft.js";
import { encodeRecord } from "../history/record.js";
import { dueHooks, plannedSuffix } from "../hooks/hooks.js";
import type { ReleaseOperation } from "../results.js";
import { namespaceSubmission, submissionsOf } from "../write/survey.js";
import { proposeForPlan } from "./deploy.js";

/** Says what `deployRelease` would write, without a look at the live objects. */
export async function outlineRelease(
  call: Run,
  given: DeployOptions,
  next: Promise<Propose>,
  earlier: Draft | undefined,
): Promise<Outline> {
  const { draft, options: overrides } = await proposeForPlan(call, given, next, earlier);
  const options = { ...given, ...overrides };
  const { owner } = draft.history;
  const hooksOf = (operation: ReleaseOperation): KubeObject[] =>
    dueHooks(options.skipHooks ? [] : draft.hooks, operation, plannedSuffix).flatMap(
      ({ objects }) => objects,
    );
  const due = hooksOf(draft.operation);
  const others = (["install", "upgrade"] as const).filter((one) => one !== draft.operation);
  const ofHooks = [...due, ...others.flatMap(hooksOf)];
  // The Namespace is named even once it exists, so that the parts of a stack keep their order.
  const own = [
    ...namespaceSubmission(draft, options),
    ...submissionsOf(call, draft, { ...options, createNamespace: false }),
  ];
  return asHelm(call, owner, options, async (run) => {
    run.secrets.learn([...draft.objects, ...ofHooks]);
    const { settings, source } = run;
    const unowned = ofHooks.map((manifest) => ({ manifest, owner: undefined }));
    const [placed] = await Promise.all([
      placeAll(run, [...own, ...unowned]),
      // A record that is too large fails here, before any part is written.
      draft.operation === "none"
        ? undefined
        : encodeRecord(draft.record, draft.labels, draft.packer),
    ]);
    return {
      owner,
      objects: placed.slice(0, own.length),
      hooks: placed
        .slice(own.length)
        .map((hook, i) => (i < due.length ? hook : { ...hook, isSkipped: true })),
      waitsForPods:
        ofHooks.some(runsPods) || (call.settings.waitForRollout && draft.objects.some(runsPods)),
      chart: draft.recipe?.chart.metadata.name,
      settings,
      source,
    };
  });
}
