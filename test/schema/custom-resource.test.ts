import { Applier, connect } from "kubewright";
import { expect, it } from "vitest";
import { checkCustomResource } from "../../src/schema/custom-resource.js";
import { useSharedCluster } from "../support/cluster.js";

const local = useSharedCluster();

const text = { type: "string" };
const map = (properties, more = {}) => ({ type: "object", properties, ...more });
const list = (items, more = {}) => ({ type: "array", items, ...more });
const RULES = {
  text: { ...text, pattern: "^[a-z]+$", maxLength: 2 },
  choice: { ...text, enum: ["a"] },
  count: { type: "integer", minimum: 1, exclusiveMinimum: true },
  ratio: { type: "number" },
  port: { "x-kubernetes-int-or-string": true },
  closed: map({ a: text }, { required: ["a"] }),
  defaulted: map({ a: { ...text, default: "x" } }, { required: ["a"] }),
  nullable: map({ a: { ...text, nullable: true } }),
  open: { type: "object", "x-kubernetes-preserve-unknown-fields": true, properties: { a: text } },
  anything: { "x-kubernetes-preserve-unknown-fields": true },
  labels: { type: "object", additionalProperties: text },
  either: map({ a: text, b: text }, { oneOf: [{ required: ["a"] }, { required: ["b"] }] }),
  texts: list(text, { minItems: 1 }),
  set: list(text, { "x-kubernetes-list-type": "set" }),
  keyed: list(map({ a: text, b: text }, { required: ["a"] }), {
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["a"],
  }),
};
const SAMPLES = [
  ...["a", "abc", "A", 1, 2, 2.5, true, {}, { a: "x" }, { a: 1 }, { b: "x" }, { a: "x", b: "x" }],
  ...[{ c: { d: 1 } }, [], ["a"], ["a", "a"], [1], [{ a: "x" }], [{ b: "x" }]],
  [{ a: "x" }, { a: "x", b: "y" }],
];

const crdOf = (spec) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: "samples.schemas.example.com" },
  spec: {
    group: "schemas.example.com",
    scope: "Cluster",
    names: { kind: "Sample", plural: "samples" },
    versions: [
      { name: "v1", served: true, storage: true, schema: { openAPIV3Schema: map({ spec }) } },
    ],
  },
});
const sample = (spec) => ({
  apiVersion: "schemas.example.com/v1",
  kind: "Sample",
  metadata: { name: "a" },
  spec,
});

it("finds a fault in just the objects that the server refuses", async () => {
  const crd = crdOf(map(RULES));
  const applier = new Applier(connect({ kubeconfig: local.kubeconfig }));
  await applier.apply([crd, sample({})]);
  await applier.delete([sample({})]);
  const specs = [
    ...Object.keys(RULES).flatMap((key) => SAMPLES.map((value) => ({ [key]: value }))),
    { unknown: 1 },
    { nullable: { a: null }, defaulted: { a: null }, text: null },
  ];
  const refusedBy = async (refuses) => {
    const verdicts = await Promise.all(specs.map((spec) => refuses(sample(spec))));
    return specs.filter((_, index) => verdicts[index]).map((spec) => JSON.stringify(spec));
  };
  const theirs = await refusedBy((object) =>
    applier.plan([object]).then(
      () => false,
      () => true,
    ),
  );
  expect(specs.length - theirs.length).toBeGreaterThan(50);
  expect(
    await refusedBy(async (object) => (await checkCustomResource(crd, object)).faults.length > 0),
  ).toEqual(theirs);
});

it("says what only the server can check, and lets an unchanged value pass", async () => {
  const rule = {
    ...text,
    format: "byte",
    maxLength: 1,
    "x-kubernetes-validations": [{ rule: "false" }],
  };
  const crd = crdOf(map({ a: rule }));
  const object = sample({ a: "ab" });
  expect(await checkCustomResource(crd, object)).toEqual({
    faults: [{ path: ["spec", "a"], message: "must have at most 1 character" }],
    unchecked: ["rules", "formats"],
  });
  expect((await checkCustomResource(crd, object, object)).faults).toEqual([]);
});
