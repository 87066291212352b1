import { isDeepStrictEqual } from "node:util";
import { bulletList, KubewrightError } from "../../core/internal.js";
import { fieldAt, formatFieldPath, withField } from "../../manifest/internal.js";
import { withoutOverruledAnnotations } from "../values/balancer.js";
import { type Leaf, leavesOf, pathOf, settingAt, type Values, wordAt } from "../values/tree.js";
import { settingsOf } from "../workloads/config-map.js";
import { ENCRYPTIONS, type Protection, PROTECTIONS } from "./protections.js";
import { flagsIn, type Setup } from "./setup.js";

/** What one call does to the agents' setup. */
export interface Transition {
  readonly before: Setup;
  readonly after: Setup;
  /** The values that this very call gives. */
  readonly stated: Values;
  readonly isNewVersion?: boolean;
}

/** A line for each protection that would go although the call does not say so. */
export function protectionRisks({ before, after, stated, isNewVersion }: Transition): string[] {
  const leaves = leavesOf(stated);
  return PROTECTIONS.filter(
    (protection) =>
      protects(protection, before) &&
      (protection.isNeeded?.(after) ?? true) &&
      !protection.isOn(after) &&
      !protection.keys.some((key) => namesKey(stated, key)) &&
      !leaves.some((leaf) => switchesOff(protection, leaf)) &&
      !(protection.followsChart && isNewVersion && !wasChosen(protection, before.values)),
  ).map((protection) => describeLoss(protection, before));
}

/** Refuses values that ask for a protection which the chart then does not give. */
export function checkFulfilled(rendered: Setup, stated: Values): void {
  const leaves = leavesOf(stated);
  const isUnmet = (protection: Protection): boolean =>
    (protection.isNeeded?.(rendered) ?? true) &&
    !protection.isOn(rendered) &&
    !protection.keys.some((key) => namesKey(rendered.values, key)) &&
    !leaves.some((leaf) => switchesOff(protection, leaf));
  const lines = PROTECTIONS.flatMap((protection) => {
    const [ownSwitch = "", ...others] = Object.keys(protection.offBy);
    const mainSwitch = others.at(-1);
    const isDependent = mainSwitch?.endsWith(".enabled") && settingAt(stated, ownSwitch) === true;
    return isDependent && isUnmet(protection) ? `${ownSwitch} needs ${mainSwitch}: true.` : [];
  });
  // IPsec is the default type, so to name it asks for nothing.
  const namesType = (wordAt(stated, "encryption.type") ?? "ipsec") !== "ipsec";
  const isEncryptionAsked = settingAt(stated, "encryption.enabled") ?? namesType;
  const isEncryptionUnmet = ENCRYPTIONS.every(
    ({ isOn, keys }) => !isOn(rendered) && !keys.some((key) => namesKey(rendered.values, key)),
  );
  if (isEncryptionAsked === true && isEncryptionUnmet) {
    lines.push(
      "Encryption needs encryption.enabled: true, and a type that the chart has, such as wireguard.",
    );
  }
  if (lines.length === 0) return;
  throw new KubewrightError(
    "INVALID_VALUES",
    `The values ask for protections that they would leave off. Complete them, or state them off:\n${bulletList(lines)}`,
  );
}

/**
 * The stored values without the overrides that would hide a protection's new value. Otherwise an
 * old `config.set` would leave encryption off although the call has just switched it on.
 */
export function withoutOverruled(stored: Values, stated: Values): Values {
  const overrides = { settings: settingsOf({ data: stored.extraConfig }), values: stored };
  const news = newLeaves(stored, stated);
  const isOverruled = (protection: Protection): boolean =>
    news.some((leaf) =>
      protection.isOn(overrides) ? switchesOff(protection, leaf) : switchesOn(protection, leaf),
    );
  return PROTECTIONS.filter(isOverruled)
    .flatMap(({ keys }) => keys)
    .reduce(
      (all, key) => withField(all, ["extraConfig", key], undefined),
      withoutOverruledAnnotations(stored, stated),
    );
}

/** The keys that would keep a protection on although the call has just switched it off. */
export function keysLeftOn({ before, after, stated }: Transition): string[] {
  const news = newLeaves(before.values, stated);
  return PROTECTIONS.filter(
    (protection) => protection.isOn(after) && news.some((leaf) => switchesOff(protection, leaf)),
  ).flatMap(({ keys }) => keys);
}

function protects({ isOn, isNeeded }: Protection, setup: Setup): boolean {
  return isOn(setup) && (isNeeded?.(setup) ?? true);
}

function newLeaves(stored: Values, stated: Values): Leaf[] {
  return leavesOf(stated).filter(
    ({ path, value }) => !isDeepStrictEqual(fieldAt(stored, path) ?? null, value),
  );
}

function namesKey(values: Values, key: string): boolean {
  return fieldAt(values, ["extraConfig", key]) !== undefined || key in flagsIn(values);
}

/** A null removes the value, and so names it as plainly as false does. */
function switchesOff({ offBy }: Protection, { path, value }: Leaf): boolean {
  const dotted = path.join(".");
  const words = Object.hasOwn(offBy, dotted) ? offBy[dotted] : undefined;
  const isWord = typeof value === "string" || typeof value === "boolean";
  return !!words && (value === null || (isWord && words.includes(String(value).toLowerCase())));
}

function switchesOn(protection: Protection, leaf: Leaf): boolean {
  const [ownSwitch] = Object.keys(protection.offBy);
  return leaf.path.join(".") === ownSwitch && !switchesOff(protection, leaf);
}

function wasChosen({ keys, offBy }: Protection, values: Values): boolean {
  const [ownSwitch = ""] = Object.keys(offBy);
  return settingAt(values, ownSwitch) !== undefined || keys.some((key) => namesKey(values, key));
}

function describeLoss({ name, keys, offBy }: Protection, before: Setup): string {
  const key = keys.find((each) => before.settings[each]);
  const annotation = leavesOf(before.values).find(
    ({ path }) => path.includes("annotations") && Object.hasOwn(offBy, path.join(".")),
  );
  const [ownSwitch = `extraConfig.${keys[0] ?? ""}`] = Object.keys(offBy);
  const path = annotation?.path ?? pathOf(ownSwitch);
  const off = (annotation ? undefined : offBy[ownSwitch]?.[0]) ?? "null";
  const keep = key
    ? `state its values, or call config.set("${key}", "${before.settings[key] ?? ""}")`
    : "state its values";
  return `It switches off ${name}, which the call does not ask for. To keep it, ${keep}. To let it go, state ${formatFieldPath(path)}: ${off}.`;
}
