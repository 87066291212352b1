import { gunzipSync } from "node:zlib";
import type { RawObject } from "../../../tools/local-cluster/raw-client.js";
import { addNamesake, addStrangers, addUsurper, setForeignFields } from "./neighbours.js";
import { HEIRLOOM, lastingKeys, shopObjects, shopPaths, shopSecret, type Edition } from "./shop.js";
import {
  keyOf,
  NOTHING,
  readWorld,
  type Setting,
  type Stage,
  type Step,
  type World,
} from "./stage.js";
import { GROUP, widget, widgetCrd } from "./widgets.js";

export const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/** An apply of a set that updates some members, adds some and prunes some, or its deletion. */
export async function stageApply(setting: Setting): Promise<Stage> {
  const { local, namespace, name, place, plan } = setting;
  const options = { set: name, ...place };
  const inventory = `ConfigMap/kubewright-set-${name}`;
  const group = `${namespace}.${GROUP}`;
  const crd = widgetCrd(group);
  const crdPaths = [
    `${CRDS}?fieldSelector=metadata.name=${crd.metadata.name}`,
    `/apis/${group}/v1/namespaces/${namespace}/widgets`,
  ];

  function step(edition: Edition): Step {
    const wanted = [
      ...shopObjects(setting, edition),
      shopSecret(setting, edition),
      ...(plan.withCrd && edition !== "old" ? [crd, widget("novel", edition, group)] : []),
    ];
    return {
      call: { api: "apply", manifests: wanted, options },
      goal: (world) => ({
        wanted,
        records: [inventory],
        flaws: inventoryFlaws(world, inventory, wanted),
      }),
    };
  }

  const namesake = await addNamesake(setting, (manifests) => ({
    api: "apply",
    manifests,
    options,
  }));
  await setting.run(step("old").call);
  const strangers = [...(await addStrangers(setting)), await addUsurper(setting)];
  const spared = [...strangers, ...namesake.spared, keyOf(HEIRLOOM)];
  const paths = [...shopPaths(namespace), ...namesake.paths, ...(plan.withCrd ? crdPaths : [])];
  const read = () => readWorld(local, paths);
  if (plan.scenario === "delete") {
    const deletion: Step = { call: { api: "delete", options }, goal: () => NOTHING };
    return { first: deletion, again: deletion, spared, read };
  }
  const first = step("new");
  return {
    first,
    again: plan.retreats ? step("retreat") : first,
    spared: [...spared, ...lastingKeys(setting)],
    foreign: await setForeignFields(setting),
    read,
    async clear() {
      if (plan.withCrd) await local.api.delete(`${CRDS}/${crd.metadata.name}`);
    },
  };
}

export function inventoryFlaws(world: World, key: string, wanted: readonly RawObject[]): string[] {
  const inventory = world.get(key);
  if (!inventory) return ["there is no inventory"];
  const packed = (inventory.binaryData as Record<string, string>)["members.json.gz"]!;
  const members = JSON.parse(gunzipSync(Buffer.from(packed, "base64")).toString()) as string[][];
  const recorded = members.map(([, kind, , ...rest]) => `${kind}/${rest.join(" ")}`);
  const due = wanted.map(keyOf).map((one) => `${one} ${world.get(one)?.metadata.uid}`);
  return [
    ...due.filter((one) => !recorded.includes(one)).map((one) => `the inventory lacks ${one}`),
    ...recorded.filter((one) => !due.includes(one)).map((one) => `the inventory holds ${one}`),
    ...(inventory.metadata.annotations ? ["the inventory is still locked"] : []),
  ];
}
