// The upgrade guide installs the check as a second release. Here it is a set, which cannot be
// mistaken for Cilium's release, and whose inventory tells the next run what a killed one left.
import { randomUUID } from "node:crypto";
import {
  type Owner,
  ownerOf,
  readSet,
  type Run,
  sameOwner,
  scopedRef,
  setStep,
  withNewDeadline,
  withRun,
  withStep,
} from "../../apply/internal.js";
import { type KubeObject, KubewrightError, messageOf, openScope } from "../../core/internal.js";
import {
  History,
  inheritEdits,
  layerFromObject,
  layerToObject,
  learnStored,
  reuseValues,
} from "../../helm/internal.js";
import { formatRef, listAt, refOf, textAt } from "../../manifest/internal.js";
import { checkSafety } from "../guards/checks.js";
import { checkInheritedImage } from "../guards/image.js";
import { type Installation, requireCurrent, toOwner } from "../lifecycle/current.js";
import { prepareChart } from "../lifecycle/proposal.js";
import { readStated } from "../values/stated.js";
import { confirmValidation, countNodes } from "./coverage.js";
import { type Preflight, renderPreflight } from "./objects.js";
import type { PreflightOptions, PreflightResult } from "./options.js";
import { isValidator, labelled, validatorFailure } from "./validator.js";

const SET = "kubewright-cilium-preflight";
const CLEAN_UP_TIMEOUT_MS = 60_000;

export function preflight(
  installation: Installation,
  options: PreflightOptions,
): Promise<PreflightResult> {
  const { cluster, release: name, namespace } = installation;
  const { signal, timeoutMs } = options;
  const task = async (run: Run): Promise<PreflightResult> => {
    await removeCheck(run, namespace);
    const prepared = await prepareCheck(run, installation, options);
    const { version, check: objects } = prepared;
    await Promise.all(objects.map((object) => refuseTaken(run, object, namespace)));
    const nodes = await withCleanUp(run, namespace, async () => {
      await runCheck(run, objects, namespace);
      return countNodes(run, namespace, prepared);
    });
    const policiesValidated = confirmValidation(run, prepared);
    const { warnings } = await run.report({ changes: [] });
    return { version, nodes, images: imagesIn(objects), policiesValidated, warnings };
  };
  return withRun(cluster, { signal, timeoutMs }, (call) =>
    withStep(call, { options: {}, subject: { type: "cilium", name, namespace } }, task),
  );
}

async function prepareCheck(
  run: Run,
  installation: Installation,
  options: PreflightOptions,
): Promise<Preflight> {
  const [history, { layer, decrypted }, chartFor] = await Promise.all([
    History.readLasting(run.cluster, toOwner(installation), run.signal),
    readStated(options, run.signal),
    prepareChart(run, options),
  ]);
  learnStored(run, history);
  run.secrets.learnDecrypted(decrypted);
  const current = requireCurrent(history);
  const config = layerToObject(reuseValues(layerFromObject(current.config), layer));
  const { chart } = await chartFor(history, config);
  const { version } = chart.metadata;
  checkSafety(current, { version, config }, options);
  const edits = inheritEdits(current.revision, options, "Pass the upgrade's postRender here too.");
  const prepared = await renderPreflight(run, installation, { chart, values: config, edits });
  const stated = layerToObject(layer);
  checkInheritedImage(current.version, {
    version,
    objects: prepared.release,
    config,
    stated,
    edits,
  });
  return prepared;
}

/** A set takes in an object that has no owner, and the clean-up would then delete it. */
async function refuseTaken(run: Run, object: KubeObject, namespace: string): Promise<void> {
  const live = await run.cluster.get(scopedRef(object, true, namespace), { signal: run.signal });
  const set: Owner = { type: "set", name: SET, namespace };
  if (!live || sameOwner(ownerOf(live, run.settings.fieldManager), set)) return;
  const ref = refOf(live);
  throw new KubewrightError(
    "OWNED_BY_OTHER",
    `The pre-flight check would replace and then delete ${formatRef(ref)}, which it did not make. If that is left from another check, remove it first.`,
    { ref },
  );
}

/** The set stays locked while its pods are awaited, so two checks take turns. */
async function runCheck(
  run: Run,
  objects: readonly KubeObject[],
  namespace: string,
): Promise<void> {
  const id = randomUUID();
  const manifests = objects.map((each) => (isValidator(each) ? labelled(each, id) : each));
  const scope = openScope([run.signal]);
  const { signal } = scope;
  const own: Run = { ...run, signal, fence: (write) => write(signal) };
  let failure: KubewrightError | undefined;
  const watching = validatorFailure(own, { namespace, id }).then(
    (found) => {
      failure = found;
      if (found) scope.close();
    },
    // Without the watch, a validator that fails still ends the wait, at the deadline.
    () => undefined,
  );
  try {
    await setStep(manifests, { set: SET, namespace }).apply(own);
  } catch (error) {
    throw failure ?? error;
  } finally {
    scope.close();
    await watching;
  }
}

/** The clean-up outlasts the call's deadline and its signal. */
async function withCleanUp<T>(run: Run, namespace: string, check: () => Promise<T>): Promise<T> {
  const cleanUp = (): Promise<void> =>
    withNewDeadline(run, { timeoutMs: CLEAN_UP_TIMEOUT_MS }, (own) => removeCheck(own, namespace));
  const left = (error: unknown): string =>
    `The check's objects may be left, for the next preflight to remove: ${messageOf(error)}`;
  let result: T;
  try {
    result = await check();
  } catch (error) {
    await cleanUp().catch((second: unknown) => {
      if (!(error instanceof KubewrightError)) return;
      throw error.amend({ message: `${error.message}\n${left(second)}` });
    });
    throw error;
  }
  await cleanUp().catch((error: unknown) => {
    if (!(error instanceof KubewrightError)) throw error;
    throw error.amend({ message: `Cilium's pre-flight check passed. ${left(error)}` });
  });
  return result;
}

async function removeCheck(run: Run, namespace: string): Promise<void> {
  const set = { set: SET, namespace };
  if (await readSet(run, set)) await setStep([], set).destroy(run);
}

function imagesIn(objects: readonly KubeObject[]): string[] {
  const images = objects
    .filter(({ kind }) => kind === "DaemonSet")
    .flatMap((daemonSet) => listAt(daemonSet, "spec", "template", "spec", "containers"))
    .flatMap((container) => textAt(container, "image") ?? []);
  return [...new Set(images)];
}
