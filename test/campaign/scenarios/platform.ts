import { fileURLToPath } from "node:url";
import type { StackOptions } from "../../../src/stack/index.js";
import type { RawObject } from "../../../tools/local-cluster/raw-client.js";
import { GENERATED, shopChart, shopHooks, shopValues } from "./helm.js";
import { shopObjects, shopSecret, type Edition } from "./shop.js";
import { configMap, namespaceObject, type Setting } from "./stage.js";
import { GROUP, widget, widgetCrd } from "./widgets.js";

const plainChart = fileURLToPath(new URL("../fixtures/plain", import.meta.url));

/** A part of the campaign's stack, and what it puts in the cluster. */
export interface Piece {
  readonly name: string;
  readonly type: "set" | "release";
  readonly part: NonNullable<StackOptions["parts"]>[string];
  readonly members: readonly RawObject[];
  /** What a release leaves behind when it goes. */
  readonly hooks: readonly RawObject[];
}

/** What only the new edition defines. */
export function definitionsOf({ namespace }: Setting) {
  const group = `${namespace}.${GROUP}`;
  return { group, crd: widgetCrd(group), annex: namespaceObject(`${namespace}-annex`) };
}

/**
 * In the new edition `operator` brings a CRD and a Namespace, so `app` follows it unasked. `base`
 * uses them too, but `operator` needs `base`, so they are written ahead. Three objects change
 * parts with each edition, and `legacy` is dropped.
 */
export function platformOf(setting: Setting, edition: Edition): Piece[] {
  const { group, crd, annex } = definitionsOf(setting);
  const named = (name: string) => configMap(name, { edition });
  const [traveller, commuter, heir] = [named("traveller"), named("commuter"), named("heir")];
  const base = (...more: RawObject[]) => pieceOf(setting, "base", [named("base"), ...more]);
  const operator = (...more: RawObject[]) =>
    pieceOf(setting, "operator", [named("operator"), ...more], ["base"]);
  const app = (...more: RawObject[]) => shopOf(setting, edition, more);
  switch (edition) {
    case "old": {
      const legacy = [named("legacy"), widget("legacy", edition), heir];
      return [base(traveller), operator(), app(commuter), pieceOf(setting, "legacy", legacy)];
    }
    case "new": {
      const outpost = configMap("outpost", { edition }, { namespace: annex.metadata.name });
      return [
        base(commuter, outpost, widget("novel", edition, group)),
        operator(crd, annex, heir),
        app(traveller, widget("tenant", edition, group)),
      ];
    }
    case "retreat": {
      const kept = setting.plan.stack?.sequel === "without the part" ? [] : [operator()];
      return [base(traveller, heir), ...kept, app(commuter)];
    }
  }
}

function pieceOf(
  { namespace, plan }: Setting,
  name: string,
  members: RawObject[],
  needs: string[] = [],
): Piece {
  const common = { name, members, hooks: [] };
  if (!plan.stack?.releases.includes(name)) {
    return { ...common, type: "set", part: { manifests: members, namespace, needs } };
  }
  const helm = { chart: plainChart, namespace, values: { objects: members } };
  return { ...common, type: "release", part: { helm, needs } };
}

function shopOf(setting: Setting, edition: Edition, more: readonly RawObject[]): Piece {
  const objects = [...shopObjects(setting, edition), ...more];
  const values = shopValues(setting, edition, objects);
  const [generated, generatedOnce] = GENERATED as [RawObject, RawObject];
  return {
    name: "app",
    type: "release",
    part: { helm: { chart: shopChart, namespace: setting.namespace, values } },
    members: [...objects, shopSecret(setting, edition), generated],
    hooks: [...shopHooks(setting, edition), generatedOnce],
  };
}
