// Rules that generated trees seldom reach. The real kustomize decides what each case gives.
import { describe, expect, it } from "vitest";
import { buildKustomization } from "../../../src/kustomize/index.js";
import { tempFolder } from "../../support/temp.js";
import { buildsLikeKustomize } from "../generated/oracle.js";

type Files = Record<string, string>;

function object(kind: string, name: string, body = ""): string {
  const [, apiVersion = "v1", bare = kind] = /^(.*)\/(\w+)$/.exec(kind) ?? [];
  return `---\napiVersion: ${apiVersion}\nkind: ${bare}\nmetadata: {name: ${name}}\n${body}\n`;
}

function layer(settings: string, objects: string, folder = "."): Files {
  return {
    [`${folder}/kustomization.yaml`]: `resources: [objects.yaml]\n${settings}\n`,
    [`${folder}/objects.yaml`]: objects,
  };
}

function over(settings: string, ...bases: [settings: string, objects: string][]): Files {
  const folders = bases.map((_, index) => `base${index}`);
  return Object.assign(
    { "kustomization.yaml": `resources: [${folders.join()}]\n${settings}\n` },
    ...bases.map((base, index) => layer(...base, folders[index])),
  ) as Files;
}

const widget = (body: string): string => object("example.com/v1/Widget", "w", body);
const deployment = (body = "spec: {}"): string => object("apps/v1/Deployment", "web", body);
const settings = object("ConfigMap", "settings");
const reader = object("Pod", "reader", "spec: {volumes: [{configMap: {name: settings}}]}");
const binding = (subjects: string): string =>
  object("rbac.authorization.k8s.io/v1/RoleBinding", "b", `subjects: [${subjects}]`);

function copying(body: string, target = "to", options = "{}", source = "from"): Files {
  return layer(
    `replacements:
- source: {kind: Widget, fieldPath: '${source}'}
  targets: [{select: {kind: Widget}, fieldPaths: ['${target}'], options: ${options}}]`,
    widget(body),
  );
}

function intoDocument(text: string, path: string, from = "new"): Files {
  return copying(`from: ${from}\nto: ${JSON.stringify(text)}`, `to.${path}`, "{create: true}");
}

function withVar(value: string, args: string): Files {
  return layer(
    "vars: [{name: V, objref: {apiVersion: example.com/v1, kind: Widget, name: w}, fieldref: {fieldPath: v}}]",
    widget(`v: ${value}`) + object("Pod", "p", `spec: {containers: [{args: ${args}}]}`),
  );
}

const CREATE = "{create: true}";
const patching = (patch: string): string => `patches: [{target: {name: web}, patch: '${patch}'}]`;
const relabel = patching(
  "{kind: Deployment, metadata: {name: web, labels: {a: new}, annotations: {a: new}}}",
);
const LABELLED = "commonLabels: {a: old}\ncommonAnnotations: {a: old}";

const BUILDS: Record<string, Files> = {
  "a number is copied as it was written": copying("from: 1.10\nto: text"),
  "an annotation that was a number takes text": layer(
    "replacements: [{sourceValue: text, targets: [{select: {}, fieldPaths: [metadata.annotations.a]}]}]",
    object("ConfigMap", "c, annotations: {a: 1}"),
  ),
  "a number stays a number": copying('from: "5"\nto: 6'),
  "a new field's text gives its type": copying('from: "0644"', "to", CREATE),
  "a map copied to a string empties it": copying("from: {a: 1}\nto: text"),
  "a scalar replaces a list": copying('from: "5"\nto: [1]'),
  "nothing is created under null": copying("from: a\nto: null", "to.key", CREATE),
  "a filter sees quotes": copying('from: z\nto: [{k: a, v: x}, {k: "a", v: x}]', "to.[k=^a$].v"),
  "a filter matches part of a value": copying(
    "from: z\nto: [{k: ab, v: x}, {k: ca, v: x}]",
    "to.[k=a].v",
  ),
  "__proto__ is a key": copying("from: a", "__proto__.__proto__", CREATE),
  "a document keeps anchors, blocks and flow style": intoDocument(
    "a: &x\n    b: old\nc: *x\nd: |+\n   one\n\ne: >\n   two\n   three\n\n   four\nf: {g:  [1,2], 'h': \"\\t\"}\ni:\nj: !!str 1\nk: [[]]\nl:\n  - - 1\n    - 2\n",
    "a.b",
  ),
  "a document keeps its comments": intoDocument(
    "# title\n\n# a\na: # key\n  # b\n  b: old # beside\n  # below\n\n# c\nc: [1] # flow\nd: | # block\n  # text\ne:\n  # item\n  - 1\n  # next\n  - f: 2\n# end\n",
    "a.b",
  ),
  "only a string's first document is kept": intoDocument("---\na: old\n---\nb: 2\n", "a"),
  "a typed field of a document gets a tag": intoDocument("a: 1\nb: 2", "a"),
  "a map is copied into a document": intoDocument("a:\n  b: 1\n", "a", '\n  c: "5"\n  d:\n  - 1'),
  "JSON is written as Go writes it": intoDocument(
    '{"z": 1.0, "a": "<", "n": 9007199254740993}',
    "b",
  ),
  "a whole var keeps its type": withVar("8080", '["$(V)", "x$(V)", "$$(V)"]'),
  "a var prints a small number as Go does": withVar("0.00001", '["x$(V)"]'),
  "a var for a map is left alone": withVar("{a: 1}", '["$(V)"]'),
  "a patched label changes the selector that came with it": over(relabel, [LABELLED, deployment()]),
  "a JSON patch changes one label only": over(
    patching('[{"op": "replace", "path": "/metadata/labels/a", "value": "new"}]'),
    [LABELLED, deployment()],
  ),
  "quoted replicas stay a string": layer(
    "replicas: [{name: web, count: 3}]",
    deployment('spec: {replicas: "2"}'),
  ),
  "images turn a null list into an empty one": layer(
    "images: [{name: a}]",
    widget("spec: {containers: null}"),
  ),
  "an image volume is changed": layer(
    "images: [{name: a, newTag: b}]",
    widget("spec: {volumes: [{image: {reference: a}}]}"),
  ),
  "a pattern does not reach into a document": copying(
    "from: z\nto: [{text: 'a: b'}]",
    "to.*.text.a",
  ),
  "a document within a document is left alone": intoDocument("a:   'b: c'", "a.b"),
  "a binding follows an account in another namespace": over(
    "namePrefix: p-",
    ["namespace: far", object("ServiceAccount", "robot")],
    ["namespace: near", binding("{kind: ServiceAccount, name: robot, namespace: far}")],
  ),
  "a spec for one kind displaces the general one": {
    ...layer("namePrefix: p-\nconfigurations: [c.yaml]", widget("") + settings),
    "c.yaml": "namePrefix: [{kind: Widget, path: metadata/name}]",
  },
};

