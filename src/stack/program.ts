// From the parts that a program states to the steps of one call.
import {
  inAdvance,
  type PlanOptions,
  type Run,
  SET_REF,
  setStep,
  type Step,
} from "../apply/internal.js";
import { ciliumStep, prepareChart, releaseOf } from "../cilium/internal.js";
import { readManifests } from "../client/internal.js";
import { optionError } from "../core/internal.js";
import { readInputs, RELEASE_REF, releaseStep } from "../helm/internal.js";
import type { ManifestInput } from "../manifest/internal.js";
import type { CiliumPart, HelmPart, Part, StackPlanOptions } from "./options.js";
import type { Entry, StackRef } from "./record.js";

/** A stack as the program states it. */
export interface Program extends StackRef {
  readonly parts: ReadonlyMap<string, Part>;
}

/** A part's set or release, as the record will have it. */
export type Place = Omit<Entry, "needs" | "chart" | "strays">;

/** The options that a part states for its set or its release. */
export function statedOptions(part: Part): PlanOptions & { readonly recoverPending?: boolean } {
  return "helm" in part ? part.helm : "cilium" in part ? part.cilium : part;
}

function nameOf(stack: string, name: string, part: Part): string {
  if ("cilium" in part) return releaseOf(part.cilium).name;
  return "helm" in part ? (part.helm.name ?? name) : (part.set ?? `${stack}.${name}`);
}

/** Refuses a part whose name would make no valid name for its set or its release. */
export function checkNames({ name: stack, parts }: Program): void {
  for (const [name, part] of parts) {
    const [parse, option] = "helm" in part ? [RELEASE_REF.name, "helm.name"] : [SET_REF.set, "set"];
    try {
      parse(nameOf(stack, name, part), option);
    } catch {
      throw optionError(
        `The part ${name} cannot give its name to a ${"helm" in part ? "release" : "set"}. Name the part ` +
          `with at most 53 lower-case letters, digits and dashes, or state parts.${name}.${option}.`,
      );
    }
  }
}

/**
 * Finds each part's set or release. One that states no namespace must not follow the context to
 * another, since the stack would then remove it where it is.
 */
export function placeParts(program: Program, recorded: readonly Entry[], context: string): Place[] {
  return [...program.parts].map(([key, part]): Place => {
    const named = { part: key, name: nameOf(program.name, key, part) };
    if ("cilium" in part) return { ...named, type: "cilium", ...releaseOf(part.cilium) };
    const type = "helm" in part ? "release" : "set";
    const namesakes = recorded.filter((entry) => entry.type === type && entry.name === named.name);
    const known = (
      namesakes.findLast((entry) => entry.part === key) ??
      namesakes.find((entry) => !program.parts.has(entry.part))
    )?.namespace;
    if (!("helm" in part)) {
      const { setNamespace = part.namespace ?? known ?? context, fieldManager } = part;
      return { ...named, type, namespace: setNamespace, ...(fieldManager && { fieldManager }) };
    }
    const { namespace = context, skipHooks } = part.helm;
    if (part.helm.namespace === undefined && known !== undefined && known !== context) {
      throw optionError(
        `The release of the part ${key} is in ${known}, but this context would install it in ${context} and uninstall ` +
          `the one that exists. State namespace: "${known}" to leave it there, or namespace: "${context}" to move it.`,
      );
    }
    return { ...named, type, namespace, ...(skipHooks && { skipHooks }) };
  });
}

/** Makes a part's step, once it is known where its record lives. */
export type StepMaker = (place: Place) => Step;

/**
 * Starts to read a part's chart, which then loads while the connection opens. Its step waits for
 * the chart, so that a slow download holds up no other part's rendering.
 */
export function loadChartPart(
  run: Run,
  part: HelmPart | CiliumPart,
  call: StackPlanOptions,
): StepMaker {
  if ("cilium" in part) {
    const charts = inAdvance(run, (own) => prepareChart(own, part.cilium));
    return () => ciliumStep(withDefaults(part.cilium, call), charts);
  }
  const inputs = inAdvance(run, (own) => readInputs(own, part.helm));
  return ({ name, namespace }) =>
    releaseStep({ ...withDefaults(part.helm, call), name, namespace }, inputs);
}

type SetPart = Exclude<Part, HelmPart | CiliumPart>;

/** Reads a part's files, or builds its kustomization. */
export async function loadSetPart(
  run: Run,
  part: SetPart,
  call: StackPlanOptions,
): Promise<StepMaker> {
  const { needs, ...stated } = part;
  const { recoverPending, ...shared } = call;
  const { input, options } = await readSetPart(run, stated);
  return ({ name, namespace }) =>
    setStep(input, { ...withDefaults(options, shared), set: name, setNamespace: namespace });
}

async function readSetPart(
  { cluster, signal }: Run,
  part: SetPart,
): Promise<{ input: ManifestInput; options: PlanOptions }> {
  const onWarning = (message: string): void => cluster.emit({ type: "warning", message });
  if ("manifests" in part) {
    const { manifests, ...options } = part;
    return { input: manifests, options };
  }
  if ("files" in part) {
    const { files, cwd, decrypt, ...options } = part;
    return { input: await readManifests(files, { cwd, decrypt, signal, onWarning }), options };
  }
  const { kustomize, cwd, decrypt, loadRestrictions, ...options } = part;
  const { buildKustomization } = await import("./kustomize.js");
  const reading = { cwd, decrypt, loadRestrictions, signal, onWarning };
  return { input: await buildKustomization(kustomize, reading), options };
}

/** The call's options hold wherever a part does not state its own. */
function withDefaults<T extends PlanOptions>(
  own: T,
  { only, plan, signal, ...shared }: StackPlanOptions,
): T {
  const readinessRules = [...(own.readinessRules ?? []), ...(shared.readinessRules ?? [])];
  return { ...shared, ...own, ...(readinessRules.length > 0 && { readinessRules }) };
}
