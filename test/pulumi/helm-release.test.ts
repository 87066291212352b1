import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { HelmRelease, type HelmReleaseArgs, Manifests } from "kubewright/pulumi";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { useCluster } from "../support/cluster.js";
import { describeWithCorpus } from "../support/corpus.js";
import { hasAge, sopsWithKey } from "../support/sops.js";
import { tempFile, tempFolder } from "../support/temp.js";
import { createWebhook } from "../support/webhook.js";
import { configMapRef, namesIn } from "./harness/objects.js";
import { unknown, useHost } from "./harness/stack.js";

const local = useCluster({ controllers: false });
const engine = useHost();

const TEMPLATE = `apiVersion: v1
kind: ConfigMap
metadata: { name: "{{ .Release.Name }}" }
data:
  {{ .Values.key }}: {{ omit .Values "key" | toJson | quote }}
`;

async function setUp(defaults: Partial<HelmReleaseArgs> = {}) {
  const namespace = await local.namespace();
  const chart = tempFolder({
    "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
    "values.yaml": "key: values\ntop: 1\nnested: { kept: 1, dropped: 1 }\n",
    "templates/settings.yaml": TEMPLATE,
    "templates/NOTES.txt": "The password is {{ .Values.password }}.",
  });
  const base = { kubeconfig: local.kubeconfig, name: "web", namespace, chart, ...defaults };
  const program =
    (args: Partial<HelmReleaseArgs> = {}, name = "web") =>
    () =>
      new HelmRelease(name, { ...base, ...args });
  const live = (name = "web") => local.api.get(configMapRef(namespace, name));
  const rendered = async () => ((await live())?.data as Record<string, string>).values;
  return { namespace, chart, stack: engine.stack(), program, live, rendered };
}

describe.concurrent("a HelmRelease", () => {
  it.runIf(hasAge)("takes patches, and SOPS values that never enter the state", async () => {
    const sops = await sopsWithKey();
    const file = tempFile("v.yaml", await sops.encrypt("v.yaml", "password: first-password"));
    const { stack, program, live } = await setUp({
      valuesFiles: [file],
      decryptCommand: await sops.command(),
    });
    const patched = (value: string) =>
      program({
        patches: [
          { target: { kind: "ConfigMap" }, patch: [{ op: "add", path: "/data/more", value }] },
        ],
      });
    await stack.up(patched("one"));
    await stack.refresh();
    expect(await stack.up(patched("one"))).toEqual(["same"]);
    expect(await stack.up(patched("two"))).toEqual(["update"]);
    expect((await live()).data).toEqual({
      more: "two",
      values: expect.stringContaining("first-password"),
    });
    expect(JSON.stringify(stack.entries)).not.toContain("first-password");
    writeFileSync(file, await sops.encrypt("v.yaml", "password: second-password"));
    expect(await stack.preview(patched("two"))).toEqual(["update"]);
  });

  it("is installed, left alone, upgraded and removed without a trace", async () => {
    const { namespace, stack, program, rendered } = await setUp();
    await stack.up(program());
    await stack.refresh();
    expect(await stack.up(program())).toEqual(["same"]);
    expect(await stack.up(program({ setValues: ["top=2"] }))).toEqual(["update"]);
    expect(await rendered()).toContain('"top":2');
    expect(stack.outputs.revision).toBe(2);
    await stack.destroy();
    expect(await namesIn(local, namespace)).toEqual([]);
    expect(await namesIn(local, namespace, "secrets")).toEqual([]);
  });

  it("removes a default with null, and keeps an integer past 2^53", async () => {
    const values = { top: null, nested: { dropped: null }, big: 9007199254740993n };
    const { stack, program, rendered } = await setUp({ values });
    await stack.up(program());
    expect(await rendered()).toBe('{"big":9007199254740993,"nested":{"kept":1}}');
    await stack.refresh();
    expect(stack.outputs.drift).toEqual([]);
  });

  it("keeps values and notes out of the readable state", async () => {
    const args = { values: { password: "sentinel-1" }, setValues: ["other=sentinel-2"] };
    const { stack, program } = await setUp(args);
    await stack.up(program());
    expect(stack.outputs.notes).toBe("The password is sentinel-1.");
    expect(stack.plaintext()).not.toContain("sentinel");
  });

  it("notices a change in the chart's folder, a values file or a set file", async () => {
    const [valuesFile, setFile] = [tempFile("values.yaml", "top: 2"), tempFile("text", "one")];
    const args = { valuesFiles: [valuesFile], setFileValues: [`text=${setFile}`] };
    const { chart, stack, program } = await setUp(args);
    await stack.up(program());
    const template = join(chart, "templates/settings.yaml");
    const edits = { [valuesFile]: "top: 3", [setFile]: "two", [template]: `${TEMPLATE}  a: b\n` };
    for (const [path, content] of Object.entries(edits)) {
      expect(await stack.preview(program())).toEqual(["same"]);
      writeFileSync(path, content);
      expect(await stack.up(program())).toEqual(["update"]);
    }
    expect(stack.outputs.revision).toBe(4);
  });

  it("is previewed with unknowns, and checked as far as it is known", async () => {
    const { stack, program } = await setUp();
    await stack.up(program());
    const cases: Partial<HelmReleaseArgs>[] = [
      { values: { nested: { kept: unknown() } } },
      { name: unknown(), namespace: unknown() },
      { chart: { repository: unknown(), name: "web" }, valuesFiles: [unknown()] },
    ];
    for (const args of cases) expect(await stack.preview(program(args))).toEqual(["update"]);

    const bad = { kubeconfig: unknown(), name: "Web", chart: "nope", setValues: ["a[=1"] };
    await expect(stack.preview(program(bad))).rejects.toThrow(
      /^check name: .*check chart: .*check values: /s,
    );
    await expect(stack.preview(program({ name: undefined }))).rejects.toThrow("check name");
    await expect(stack.preview(program({ chart: undefined }))).rejects.toThrow("check chart");
  });

  it("outlasts a rename, and is replaced under another release name", async () => {
    const { stack, program, live } = await setUp();
    await stack.up(program());
    const before = await live();
    await stack.up(program({}, "renamed"));
    expect(await live()).toEqual(before);

    expect(await stack.up(program({ name: "shop" }, "renamed"))).toEqual(["replace"]);
    expect(await live()).toBeUndefined();
    expect(await live("shop")).toBeDefined();
  });

  it("is refused to a second stack", async () => {
    const { stack, program } = await setUp();
    await stack.up(program());
    await expect(engine.stack().up(program())).rejects.toThrow("Another stack");
  });

  it("records a failed install, which can be retried or destroyed", async () => {
    const { namespace, stack, program } = await setUp();
    const broken = program({ values: { key: "not a key" } });
    await expect(stack.up(broken)).rejects.toThrow("not a key");
    await stack.destroy();
    expect(await namesIn(local, namespace, "secrets")).toEqual([]);

    await expect(stack.up(broken)).rejects.toThrow("not a key");
    expect(await stack.up(program())).toEqual(["update"]);
  });

  it("does not record a release of helm's that it failed to touch", async () => {
    const { namespace, chart, stack, program } = await setUp();
    await local.helm(["install", "web", chart, "-n", namespace]);
    const broken = program({ adopt: true, values: { key: "[" } });
    await expect(stack.up(broken)).rejects.toThrow("settings.yaml");
    expect(stack.entries).toEqual([]);
  });

  it("finds and undoes an upgrade by helm, and a deleted object", async () => {
    const { namespace, chart, stack, program, rendered } = await setUp({ values: {} });
    await stack.up(program());
    for (const disturb of [
      () => local.helm(["upgrade", "web", chart, "-n", namespace, "--set", "top=5"]),
      () => local.api.delete(configMapRef(namespace, "web")),
    ]) {
      await disturb();
      await stack.refresh();
      expect(await stack.up(program())).toEqual(["update"]);
      expect(await rendered()).toContain('"top":1');
    }
  });
});

