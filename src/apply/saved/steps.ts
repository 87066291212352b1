import { isDeepStrictEqual } from "node:util";
import { printable } from "../../core/internal.js";
import { nameSome, type ReleaseState } from "./compare.js";
import type { SlowHasher } from "./digest.js";
import type { SavedPlan, SealedStep } from "./format.js";
import type { RecordedStep, ReleaseDeclaration } from "./recorder.js";
import { boundRendering } from "./seal.js";
import { differingSecrets } from "./secret-values.js";

/** How a step differs from its sealed form, apart from its changes. */
export interface StepVerdict {
  readonly name: string;
  readonly differences: readonly string[];
  /** The plan is for something else, so that its changes are not worth comparing. */
  readonly isOtherTarget?: boolean;
  readonly isOtherInput?: boolean;
  /** Which Secrets have other values, as sentences. */
  readonly otherSecrets?: readonly string[];
  readonly release?: ReleaseState | undefined;
}

export async function compareStep(
  step: RecordedStep,
  saved: SavedPlan,
  hasher: SlowHasher,
): Promise<StepVerdict> {
  const { name, namespace, release } = step;
  const isOffline = !saved.seal.cluster;
  const sealed = saved.seal.steps.find((one) => one.name === name);
  if (!sealed || (!isOffline && sealed.namespace !== namespace)) {
    const planned = nameSome((sealed ? [sealed] : saved.seal.steps).map(placed));
    const difference = `this call would ${printable(placed(step))}, but the plan is to ${planned}`;
    return { name, differences: [difference], isOtherTarget: true };
  }

  const differences = differingOptions(sealed, step);
  const since = sealed.revision ?? 0;
  const isRetry = release !== undefined && release.revision !== since;
  const attempts = isRetry ? release.attemptsSince?.(since) : undefined;
  const course = release && otherCourse(sealed, release, attempts);
  if (course) differences.push(course);

  // A retry renders another revision, whose changes are compared all the same.
  const isComparable = release && !isRetry && !course;
  const bound = isComparable ? boundRendering(release, saved, isOffline) : undefined;
  const [input, rendering] = await Promise.all([step.input, bound && hasher.hash(bound)]);
  const isOtherRendering = isComparable && rendering !== sealed.rendering;
  if (input !== sealed.input) {
    differences.push(
      release ? "the input (chart, values or patches) differs" : "the input differs",
    );
  } else if (isOtherRendering) {
    differences.push("the chart renders otherwise, through a lookup, a capability or postRender");
  }
  const isOtherInput = input !== sealed.input || isOtherRendering;
  return {
    name,
    differences: differences.map((text) => printable(`to ${name}: ${text}`)),
    isOtherInput,
    otherSecrets: isOtherInput
      ? await differingSecrets(sealed.secrets ?? [], step.secrets, hasher)
      : [],
    release: release && { ...release, attempted: attempts?.objects ?? [] },
  };
}

function placed({ name, namespace }: Pick<SealedStep, "name" | "namespace">): string {
  return namespace === undefined ? name : `${name} in ${namespace}`;
}

function differingOptions(sealed: SealedStep, step: RecordedStep): string[] {
  const show = (value: unknown): string =>
    value === undefined ? "its default" : JSON.stringify(value);
  return Object.keys({ ...sealed.options, ...step.options }).flatMap((key) => {
    const [planned, given] = [sealed.options[key], step.options[key]];
    if (isDeepStrictEqual(planned, given)) return [];
    return `the option ${key} is ${show(given)}, but was ${show(planned)} in the plan`;
  });
}

/** Why the release is not where the plan, or an attempt at it, has left it. */
function otherCourse(
  { verb, revision: planned = 0, operation }: SealedStep,
  now: ReleaseDeclaration,
  attempts: { readonly hasSucceeded: boolean } | undefined,
): string | undefined {
  if (now.revision === planned) {
    if (now.operation === operation) return undefined;
    return `the operation would be ${now.operation}, but is ${operation} in the plan`;
  }
  if (verb === "delete" && now.revision === 0) return undefined;
  if (attempts?.hasSucceeded && now.operation !== "none") {
    return `revision ${now.revision} has carried out the plan, and this call would make another`;
  }
  if (attempts) return undefined;
  const at = (revision: number): string => (revision > 0 ? `at revision ${revision}` : "absent");
  return `the release is ${at(now.revision)}, but was ${at(planned)} when the plan was made`;
}
