import type { Plan as SavedPlan } from "../../../src/index.js";
import type { StackApplyOptions } from "../../../src/stack/index.js";
import type { RawObject } from "../../../tools/local-cluster/raw-client.js";
import type { Call } from "../child/job.js";
import { CRDS, inventoryFlaws } from "./apply.js";
import { GENERATED } from "./helm.js";
import { addStrangers, addUsurper, named, setForeignFields } from "./neighbours.js";
import { definitionsOf, platformOf, type Piece } from "./platform.js";
import { readRelease } from "./release-records.js";
import { HEIRLOOM, shopPaths, type Edition } from "./shop.js";
import {
  keyOf,
  NOTHING,
  readWorld,
  type Goal,
  type Setting,
  type Stage,
  type Step,
  type World,
} from "./stage.js";

type StackCall = Extract<Call, { api: "stack" }>;
type StackStep = Step & { readonly call: StackCall };

/** They leave out the part that one object moves to, and the two that others move from. */
const ONLY = ["base", "operator"];

/** A stack's first apply, a change of it, or its destruction. */
export async function stageStack(setting: Setting): Promise<Stage> {
  const { local, plan } = setting;
  const { scenario, stack } = plan;
  const isChange = scenario === "stack change";
  if (scenario !== "stack install") {
    await setting.run(applying(setting, isChange ? "old" : "new").call);
  }
  const strangers = await addStrangers(setting);
  const spared = isChange ? [...strangers, await addUsurper(setting), keyOf(HEIRLOOM)] : strangers;
  const foreign = isChange && stack?.sequel !== "destroy" ? await setForeignFields(setting) : [];

  const destroy = destroying(setting);
  const apply = isChange && stack?.only ? applyingSome(setting) : applying(setting, "new");
  const intended = scenario === "stack destroy" ? destroy : apply;
  const first = stack?.saved ? await underPlan(setting, intended) : intended;
  const retreat = applying(setting, "retreat");
  const sequels = {
    same: first,
    "without the definitions": retreat,
    "without the part": retreat,
    destroy,
  };
  const { crd, annex } = definitionsOf(setting);
  return {
    first,
    again: intended === destroy ? first : sequels[stack?.sequel ?? "same"],
    spared,
    foreign,
    generated: intended === destroy ? [] : GENERATED.map(keyOf),
    read: () => readWorld(local, pathsOf(setting)),
    async clear() {
      await Promise.all([local.api.delete(crd), local.api.delete(annex)]);
    },
  };
}

function pathsOf(setting: Setting): string[] {
  const { group, crd, annex } = definitionsOf(setting);
  return [
    ...shopPaths(setting.namespace),
    named(CRDS, crd.metadata.name),
    named("/api/v1/namespaces", annex.metadata.name),
    `/api/v1/namespaces/${annex.metadata.name}/configmaps`,
    `/apis/${group}/v1/namespaces/${setting.namespace}/widgets`,
  ];
}

function callOf(
  { name, namespace }: Setting,
  verb: StackCall["verb"],
  pieces: readonly Piece[],
  more: StackApplyOptions = {},
): StackCall {
  const parts = Object.fromEntries(pieces.map((piece) => [piece.name, piece.part]));
  const options = { allowDelete: ["Namespace", "CustomResourceDefinition"] as const, ...more };
  return { api: "stack", verb, stack: { name, namespace, parts }, options };
}

function applying(setting: Setting, edition: Edition): StackStep {
  const pieces = platformOf(setting, edition);
  const members = pieces.flatMap((piece) => piece.members);
  const wanted = [...members, ...pieces.flatMap(({ hooks }) => hooks)];
  return {
    call: callOf(setting, "apply", pieces),
    keeps: members.map(keyOf),
    goal: (world) => ({ ...readRecords(setting, pieces, world), wanted }),
  };
}

/** The parts that are left out stay as they were, even the one that the program has dropped. */
function applyingSome(setting: Setting): StackStep {
  const [old, next] = [platformOf(setting, "old"), platformOf(setting, "new")];
  const chosen = next.filter(({ name }) => ONLY.includes(name));
  const latest = new Map(
    [...old, ...chosen].flatMap(({ members }) => members).map((one) => [keyOf(one), one]),
  );
  const theirs = ["ConfigMap/surrendered", keyOf(HEIRLOOM)];
  const members = [...latest.values()].filter((one) => !theirs.includes(keyOf(one)));
  const wanted = [...members, ...old.flatMap(({ hooks }) => hooks)];
  // An object stays on its old part's record until that part has run, and has seen it taken.
  const recorded = old.map((piece) => {
    const { members: now = [] } = chosen.find(({ name }) => name === piece.name) ?? {};
    const waiting = piece.members.filter((one) => !now.length || one.metadata.name === "traveller");
    return { ...piece, members: [...now, ...waiting] };
  });
  return {
    call: callOf(setting, "apply", next, { only: ONLY }),
    keeps: members.map(keyOf),
    goal: (world) => ({ ...readRecords(setting, recorded, world), wanted }),
  };
}

/** It is given no parts. Hooks stay behind, as they do with helm. */
function destroying(setting: Setting): StackStep {
  const hooks = platformOf(setting, "new").flatMap((piece) => piece.hooks.map(keyOf));
  // A Namespace is held by an API that discovery marks as stale, so it may stay or go.
  const isInDoubt = setting.plan.faults.some(({ kind }) => kind === "stale discovery");
  const records = [...hooks, ...(isInDoubt ? [keyOf(definitionsOf(setting).annex)] : [])];
  return { call: callOf(setting, "destroy", []), goal: () => ({ ...NOTHING, records }) };
}

async function underPlan(setting: Setting, step: StackStep): Promise<StackStep> {
  const { call } = step;
  const made = await setting.run({ ...call, verb: call.verb === "apply" ? "plan" : "planDestroy" });
  const plan = JSON.parse(JSON.stringify(made)) as SavedPlan;
  return { ...step, call: { ...call, options: { ...call.options, plan } } };
}

/** The stack's record lists just these parts, and each has a record of its own that is in order. */
function readRecords(
  { name: stack }: Setting,
  pieces: readonly Piece[],
  world: World,
): Omit<Goal, "wanted"> {
  const own = `ConfigMap/kubewright-stack-${stack}`;
  const each = pieces.map(({ name, type, members }) => {
    const inventory = `ConfigMap/kubewright-set-${stack}.${name}`;
    const { records, flaws } =
      type === "set"
        ? { records: [inventory], flaws: inventoryFlaws(world, inventory, members) }
        : readRelease(new Map([...world].filter(([, one]) => one.metadata.labels?.name === name)));
    return { records, flaws: flaws.map((flaw) => `${name}: ${flaw}`) };
  });
  return {
    records: [own, ...each.flatMap(({ records }) => records)],
    flaws: [...recordFlaws(world.get(own), pieces), ...each.flatMap(({ flaws }) => flaws)],
  };
}

function recordFlaws(record: RawObject | undefined, pieces: readonly Piece[]): string[] {
  if (!record) return ["the stack has no record"];
  const text = (record.data as Record<string, string>)["parts.json"]!;
  const listed = (JSON.parse(text) as { part: string }[]).map(({ part }) => part).sort();
  const due = pieces.map(({ name }) => name).sort();
  return [
    ...(listed.join() === due.join() ? [] : [`the stack's record lists ${listed.join(", ")}`]),
    ...(record.metadata.annotations ? ["the stack is still locked"] : []),
  ];
}
