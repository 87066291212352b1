import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import {
  CiliumInstall,
  HelmRelease,
  Manifests,
  type ManifestsArgs,
  type OutputFields,
} from "kubewright/pulumi";
import { describe, expect, expectTypeOf, it, vi } from "vitest";
import { useSharedCluster } from "../support/cluster.js";
import { hasAge, sopsWithKey } from "../support/sops.js";
import { tempFile, tempFolder } from "../support/temp.js";
import { configMap, namesIn } from "./harness/objects.js";
import { register, type Stack, unknown, useHost } from "./harness/stack.js";

const local = useSharedCluster();
const engine = useHost();

const fixture = (name: string) =>
  JSON.parse(readFileSync(new URL(`fixtures/${name}.json`, import.meta.url), "utf8"));
const field = (kind: string, name: string, path: string) => ({
  field: path,
  ref: { apiVersion: "v1", kind, name },
});
const KEY = field("ConfigMap", "a", "data.key");
const PASSWORD = { ...field("Secret", "login", "data.password"), type: "base64" } as const;
const LOGIN = {
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "login" },
  stringData: { password: "first-password" },
};

async function setUp(defaults: ManifestsArgs = {}) {
  const [namespace, proxy] = await Promise.all([local.namespace(), local.proxy()]);
  const base = { kubeconfig: proxy.kubeconfig, namespace };
  const program =
    (args: ManifestsArgs = {}) =>
    () =>
      new Manifests(namespace, { ...base, manifests: [configMap("a")], ...defaults, ...args });
  const writes = () => proxy.requests.filter(({ isWrite }) => isWrite);
  const shown = (text: string) =>
    vi.waitFor(() => expect(engine.host.stderr).toContain(`${namespace}: ${text}\n`), 30_000);
  return { namespace, base, stack: engine.stack(), program, writes, shown };
}

function valuesOf({ outputs }: Stack) {
  const read = (text: unknown) => JSON.parse(String(text)).values;
  return { plain: read(outputs.outputValues), secret: read(outputs.secretOutputValues) };
}

function chartOf(name: string, data: string): string {
  return tempFolder({
    "Chart.yaml": `apiVersion: v2\nname: ${name}\nversion: 1.19.6\n`,
    "templates/a.yaml": `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: a }\ndata: ${data}\n`,
  });
}

