import { describe, expect, it } from "vitest";
import { MergeSchema } from "../../src/patch/schema.js";
import { KUSTOMIZE_TABLE } from "../../src/patch/tables/kustomize.js";
import { NEWER_TABLE } from "../../src/patch/tables/newer.js";
import { buildsLikeKustomize } from "../kustomize/generated/oracle.js";
import { toYaml } from "../kustomize/generated/yaml.js";
import { tempFolder } from "../support/temp.js";

function agrees(objects: unknown[], kustomization: object): Promise<boolean> {
  return buildsLikeKustomize(
    tempFolder({
      "objects.yaml": toYaml(...objects),
      "kustomization.yaml": toYaml({ resources: ["objects.yaml"], ...kustomization }),
    }),
  );
}

describe("the built-in table", () => {
  const tables = [NEWER_TABLE, KUSTOMIZE_TABLE];
  const schema = new MergeSchema(...tables);

  /** A value of the type with an entry called `mark`, and a shared one, in each list that merges. */
  function sample(type: string | undefined, mark: string, depth = 0): Record<string, unknown> {
    const fields =
      depth > 7 ? [] : tables.flatMap(({ types }) => Object.keys(types[type ?? ""] ?? {}));
    // A CRD's schema holds itself in many places.
    const plain = fields.filter(
      (field) => !type?.endsWith("JSONSchemaProps") || field.startsWith("x-"),
    );
    return Object.fromEntries(
      plain.map((field) => {
        const { type: inner, mergeKeys } = schema.ruleOf(type ?? "", field) ?? {};
        const content = sample(inner, mark, depth + 1);
        const entry = (id: string): object =>
          Object.fromEntries((mergeKeys ?? []).map((key) => [key, id]));
        if (!mergeKeys) return [field, content];
        return [
          field,
          mergeKeys.length === 0 ? [mark] : [entry(mark), { ...content, ...entry("shared") }],
        ];
      }),
    );
  }

  it("merges and scopes every kind of Kubernetes 1.21 and 1.34 as kustomize does", async () => {
    const all = (mark: string): object[] =>
      tables.flatMap(({ kinds }) =>
        Object.entries(kinds).map(([key, type]) => {
          const [apiVersion, kind] = key.split(" ");
          const { metadata, ...body } = sample(type, mark);
          return { ...body, apiVersion, kind, metadata: { ...(metadata as object), name: "a" } };
        }),
      );
    const patches = [{ patch: toYaml(...all("new")) }];
    expect(await agrees(all("old"), { namespace: "shop", patches })).toBe(true);
  });
});

describe("targets", () => {
  const objects = [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "a.b" } },
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "aXb", labels: { n: "5", e: "" } } },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "web", namespace: "shop", labels: { n: "x", "a.io/b": "c" } },
    },
  ];
  const marking = (target: object, index = 0): object => ({
    target,
    patch: `- {op: add, path: /hit${index}, value: 1}`,
  });

  it("choose what they choose in kustomize", async () => {
    const targets = [
      ...[
        "a.b",
        "a\\.b",
        "a",
        "a.*",
        "web|a",
        "(?i)WEB",
        "[[:alpha:]]+",
        "\\pL{3}",
        "^web$",
        "a)|(b",
      ].map((name) => ({ name })),
      ...["default", "shop", ".*", "_.*"].map((namespace) => ({ namespace })),
      ...[
        { group: "" },
        { group: "apps" },
        { group: "core" },
        { version: "v1" },
        { version: "apps/v1" },
        {},
      ],
      ...[
        "n",
        "!n",
        " n == 5 ",
        "n!=5",
        "e=",
        "e!=",
        "e in ()",
        "n in (5,x),!e",
        "n notin (x)",
        "n in(,x)",
        "n>4",
        "n<5",
        "a.io/b=c",
        " ",
      ].map((labelSelector) => ({ labelSelector })),
    ];
    expect(await agrees(objects, { patches: targets.map(marking) })).toBe(true);
  });

  it.each(["n,", ",n", "n=a b", "n in x", "n in (a b)", "!n=5", "n>x", "A.io/b", "n=a/b", "n=-"])(
    "are refused with the selector %j",
    async (labelSelector) => {
      expect(await agrees(objects, { patches: [marking({ labelSelector })] })).toBe(false);
    },
  );
});

describe("JSON patches", () => {
  const object = {
    apiVersion: "v1",
    kind: "A",
    metadata: { name: "a" },
    list: [1, 2],
    none: null,
    map: { "": 1, "~/": 2 },
  };

  it.each([
    ["{op: add, path: /list/-3, value: 0}", true],
    ["{op: add, path: /list/+2, value: 0}", true],
    ["{op: add, path: /list/3, value: 0}", false],
    ["{op: remove, path: /list/-}", false],
    ["{op: replace, path: /list/2, value: 0}", false],
    ["{op: add, path: /none/a, value: 0}", false],
    ["{op: add, path: '', value: {}}", false],
    ["{op: replace, path: '', value: {apiVersion: v1, kind: B, metadata: {name: b}}}", true],
    ["{op: move, from: /map/~0~1, path: x/map/}", true],
    ["{op: move, from: /absent, path: /a}", false],
    ["{op: move, from: /map, path: /map/inner}", false],
    ["{op: copy, from: /absent, path: /a}", true],
    ["{op: test, path: /absent, value: null}", true],
    ["{op: test, path: /map, value: {'~/': 2, '': 1}}", true],
    ["{op: test, path: /list, value: [2, 1]}", false],
    ["{op: add, path: /a}", true],
    ["{op: add, path: /metadata/annotations/a, value: 1234567}", true],
    ["{op: Add, path: /a, value: 1}", false],
  ])("do %s as kustomize does", async (operation, builds) => {
    const patches = [{ target: { kind: "A" }, patch: `- ${operation}` }];
    expect(await agrees([object], { patches })).toBe(builds);
  });
});
