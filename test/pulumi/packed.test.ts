import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { useCluster } from "../support/cluster.js";
import { tempFolder } from "../support/temp.js";
import { configMap, configMapRef, namesIn } from "./harness/objects.js";
import { openProject, PROJECT_KINDS } from "./harness/project.js";
import { Stack } from "./harness/stack.js";

const east = useCluster({ controllers: false, nodes: 1 });

const read = (path: string) => readFileSync(new URL(path, import.meta.url), "utf8");

const resource = (type: string, args: object, name = type) =>
  `new kubewright.${type}("${name}", ${JSON.stringify(args)})`;

const projects: Awaited<ReturnType<typeof openProject>>[] = [];
beforeAll(async () => {
  for (const kind of PROJECT_KINDS) projects.push(await openProject(kind));
});
afterAll(() => Promise.all(projects.map(({ host }) => host.stop())));

describe.each(PROJECT_KINDS)("a $type project in the $layout layout", (kind) => {
  const index = PROJECT_KINDS.indexOf(kind);

  it("stores the stubs of the fixture, and can run them", async () => {
    const { register, host } = projects[index]!;
    const stubs: Record<string, string> = JSON.parse(read("fixtures/stubs.json"));
    const resources = Object.keys(stubs).map((name) => `new kubewright.${name}("a", {})`);
    const [registrations] = await register([`[${resources.join()}]`]);
    expect(registrations!.map(({ inputs }) => inputs.__provider)).toEqual(Object.values(stubs));
    for (const __provider of Object.values(stubs)) {
      const { failures } = await host.check({}, { __provider, namespace: "Bad" });
      expect(failures.map(({ property }) => property)).toContain("namespace");
    }
  });

  it("loads Pulumi through no other entry point", async () => {
    const modules = { a: "kubewright", b: "kubewright/helm", c: "kubewright/cilium" };
    const script = `
      const cache = nodeModule.createRequire(process.cwd() + "/").cache;
      const hasPulumi = () => Object.keys(cache).some((path) => path.includes("@pulumi"));
      const before = hasPulumi();
      import("kubewright/pulumi").then(() => console.log(JSON.stringify([before, hasPulumi()])));`;
    const loaded = await projects[index]!.run({ ...modules, nodeModule: "node:module" }, script);
    expect(loaded).toEqual([false, true]);
  });

  it("runs the manual's own provider through Pulumi's closure serialiser", async () => {
    const { folder, register, host } = projects[index]!;
    const [, source] = /## Your own provider.*?```ts\n(.*?)```/s.exec(
      read("../../docs/pulumi.md"),
    )!;
    const module = kind.type === "module" ? ts.ModuleKind.ESNext : ts.ModuleKind.CommonJS;
    const compilerOptions = { module, target: ts.ScriptTarget.ES2022 };
    writeFileSync(join(folder, "own.js"), ts.transpile(source!, compilerOptions));
    const namespace = await east.namespace();
    const args = JSON.stringify({ kubeconfigPath: east.kubeconfigPath, namespace });
    const [program] = await register([`new own.Quota("q", ${args})`], { own: "./own.js" });
    expect(program![0]!.inputs.__provider).not.toContain(folder);

    const stack = new Stack(host, "dev");
    await stack.up(program!);
    expect(await namesIn(east, namespace, "resourcequotas")).toEqual(["pods"]);
    await stack.destroy();
    expect(await namesIn(east, namespace, "resourcequotas")).toEqual([]);
  });

  it("takes manifests and a release through their life, and hands them to another project", async () => {
    const namespace = await east.namespace();
    const { kubeconfig } = east;
    const chart = tempFolder({
      "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
      "templates/b.yaml": JSON.stringify(configMap("b", { key: "{{ .Values.key }}" })),
    });
    const program = (key: string) =>
      `[${resource("Manifests", { kubeconfig, namespace, manifests: configMap("a", { key }) })},
        ${resource("HelmRelease", { kubeconfig, namespace, name: "web", chart, values: { key } })}]`;
    const [project, successor] = [projects[index]!, projects[1 - index]!];
    const [first, second] = await project.register([program("one"), program("two")]);

    const stack = new Stack(project.host, "dev");
    expect(await stack.up(first!)).toEqual(["create", "create"]);
    await stack.refresh();
    expect(stack.entries.flatMap(({ outputs }) => outputs.drift)).toEqual([]);
    expect(await stack.up(second!)).toEqual(["update", "update"]);
    for (const name of ["a", "b"]) {
      const live = await east.api.get(configMapRef(namespace, name));
      expect(live).toMatchObject({ data: { key: "two" } });
    }

    // Another folder, module format and installed copy: nothing stored leads back to the first.
    expect(JSON.stringify(stack.entries)).not.toContain(project.folder);
    stack.host = successor.host;
    expect(await stack.up(second!)).toEqual(["same", "same"]);
    await stack.destroy();
    expect(await namesIn(east, namespace)).toEqual([]);
  });
});

// A render of Cilium is costly, so each test goes on from the one before, and the two projects
// share one lifecycle.