describe.concurrent("outputs", () => {
  it("wait for a load balancer's address, and follow it in a refresh", async () => {
    const spec = { type: "LoadBalancer", ports: [{ name: "http", port: 80 }] };
    const manifests = { apiVersion: "v1", kind: "Service", metadata: { name: "web" }, spec };
    const { namespace, stack, program } = await setUp({ manifests, waitForRollout: false });
    const web = program({
      outputs: {
        address: field("Service", "web", "status.loadBalancer.ingress[0].ip"),
        port: { ...field("Service", "web", "spec.ports[name=http].port"), type: "number" },
        ports: { ...field("Service", "web", "spec.ports[*].port"), type: "json" },
        phase: field("Namespace", namespace, "status.phase"),
      },
    });
    const assign = (...ingress: object[]) => {
      const patch = JSON.stringify({ status: { loadBalancer: { ingress } } });
      const words = `patch service web -n ${namespace} --subresource=status --type=merge -p`;
      return local.kubectl([...words.split(" "), patch]);
    };
    await Promise.all([stack.up(web), vi.waitFor(() => assign({ ip: "192.0.2.1" }), 60_000)]);
    const plain = { address: "192.0.2.1", port: 80, ports: [80], phase: "Active" };
    expect(valuesOf(stack)).toEqual({ plain, secret: {} });

    await assign({ ip: "192.0.2.2" });
    await stack.refresh();
    expect(valuesOf(stack).plain.address).toBe("192.0.2.2");
    expect(await stack.preview(web)).toEqual(["same"]);

    await assign();
    await stack.refresh();
    expect(valuesOf(stack).plain.address).toBe("192.0.2.2");
    expect(stack.outputs.drift).toEqual(["wait for the output address"]);
  });

  it("are added, mistyped and removed without a write, and stored as in the fixture", async () => {
    const { stack, program, writes } = await setUp({ manifests: [configMap("a"), LOGIN] });
    await stack.up(program());
    const [before, written] = [stack.outputs, writes().length];
    const outputs = { key: KEY, password: PASSWORD };
    expect(await stack.up(program({ outputs }))).toEqual(["update"]);
    expect(stack.outputs).toStrictEqual({ ...before, ...fixture("outputs-1") });
    expect(stack.plaintext()).not.toContain("first-password");

    const mistyped = program({ outputs: { key: { ...KEY, type: "number" } } });
    await expect(stack.up(mistyped)).rejects.toThrow(/output key .* is not number/);
    await expect(
      stack.preview(program({ outputs: { key: { ...KEY, field: "a[" } } })),
    ).rejects.toThrow(/^check outputs: .*not a field path/);
    await stack.up(program());
    expect(stack.outputs).toStrictEqual(before);
    expect(writes()).toHaveLength(written);
  });

  it("leave a resource that can be destroyed when a field never comes", async () => {
    const { namespace, stack, program } = await setUp({ timeoutMs: 5000 });
    const outputs = { key: { ...KEY, field: "data.missing" } };
    await expect(stack.up(program({ outputs }))).rejects.toThrow("data.missing is not set");
    await stack.destroy();
    expect(await namesIn(local, namespace)).toEqual([]);
  });

  it("are secret if they are sensitive, a Secret's copy, or may hold a Pulumi secret", async () => {
    const data = { key: "one", pin: "12", url: "db://me:first-password@db" };
    const outputs: OutputFields = {
      key: KEY,
      pin: { ...KEY, field: "data.pin" },
      url: { ...KEY, field: "data.url", secret: false },
      all: { ...KEY, field: "data", type: "json" },
    };
    const sensitiveFields = [{ kind: "ConfigMap", paths: ["data.pin"] }];
    const { stack, program } = await setUp({ manifests: [configMap("a", data), LOGIN] });
    await stack.up(program({ sensitiveFields }));
    await stack.up(program({ sensitiveFields, outputs }));
    const secret = { pin: "12", url: data.url, all: data };
    expect(valuesOf(stack)).toEqual({ plain: { key: "one" }, secret });
    await stack.refresh();
    expect(valuesOf(stack)).toEqual({ plain: { key: "one" }, secret });

    const manifests = [{ ...configMap("a"), data: { key: pulumi.secret("two") } }];
    await stack.up(program({ manifests, outputs: { key: KEY } }));
    expect(valuesOf(stack)).toEqual({ plain: {}, secret: { key: "two" } });
  });

  it.runIf(hasAge)("of a release make no revision, and keep a decrypted value secret", async () => {
    const { base, stack } = await setUp();
    const sops = await sopsWithKey();
    const args = {
      ...base,
      name: "web",
      chart: chartOf("web", '{ key: one, pin: "{{ .Values.pin }}" }'),
      valuesFiles: [tempFile("v.yaml", await sops.encrypt("v.yaml", "pin: x12"))],
      decryptCommand: await sops.command(),
    };
    await stack.up(() => new HelmRelease("web", args));
    const outputs = { key: KEY, pin: { ...KEY, field: "data.pin" } };
    await stack.up(() => new HelmRelease("web", { ...args, outputs }));
    expect(stack.outputs.revision).toBe(1);
    expect(valuesOf(stack)).toEqual({ plain: { key: "one" }, secret: { pin: "x12" } });
  });

  it("of Cilium read what its patches have made", async () => {
    const { base, stack } = await setUp();
    const chart = chartOf("cilium", "{ key: one }");
    const cilium = (value: string) => () =>
      new CiliumInstall("cilium", {
        ...base,
        chart,
        waitForRollout: false,
        patches: [{ target: { name: "a" }, patch: [{ op: "replace", path: "/data/key", value }] }],
        outputs: { key: KEY },
      });
    await stack.up(cilium("two"));
    await stack.refresh();
    expect(await stack.up(cilium("two"))).toEqual(["same"]);
    expect(await stack.up(cilium("three"))).toEqual(["update"]);
    expect(valuesOf(stack).plain).toEqual({ key: "three" });
  });
});

describe.concurrent("a preview", () => {
  it("names what would change, deletions first, with no value and no write", async () => {
    const { namespace: ns, stack, program, writes, shown } = await setUp();
    const first = program({ manifests: [configMap("a"), configMap("b"), LOGIN] });
    await stack.preview(first);
    await shown(`3 to create\n  create ConfigMap ${ns}/a`);
    expect(writes()).toEqual([]);

    await stack.up(first);
    const written = writes().length;
    const login = { ...LOGIN, stringData: { password: "second-password" } };
    await stack.preview(program({ manifests: [configMap("a"), login] }));
    await shown(
      `1 to delete, 1 to update\n  delete ConfigMap ${ns}/b\n  update Secret ${ns}/login`,
    );
    expect(engine.host.stderr).not.toMatch(/(first|second)-password/);
    expect(writes()).toHaveLength(written);
  });

  it("lists 50 of the known objects when there is no plan", async () => {
    const { namespace, stack, program, shown } = await setUp();
    const names = Array.from({ length: 52 }, (_, index) => `c${index}`);
    await stack.preview(
      program({ kubeconfig: unknown(), manifests: names.map((name) => configMap(name)) }),
    );
    const lines = names.slice(0, 50).map((name) => `  apply ConfigMap ${name}\n`);
    await shown(
      `its changes are not known yet (unknown: kubeconfig)\n${lines.join("")}  and 2 more`,
    );

    const args = { kubeconfigPath: "not/yet/written", name: "web", chart: chartOf("web", "{}") };
    expect(await stack.preview(() => new HelmRelease(namespace, args))).toEqual(["create"]);
    await shown("its changes are not known yet (KUBECONFIG_NOT_FOUND)\n  apply ConfigMap a");
  });
});