describeWithCorpus("cert-manager and a ClusterIssuer", ({ charts }) => {
  it("are previewed, created and destroyed together", async (context) => {
    // The chart's CRDs have selectableFields.
    await local.skipBefore(31, context);
    const { kubeconfig } = local;
    const issuer = {
      apiVersion: "cert-manager.io/v1",
      kind: "ClusterIssuer",
      metadata: { name: "self-signed" },
      spec: { selfSigned: {} },
    };
    const webhook = await createWebhook();
    await webhook.start();
    onTestFinished(() => webhook.stop());
    const { url, caBundle } = webhook.clientConfig;
    // Stands in for the CA injector, which acts some time after the chart is installed.
    async function injectCa(path: string) {
      await vi.waitUntil(() => local.api.get(path), { timeout: 50_000 });
      const [kind, name] = path.split("/").slice(-2);
      const patch = [{ op: "add", path: "/webhooks/0/clientConfig/caBundle", value: caBundle }];
      await local.kubectl(["patch", kind!, name!, "--type=json", "-p", JSON.stringify(patch)]);
    }
    const program = () => {
      const release = new HelmRelease("cert-manager", {
        kubeconfig,
        name: "cert-manager",
        namespace: "cert-manager",
        createNamespace: true,
        chart: join(charts, "cert-manager-v0.0.0.tgz"),
        values: {
          crds: { enabled: true },
          startupapicheck: { enabled: false },
          webhook: { url: { host: new URL(url).host } },
        },
        waitForRollout: false,
      });
      const args = { kubeconfig, manifests: issuer, waitForRollout: false };
      return [release, new Manifests("issuers", args, { dependsOn: release })];
    };
    const stack = engine.stack();
    expect(await stack.preview(program)).toEqual(["create", "create"]);
    const hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    await Promise.all([stack.up(program), injectCa(`${hooks}/cert-manager-webhook`)]);
    const path = "/apis/cert-manager.io/v1/clusterissuers/self-signed";
    expect(await local.api.get(path)).toBeDefined();

    await stack.destroy();
    expect(await local.api.get(path)).toBeUndefined();
    expect(await local.api.list(hooks)).toEqual([]);
  });
});
