import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { V1NetworkPolicy } from "@kubernetes/client-node/dist/gen/models/V1NetworkPolicy.js";
import { parseManifests, toObjects } from "../../src/manifest/input.js";
import { sourceOf } from "../../src/manifest/object.js";
import { configMap, refusal } from "./problems.js";

const object = (apiVersion: string, kind: string, rest = {}) => ({
  apiVersion,
  kind,
  metadata: { name: "a" },
  ...rest,
});
const custom = (spec: unknown) => object("example.com/v1", "X", { spec });

describe("toObjects", () => {
  it("takes text, objects and lists together, in order", () => {
    const list = { apiVersion: "v1", kind: "PodList", items: [{ metadata: { name: "c" } }] };
    const objects = toObjects([configMap("b"), custom(1), list]);
    expect(objects.map(({ kind }) => kind)).toEqual(["ConfigMap", "X", "Pod"]);
  });

  it("returns plain copies that share nothing", () => {
    const shared = Object.freeze({ a: 1, gone: undefined });
    const spec = { list: [shared, undefined, shared], at: new Date(0), few: 1n, many: 2n ** 60n };
    const [copy] = toObjects(Object.freeze(custom(Object.freeze(spec))));
    expect(copy.spec).toStrictEqual({
      list: [{ a: 1 }, { a: 1 }],
      at: "1970-01-01T00:00:00.000Z",
      few: 1,
      many: 2n ** 60n,
    });
    expect(copy.spec.list[0]).not.toBe(copy.spec.list[1]);
  });

  it("keeps the source and the warnings of objects that were parsed earlier", () => {
    const parsed = parseManifests(configMap("a", "data: {k: a, k: b}"), { file: "a.yaml" });
    const warnings = [];
    const [copy] = toObjects(parsed, (message, ref) => warnings.push([message, ref.name]));
    expect(copy).not.toBe(parsed[0]);
    expect(sourceOf(copy, ["data"])).toEqual({ file: "a.yaml", line: 5 });
    expect(warnings).toEqual([[expect.stringMatching(/^a.yaml:5: the key "k"/), "a"]]);
  });

  it("drops null fields from metadata alone", () => {
    const [copy] = toObjects(configMap("a", "  labels:\n  namespace:\ndata:\n"));
    expect(copy).toStrictEqual(object("v1", "ConfigMap", { data: null }));
  });

  const cycle = { inner: {} };
  cycle.inner = { cycle };
  it.each([
    [cycle, "spec.inner.cycle refers back"],
    [[NaN], "spec[0] is NaN"],
    [() => 1, "spec is a function"],
    [new Map(), "spec is of type Map"],
    [Buffer.from("x"), "spec is of type Uint8Array"],
    [Promise.resolve(), "await it"],
    [new Date(NaN), "invalid Date"],
    [2n ** 63n, "64-bit"],
    [Array.from({ length: 300 }).reduce((inner) => [inner], 1), "spec is nested more than 256"],
  ])("refuses what JSON cannot carry (%#)", async (spec, message) => {
    const error = await refusal(() => toObjects(custom(spec)));
    expect(error.message).toContain(message);
    expect(error.ref.name).toBe("a");
  });

  it("says which argument is at fault", async () => {
    const input = [custom(1), undefined as never, custom(2), "a: b: c"];
    expect((await refusal(() => toObjects(input))).problems.map((p) => p.message)).toEqual([
      "a manifest must be a map, not undefined (in manifests[1])",
      expect.stringMatching(/twice, first at manifests\[0\].*\(in manifests\[2\]\)/),
      expect.stringMatching(/invalid YAML.*\(in manifests\[3\]\)/),
    ]);
  });
});

describe("the models of client-node", () => {
  const policy = (rule: object) =>
    object("networking.k8s.io/v1", "NetworkPolicy", { spec: { ingress: [rule] } });
  const limits = (item: object) => object("v1", "LimitRange", { spec: { limits: [item] } });
  const slice = (device: object) =>
    object("resource.k8s.io/v1", "ResourceSlice", { spec: { devices: [device] } });
  const crd = (openAPIV3Schema: object) =>
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", {
      spec: { versions: [{ schema: { openAPIV3Schema } }] },
    });

  it("get their wire names back", () => {
    const model = Object.assign(new V1NetworkPolicy(), policy({ _from: [{}] }));
    const device = (int: string, fallback: string) => ({
      attributes: { _int: { [int]: 1 } },
      capacity: { memory: { requestPolicy: { [fallback]: "1" } } },
    });
    expect(toObjects([model, limits({ _default: {} }), slice(device("_int", "_default"))])).toEqual(
      [policy({ from: [{}] }), limits({ default: {} }), slice(device("int", "default"))],
    );
    expect(model.spec.ingress).toEqual([{ _from: [{}] }]);
  });

  it("are renamed at any depth of a schema, but not in property names or defaults", () => {
    const schema = (inner: object) =>
      crd({ properties: { _enum: { items: { anyOf: [{ additionalProperties: inner }] } } } });
    expect(toObjects(schema({ _default: { _enum: 1, ref: 2 }, _enum: [{ schema: 1 }] }))).toEqual([
      schema({ default: { _enum: 1, ref: 2 }, enum: [{ schema: 1 }] }),
    ]);
  });

  it("lend their names to no other kind, and to no text", () => {
    const others = [
      object("v1", "ConfigMap", { data: { _from: "a", _default: "b" } }),
      object("projectcalico.org/v3", "NetworkPolicy", { spec: { ingress: [{ _from: 1 }] } }),
    ];
    expect(toObjects(others)).toEqual(others);
    expect(toObjects(JSON.stringify(policy({ _from: [] })))).toEqual([policy({ _from: [] })]);
  });

  it("may not give a field under both names", async () => {
    const error = await refusal(() => toObjects(policy({ _from: [], from: [] })));
    expect(error.message).toContain('spec.ingress[0]._from is another name for "from"');
  });

  it("rename nothing that we do not know of", () => {
    const folder = "node_modules/@kubernetes/client-node/dist/gen/models/";
    const renames = readdirSync(folder)
      .filter((file) => file.endsWith(".js"))
      .flatMap((file) =>
        [...readFileSync(folder + file, "utf8").matchAll(/"name": "(.+)",\s+"baseName": "(.+)"/g)]
          .filter(([, name, wire]) => name !== wire)
          .map(([, name, wire]) => ({
            model: file.replace(/^V\d[a-z\d]*|\.js$/g, ""),
            name,
            wire,
          })),
      );
    const inSchema = renames.filter(({ model }) => model === "JSONSchemaProps");
    const schema = (key: string) => crd(Object.fromEntries(inSchema.map((r) => [r[key], 1])));
    expect(toObjects(schema("name"))).toEqual([schema("wire")]);
    const others = renames.filter((rename) => !inSchema.includes(rename));
    expect(new Set(others.map(({ model, name }) => `${model}.${name}`))).toEqual(
      new Set([
        "CapacityRequestPolicy._default",
        "DeviceAttribute._int",
        "LimitRangeItem._default",
        "ListMeta._continue",
        "NamedResourcesAttribute._int",
        "NetworkPolicyIngressRule._from",
      ]),
    );
  });
});
