import { fileURLToPath } from "node:url";
import type { RawObject } from "../../../tools/local-cluster/raw-client.js";
import type { Call } from "../child/job.js";
import {
  addLodger,
  addNamesake,
  addStrangers,
  addUsurper,
  annexOf,
  setForeignFields,
  type Neighbours,
} from "./neighbours.js";
import { readRelease } from "./release-records.js";
import {
  HEIRLOOM,
  lastingKeys,
  passwordOf,
  shopObjects,
  shopPaths,
  shopSecret,
  type Edition,
} from "./shop.js";
import {
  configMap,
  keyOf,
  NOTHING,
  readWorld,
  type Setting,
  type Stage,
  type Step,
} from "./stage.js";

export const shopChart = fileURLToPath(new URL("../fixtures/shop", import.meta.url));

/** The chart gives them random values. The second is a pre-install hook. */
export const GENERATED: RawObject[] = ["generated", "generated-once"].map((name) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
}));
const generated = GENERATED.map(keyOf);

export function shopValues(setting: Setting, edition: Edition, objects: readonly RawObject[]) {
  const password = passwordOf(setting, edition);
  return { edition, objects, password, migrate: setting.plan.withWorkloads };
}

/** The hooks that run with each revision and stay. */
export function shopHooks(setting: Setting, edition: Edition): RawObject[] {
  return [shopSecret(setting, edition, "migration"), configMap("announcement", { edition })];
}

function installOf(setting: Setting, edition: Edition, objects: readonly RawObject[]): Call {
  const { name, place } = setting;
  const values = shopValues(setting, edition, objects);
  return { api: "install", options: { name, ...place, chart: shopChart, values } };
}

/** An install or upgrade. Its hooks stay, and show that they ran, but for the Job. */
function step(setting: Setting, edition: Edition, more: readonly RawObject[] = []): Step {
  const objects = shopObjects(setting, edition);
  const hooks = shopHooks(setting, edition);
  const wanted = [...objects, shopSecret(setting, edition), ...hooks, ...GENERATED];
  return {
    call: installOf(setting, edition, [...objects, ...more]),
    goal: (world) => ({ ...readRelease(world), wanted }),
  };
}

/** Installs the editions in turn, among others' objects. */
async function settle(setting: Setting, ...steps: Step[]): Promise<Neighbours> {
  const namesake = await addNamesake(setting, (objects) => installOf(setting, "old", objects));
  for (const { call } of steps) await setting.run(call);
  return {
    spared: [...namesake.spared, ...(await addStrangers(setting))],
    paths: [...namesake.paths, ...shopPaths(setting.namespace)],
  };
}

/** Installs the old edition, with all that tempts a run which drops it. */
async function settleOld(setting: Setting): Promise<Neighbours> {
  const { spared, paths } = await settle(setting, step(setting, "old", annexOf(setting)));
  const lodger = await addLodger(setting);
  // A Namespace is held by an API that discovery marks as stale, so it may stay or go.
  const isInDoubt =
    setting.plan.annex === "vacant" &&
    setting.plan.faults.some(({ kind }) => kind === "stale discovery");
  return {
    spared: [...spared, ...lodger.spared, await addUsurper(setting), keyOf(HEIRLOOM)],
    paths: [...paths, ...(isInDoubt ? [] : lodger.paths)],
  };
}

/** A first install, whose Secrets get random values. */
export async function stageInstall(setting: Setting): Promise<Stage> {
  const { spared, paths } = await settle(setting);
  const first = step(setting, "new");
  return { first, again: first, spared, generated, read: () => readWorld(setting.local, paths) };
}

/** An upgrade with hooks before and after, that updates some objects, adds some and drops some. */
export async function stageUpgrade(setting: Setting): Promise<Stage> {
  const { spared, paths } = await settleOld(setting);
  const first = step(setting, "new");
  return {
    first,
    again: setting.plan.retreats ? step(setting, "retreat") : first,
    spared: [...spared, ...lastingKeys(setting), `Secret/sh.helm.release.v1.${setting.name}.v1`],
    foreign: await setForeignFields(setting),
    generated,
    read: () => readWorld(setting.local, paths),
  };
}

/** A rollback that names no revision, from the new edition to the old. */
export async function stageRollback(setting: Setting): Promise<Stage> {
  const { local, name, place } = setting;
  const old = step(setting, "old");
  const { spared, paths } = await settle(setting, old, step(setting, "new"));
  const first: Step = { ...old, call: { api: "rollback", options: { name, ...place } } };
  return {
    first,
    again: first,
    spared: [...spared, ...lastingKeys(setting), keyOf(HEIRLOOM)],
    foreign: await setForeignFields(setting),
    generated,
    read: () => readWorld(local, paths),
  };
}

/** An uninstall, which leaves the hooks behind as helm does. */
export async function stageUninstall(setting: Setting): Promise<Stage> {
  const { local, name, place } = setting;
  const { spared, paths } = await settleOld(setting);
  const first: Step = {
    call: { api: "uninstall", options: { name, ...place } },
    goal: () => NOTHING,
  };
  return {
    first,
    again: first,
    spared: [...spared, "Secret/migration", "Secret/generated-once", "ConfigMap/announcement"],
    read: () => readWorld(local, paths),
  };
}
