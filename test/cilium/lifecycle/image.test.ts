import { expect, it } from "vitest";
import { checkInheritedImage, tagOfOtherMinor } from "../../../src/cilium/guards/image.js";

it.each([
  ["m.test:5000/cilium:v1.19.6", "v1.19.6"],
  ["cilium:1.19", "1.19"],
  ["cilium:v1.21.0-fips@sha256:ab", "v1.21.0-fips"],
  ["cilium:v1.20.3", undefined],
  ["m.test:5000/cilium@sha256:ab", undefined],
  ["cilium:stable", undefined],
  ["cilium:1.2.0", undefined],
])("reads %s under chart 1.20.0 as %s", (image, tag) => {
  expect(tagOfOtherMinor(image, "1.20.0")).toBe(tag);
});

const image = "m.test/cilium:v1.19.6";
const spec = { template: { spec: { containers: [{ name: "cilium-agent", image }] } } };
const agents = { apiVersion: "apps/v1", kind: "DaemonSet", metadata: { name: "cilium" }, spec };
const patches = [{ patch: agents }];
const tag = { image: { tag: "v1.19.6" } };
const upgrade =
  (rest: object, from = "1.19.6") =>
  () =>
    checkInheritedImage(from, {
      version: "1.20.0",
      objects: [agents],
      config: {},
      stated: {},
      edits: {},
      ...rest,
    });

it("refuses an inherited pin, whatever else the call states", () => {
  expect(upgrade({ config: tag, edits: { patches: [] } })).toThrow("stored value image.tag");
  expect(upgrade({ config: { image: { override: image } } })).toThrow("value image.override");
  const stated = { image: { tag: "v1.20.0" } };
  const edits = { patches, arePatchesStored: true };
  expect(upgrade({ config: stated, stated, edits })).toThrow("A stored patch");
});

it("lets through a stated pin, and any pin while the version stays", () => {
  expect(upgrade({ config: tag, stated: tag })).not.toThrow();
  expect(upgrade({ config: tag, edits: { patches } })).not.toThrow();
  expect(upgrade({ config: tag }, "1.20.0")).not.toThrow();
});
