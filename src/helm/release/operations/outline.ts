import { type Outline, placeAll, type Run, runsPods } from "../../../apply/internal.js";
import { asHelm } from "../call.js";
import type { DeployOptions, Propose } from "../draft/draft.js";
import { dueHooks, plannedSuffix } from "../hooks/hooks.js";
import { namespaceSubmission, submissionsOf } from "../write/survey.js";
import { proposeForPlan } from "./deploy.js";

/** Says what `deployRelease` would write, without a look at the live objects. */
export async function outlineRelease(
  call: Run,
  given: DeployOptions,
  next: Promise<Propose>,
): Promise<Outline> {
  const { draft, options: overrides } = await proposeForPlan(call, given, next);
  const options = { ...given, ...overrides };
  const { owner } = draft.history;
  const hooks = options.skipHooks
    ? []
    : [
        ...dueHooks(draft.hooks, "install", plannedSuffix),
        ...dueHooks(draft.hooks, "upgrade", plannedSuffix),
      ];
  const ofHooks = hooks.flatMap(({ objects }) => objects);
  // The Namespace is named even once it exists, so that the parts of a stack keep their order.
  const own = [
    ...namespaceSubmission(draft, options),
    ...submissionsOf(call, draft, { ...options, createNamespace: false }),
  ];
  return asHelm(call, owner, options, async (run) => {
    run.secrets.learn([...draft.objects, ...ofHooks]);
    const { settings } = run;
    const placed = await placeAll(run, [
      ...own,
      ...ofHooks.map((manifest) => ({ manifest, owner: undefined })),
    ]);
    return {
      owner,
      objects: placed.slice(0, own.length),
      hooks: placed.slice(own.length),
      waitsForPods:
        ofHooks.some(runsPods) || (call.settings.waitForRollout && draft.objects.some(runsPods)),
      chart: draft.recipe?.chart.metadata.name,
      settings,
    };
  });
}
