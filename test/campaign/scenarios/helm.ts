import { fileURLToPath } from "node:url";
import { readRelease } from "./release-records.js";
import {
  addStrangers,
  passwordOf,
  shopObjects,
  shopPaths,
  shopSecret,
  type Edition,
} from "./shop.js";
import { configMap, readWorld, type Setting, type Stage, type Step } from "./stage.js";

const chart = fileURLToPath(new URL("../fixtures/shop", import.meta.url));

/** An upgrade with hooks before and after, that updates some objects, adds some and drops some. */
export async function stageHelm(setting: Setting): Promise<Stage> {
  const { local, namespace, plan } = setting;

  function step(edition: Edition): Step {
    const objects = shopObjects(setting, edition);
    const password = passwordOf(setting, edition);
    const values = { edition, objects, password, migrate: plan.withWorkloads };
    // These hooks stay, and show that they ran. The Job must not stay.
    const hooks = [
      shopSecret(setting, edition, "migration"),
      configMap("announcement", { edition }),
    ];
    const wanted = [...objects, shopSecret(setting, edition), ...hooks];
    return {
      call: { api: "helm", options: { name: "shop", namespace, chart, values } },
      goal: (world) => ({ ...readRelease(world), wanted }),
    };
  }

  await setting.run(step("old").call);
  return {
    first: step("new"),
    again: step(plan.retreats ? "retreat" : "new"),
    spared: [...(await addStrangers(setting)), "Secret/sh.helm.release.v1.shop.v1"],
    read: () => readWorld(local, shopPaths(namespace)),
  };
}
