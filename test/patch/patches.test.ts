import { describe, expect, it } from "vitest";
import { stringify } from "yaml";
import { type Patch, renderChart } from "../../src/helm/index.js";
import type { KubeObject } from "../../src/index.js";
import { type FieldPath, fieldAt } from "../../src/manifest/field-path.js";
import { sourceOf } from "../../src/manifest/object.js";
import { tempFolder } from "../support/temp.js";

const TEMPLATE = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: { tier: edge, team: a }
spec:
  template:
    spec:
      containers:
        - name: web
          image: web
          args: [a, b]
          ports: [{ containerPort: 80, protocol: TCP }]
        - name: proxy
          image: proxy
          env: [{ name: A, value: "1" }, { name: A, value: "2" }]
      resourceClaims: [{ name: gpu }]
      terminationGracePeriodSeconds: 9007199254740993
---
apiVersion: v1
kind: Service
metadata: { name: web, namespace: other }
`;
const POD = ["spec", "template", "spec"];
const target = { kind: "Deployment" };

async function render(...patches: Patch[]): Promise<readonly KubeObject[]> {
  const chart = tempFolder({
    "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    "templates/all.yaml": TEMPLATE,
  });
  return (await renderChart({ name: "web", namespace: "shop", chart, patches })).objects;
}

async function deployment(...patches: Patch[]): Promise<KubeObject> {
  const found = (await render(...patches)).find(({ kind }) => kind === "Deployment");
  if (!found) throw new Error("The Deployment is gone.");
  return found;
}

const inPod = (spec: object): Patch => ({ target, patch: { spec: { template: { spec } } } });
const podAfter = async (...patches: Patch[]): Promise<unknown> =>
  fieldAt(await deployment(...patches), POD);

describe("a release's patches", () => {
  it("mean the same as text and as data", async () => {
    const merge = { spec: { replicas: 3, paused: true } };
    const operations = [{ op: "add", path: "/metadata/annotations/a~1b", value: "c" }];
    const fromData = await deployment({ target, patch: merge }, { target, patch: operations });
    expect(fromData).toMatchObject({ ...merge, metadata: { annotations: { "a/b": "c" } } });
    const indented = `\ufeff\r\n${stringify(merge).replace(/^/gm, "    ").replaceAll("\n", "\r\n")}`;
    expect(
      await deployment({ target, patch: indented }, { target, patch: stringify(operations) }),
    ).toStrictEqual(fromData);
  });

  it("find an object in the release's namespace, and by its first name", async () => {
    const objects = await render(
      {
        patch: "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {replicas: 2}",
      },
      {
        target: { namespace: "shop" },
        patch: { metadata: { name: "new" } },
        options: { allowNameChange: true },
      },
      { target: { name: "web", group: "apps" }, patch: { spec: { paused: true } } },
      { target: { namespace: "other" }, patch: { $patch: "delete" } },
    );
    expect(objects).toMatchObject([
      { metadata: { name: "new" }, spec: { replicas: 2, paused: true } },
    ]);
    expect(objects[0]?.metadata).not.toHaveProperty("namespace");
  });

  it("leave alone what they do not name", async () => {
    const before = await podAfter();
    expect(await podAfter({ target, patch: { spec: { replicas: 2 } } })).toStrictEqual(before);
    expect(await podAfter({ target, patch: [{ op: "add", path: "/a", value: 1 }] })).toStrictEqual(
      before,
    );
    expect(before).toMatchObject({ terminationGracePeriodSeconds: 9007199254740993n });
  });

  it("merge a list that is newer than kustomize's schema", async () => {
    expect(await podAfter(inPod({ resourceClaims: [{ name: "nic" }] }))).toMatchObject({
      resourceClaims: [{ name: "nic" }, { name: "gpu" }],
    });
  });

  it("remove a label that is null, and replace an entry that asks for it", async () => {
    const patched = await deployment(
      { target, patch: { metadata: { labels: { team: null, rank: 1 } } } },
      inPod({ containers: [{ name: "web", image: "new", $patch: "replace" }] }),
    );
    expect(patched.metadata.labels).toStrictEqual({ tier: "edge", rank: "1" });
    expect(fieldAt(patched, [...POD, "containers", 0])).toStrictEqual({
      name: "web",
      image: "new",
    });
  });

  it("take __proto__ for a plain key", async () => {
    const patched = await deployment(
      { target, patch: "spec: {__proto__: {a: 1}}" },
      { target, patch: [{ op: "add", path: "/spec/__proto__/b", value: 2 }] },
    );
    expect(fieldAt(patched, ["spec", "__proto__"])).toStrictEqual({ a: 1, b: 2 });
    expect({}).not.toHaveProperty("b");
  });

  it("match a pattern that would hang a backtracking engine", async () => {
    const rename = [{ op: "replace", path: "/metadata/name", value: "a".repeat(60) }];
    await expect(
      render({ target, patch: rename }, { target: { name: "(a+)+b" }, patch: { a: 1 } }),
    ).rejects.toThrow("matches no object");
  });

  it.each<[string, Patch, string]>([
    ["no match", { target: { ...target, name: "wbe" }, patch: { a: 1 } }, "has Deployment web."],
    [
      "no object of its name",
      { patch: "apiVersion: v1\nkind: Service\nmetadata: {name: web}" },
      "matches no object",
    ],
    ["text with nothing in it", { target, patch: "# later\n" }, "is empty"],
    ["a kind of list and no more", { patch: { kind: "List" } }, "matches no object"],
    ["a map for a merge key", inPod({ containers: [{ name: { toString: 1 } }] }), "merged by name"],
    [
      "a list for the namespace",
      { target, patch: [{ op: "add", path: "/metadata/namespace", value: [] }] },
      "no string",
    ],
    ["no name and no target", { patch: { spec: {} } }, "needs kind"],
    ["operations with no target", { patch: [{ op: "remove", path: "/spec" }] }, "needs a target"],
    ["two documents with a target", { target, patch: "a: 1\n---\nb: 2" }, "patches[0]:3"],
    ["a bad pattern", { target: { name: "(" }, patch: { a: 1 } }, "patches[0]:1"],
    [
      "a bad selector",
      { target: { labelSelector: "a=b=c" }, patch: { a: 1 } },
      "not a valid selector",
    ],
    ["a list for a map", { target, patch: "a: 1\nspec: [hunter2]" }, "patches[0]:2"],
    [
      "a missing parent",
      { target, patch: [{ op: "add", path: "/a/b", value: "hunter2" }] },
      "at /a;",
    ],
    [
      "a failed test",
      { target, patch: [{ op: "test", path: "/kind", value: "hunter2" }] },
      "test that fails",
    ],
    [
      "a name that is none",
      { target, patch: [{ op: "replace", path: "/metadata/name", value: 1 }] },
      "metadata.name",
    ],
    ["an entry with no key", inPod({ containers: [{ image: "hunter2" }] }), "merged by name"],
    [
      "a port with no protocol",
      inPod({ containers: [{ name: "web", ports: [{ containerPort: 80, hostPort: 80 }] }] }),
      "protocol",
    ],
    [
      "an entry that the object has twice",
      inPod({ containers: [{ name: "proxy", env: [{ name: "A", value: "3" }] }] }),
      "ignored",
    ],
    [
      "a directive in a plain list",
      inPod({ tolerations: [{ key: "a", $patch: "delete" }] }),
      "no merge key",
    ],
    ["a directive of kubectl", inPod({ $retainKeys: ["a"] }), "kubectl"],
  ])("are refused for %s", async (_, patch, words) => {
    const error: unknown = await render(patch).catch((thrown: unknown) => thrown);
    expect(error).toMatchObject({
      code: "INVALID_PATCH",
      message: expect.stringContaining(words),
      source: { file: "patches[0]" },
    });
    expect(String(error)).not.toContain("hunter2");
  });

  it.each<[string, Patch]>([
    [
      "copies that double",
      {
        target,
        patch: Array.from({ length: 60 }, (_, i) => ({
          op: "copy",
          from: "/spec",
          path: `/spec/${i}`,
        })),
      },
    ],
    [
      "copies that nest",
      {
        target,
        patch: Array.from({ length: 300 }, () => ({
          op: "copy",
          from: "/metadata",
          path: "/metadata/a",
        })),
      },
    ],
    [
      "a very long list",
      inPod({ volumes: Array.from({ length: 5001 }, (_, i) => ({ name: `v${i}` })) }),
    ],
  ])("meet a limit with %s", async (_, patch) => {
    await expect(render(patch)).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
  });

  it("say which of them set a field, however its list was reordered", async () => {
    const patched = await deployment(
      {
        target,
        patch: "spec:\n template:\n  spec:\n   containers:\n   - name: proxy\n     tty: true",
      },
      {
        target,
        patch:
          "- op: add\n  path: /spec/template/spec/containers/0\n  value:\n    name: first\n    image: x",
      },
    );
    const placeOf = (...path: FieldPath): unknown =>
      sourceOf(patched, [...POD, "containers", ...path]);
    const original = await deployment();
    expect(placeOf(0, "image")).toEqual({ file: "patches[1]", line: 5 });
    expect(placeOf(1, "tty")).toEqual({ file: "patches[0]", line: 6 });
    expect(placeOf(1, "image")).toEqual(sourceOf(original, [...POD, "containers", 1, "image"]));
    expect(placeOf(2, "args", 1)).toEqual(sourceOf(original, [...POD, "containers", 0, "args", 1]));
    expect(sourceOf(patched)).toEqual(sourceOf(original));
  });
});