describe.concurrent("the digest of files", () => {
  it("is salted, and each stored form shows a change only if there is one", async () => {
    const text = (key: string) =>
      JSON.stringify({
        apiVersion: "v1",
        data: { key },
        kind: "ConfigMap",
        metadata: { name: "a" },
      });
    const files = tempFile("a.json", text("one"));
    const [one, two] = await Promise.all([setUp(), setUp()]);
    const args = { files, manifests: undefined };
    await Promise.all([one, two].map(({ stack, program }) => stack.up(program(args))));
    expect(one.stack.outputs.filesDigest).not.toBe(two.stack.outputs.filesDigest);
    for (const [key, step] of [
      ["one", "same"],
      ["two", "update"],
    ] as const) {
      writeFileSync(files, text(key));
      for (const digest of fixture("digests-1")) {
        one.stack.outputs.filesDigest = digest;
        expect(await one.stack.preview(one.program(args))).toEqual([step]);
      }
    }
  });

  it("follows a kustomization's nested base, env file, patch, chart and values file", async () => {
    const files = {
      "deep/kustomization.yaml": "resources: [b.json]",
      "deep/b.json": JSON.stringify(configMap("b", { key: "old" })),
      "base/kustomization.yaml":
        "resources: [../deep]\nconfigMapGenerator: [{name: c, envs: [c.env]}]",
      "base/c.env": "KEY=old\n",
      "prod/kustomization.yaml":
        "resources: [../base]\npatches: [{path: b.json}]\n" +
        "helmCharts: [{name: web, releaseName: web, valuesFile: v.yaml}]",
      "prod/b.json": JSON.stringify(configMap("b", { more: "old" })),
      "prod/v.yaml": "key: old",
      "prod/charts/web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0",
      "prod/charts/web/templates/a.yaml": JSON.stringify(
        configMap("a", { old: "{{ .Values.key }}" }),
      ),
    };
    const folder = tempFolder(files);
    const { stack, program } = await setUp({
      kustomize: join(folder, "prod"),
      manifests: undefined,
    });
    await stack.up(program());
    for (const [name, text] of Object.entries(files).filter(([, each]) => each.includes("old"))) {
      writeFileSync(join(folder, name), text.replace("old", "new"));
      expect(await stack.preview(program()), name).toEqual(["update"]);
      writeFileSync(join(folder, name), text);
    }
    expect(await stack.preview(program())).toEqual(["same"]);
  });
});

describe("the Outputs that a program sees", () => {
  const outputs = { key: KEY, password: PASSWORD, port: { ...KEY, type: "number" } } as const;

  async function preview(state: object) {
    const mocks = { newResource: () => ({ id: "app", state }), call: () => ({}) };
    await pulumi.runtime.setMocks(mocks, "shop", "dev", true);
    return new Manifests("app", { manifests: configMap("a"), outputs }).outputs;
  }

  const inspect = async (output: pulumi.Output<unknown>) => {
    const inner = output as unknown as { isKnown: Promise<boolean>; promise(): Promise<unknown> };
    return (await inner.isKnown)
      ? [await inner.promise(), await pulumi.isSecret(output)]
      : "unknown";
  };

  it("are typed, secret one by one, and unknown while the resource may change", async () => {
    const stored = fixture("outputs-1");
    const same = await preview({
      ...stored,
      secretOutputValues: pulumi.secret(stored.secretOutputValues),
    });
    expectTypeOf(same.key).toEqualTypeOf<pulumi.Output<string>>();
    expectTypeOf(same.port).toEqualTypeOf<pulumi.Output<number>>();
    expectTypeOf(same).not.toHaveProperty("other");
    expect(await inspect(same.key)).toEqual(["one", false]);
    expect(await inspect(same.password)).toEqual(["first-password", true]);
    expect(await inspect((await preview({})).key)).toBe("unknown");
  });

  it("need their names at once, and obey additionalSecretOutputs", async () => {
    const late = { outputs: pulumi.output(outputs) as never };
    expect(() => new Manifests("app", late)).toThrow("must be a plain object");
    const options = { additionalSecretOutputs: ["outputs"] };
    const [registration] = await register(() => new Manifests("app", { outputs }, options));
    expect(registration!.secretOutputs).toContain("outputValues");
  });
});
