import { gunzipSync } from "node:zlib";
import type { RawObject } from "../../../tools/local-cluster/raw-client.js";
import { addStrangers, shopObjects, shopPaths, shopSecret, type Edition } from "./shop.js";
import { keyOf, readWorld, type Setting, type Stage, type Step, type World } from "./stage.js";
import { GROUP, widget, widgetCrd } from "./widgets.js";

const INVENTORY = "ConfigMap/kubewright-set-shop";
const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/** An apply of a set that updates some members, adds some and prunes some. */
export async function stageApply(setting: Setting): Promise<Stage> {
  const { local, namespace, plan } = setting;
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
      call: { api: "apply", manifests: wanted, options: { set: "shop", namespace } },
      goal: (world) => ({ wanted, records: [INVENTORY], flaws: inventoryFlaws(world, wanted) }),
    };
  }

  await setting.run(step("old").call);
  return {
    first: step("new"),
    again: step(plan.retreats ? "retreat" : "new"),
    spared: await addStrangers(setting),
    read: () => readWorld(local, [...shopPaths(namespace), ...(plan.withCrd ? crdPaths : [])]),
    async clear() {
      if (plan.withCrd) await local.api.delete(`${CRDS}/${crd.metadata.name}`);
    },
  };
}

function inventoryFlaws(world: World, wanted: readonly RawObject[]): string[] {
  const inventory = world.get(INVENTORY);
  if (!inventory) return ["there is no inventory"];
  const packed = (inventory.binaryData as Record<string, string>)["members.json.gz"]!;
  const members = JSON.parse(gunzipSync(Buffer.from(packed, "base64")).toString()) as string[][];
  const recorded = members.map(([, kind, , ...rest]) => `${kind}/${rest.join(" ")}`);
  const due = wanted.map(keyOf).map((key) => `${key} ${world.get(key)?.metadata.uid}`);
  return [
    ...due.filter((one) => !recorded.includes(one)).map((one) => `the inventory lacks ${one}`),
    ...recorded.filter((one) => !due.includes(one)).map((one) => `the inventory holds ${one}`),
    ...(inventory.metadata.annotations ? ["the inventory is still locked"] : []),
  ];
}