const REFUSED: Record<string, [Files, RegExp]> = {
  "text for a number": [copying("from: secret-text\nto: 5"), /to is an integer/],
  "a missing target": [copying("from: a"), /no field to to replace.*options\.create/],
  "a field under a key with no value": [
    copying("from: a\nto:", "to.key", CREATE),
    /to must be a map/,
  ],
  "an empty source": [copying("from: {}\nto: a"), /no value at from/],
  "an index past the end": [copying("from: a\nto: []", "to.1", CREATE), /to has no item 1/],
  "a number among args, with vars": [withVar("a", "[1]"), /args\[0\] must be a string/],
  "replicas for no workload": [
    layer("replicas: [{name: w}]", widget("")),
    /can be scaled is named w/,
  ],
  "an image that is a map": [
    layer("images: [{name: a}]", widget("x: {containers: [{image: {}}]}")),
    /image must be a single value/,
  ],
  "a subject with no name": [layer("", binding("{kind: User}")), /subjects\[0\].*no name/],
  "specs that disagree": [
    layer("labels: [{pairs: {a: b}, fields: [{path: metadata/labels}]}]", settings),
    /disagree about create/,
  ],
  "a reference with two meanings": [
    over(
      "",
      ["namespace: a\nconfigMapGenerator: [{name: settings, literals: [a=1]}]", reader],
      ["namespace: b\nconfigMapGenerator: [{name: settings, literals: [a=2]}]", reader],
      [
        "",
        object(
          "rbac.authorization.k8s.io/v1/ClusterRole",
          "r",
          "rules: [{resourceNames: [settings]}]",
        ),
      ],
    ),
    /could mean any of ConfigMap/,
  ],
};

describe("field transformers", () => {
  it.concurrent.each(Object.entries(BUILDS))("%s", async (_, files) => {
    expect(await buildsLikeKustomize(tempFolder(files))).toBe(true);
  });

  it.concurrent.each(Object.entries(REFUSED))("refuse %s", async (_, [files, message]) => {
    const folder = tempFolder(files);
    expect(await buildsLikeKustomize(folder)).toBe(false);
    await expect(buildKustomization(folder)).rejects.toThrow(message);
    await expect(buildKustomization(folder)).rejects.not.toThrow("secret-text");
  });

  it("warn of a replacement that kustomize drops", async () => {
    const folder = tempFolder(intoDocument('{"a": 1}', "a"));
    const warnings: string[] = [];
    await buildKustomization(folder, { onWarning: (message) => warnings.push(message) });
    expect(warnings).toEqual([expect.stringContaining("keeps to.a as it is")]);
    expect(await buildsLikeKustomize(folder)).toBe(true);
  });

  // Kustomize itself never ends.
  it("refuse to create an item that its own filter does not match", async () => {
    const folder = tempFolder(copying("from: a\nto: []", "to.[k=^a$].v", CREATE));
    await expect(buildKustomization(folder)).rejects.toThrow(/has no field/);
  });

  it("stop replacements that double an object again and again", async () => {
    const doubling = Array.from({ length: 40 }, (_, index) => ({
      source: { fieldPath: "spec" },
      targets: [{ select: {}, fieldPaths: [`spec.copy${index}`], options: { create: true } }],
    }));
    const files = layer(
      `replacements: ${JSON.stringify(doubling)}`,
      widget(`spec: {a: ${"x".repeat(100_000)}}`),
    );
    await expect(buildKustomization(tempFolder(files))).rejects.toMatchObject({
      code: "LIMIT_EXCEEDED",
    });
  });
});
