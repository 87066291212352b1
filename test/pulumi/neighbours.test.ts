import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Applier, connect } from "kubewright";
import {
  CiliumInstall,
  CiliumMeshConnection,
  HelmRelease,
  type HelmReleaseArgs,
  Manifests,
  type ManifestsArgs,
} from "kubewright/pulumi";
import { describe, expect, it, vi } from "vitest";
import { statusReply } from "../../tools/local-cluster/faults.js";
import { useSharedCluster } from "../support/cluster.js";
import { tempFile, tempFolder } from "../support/temp.js";
import { configMap, configMapRef, namesIn } from "./harness/objects.js";
import { register, toWire, useHost } from "./harness/stack.js";

const local = useSharedCluster();
const engine = useHost();

const CONFIG_MAPS = `{{- range .Values.names }}
---
apiVersion: v1
kind: ConfigMap
metadata: { name: {{ . }} }
{{- end }}
`;

function chartOf(name: string, template = CONFIG_MAPS): string {
  return tempFolder({
    "Chart.yaml": `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`,
    "values.yaml": "names: [a]\n",
    "templates/all.yaml": template,
  });
}

const deployment = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "web" },
  spec: {
    replicas: 1,
    selector: { matchLabels: { app: "web" } },
    template: {
      metadata: { labels: { app: "web" } },
      spec: { containers: [{ name: "web", image: "web" }] },
    },
  },
};

/** The ConfigMaps that the tests make, without the records. */
async function lettersIn(namespace: string): Promise<string> {
  return (await namesIn(local, namespace)).filter((name) => name.length === 1).join("");
}

/** A stack, and resources whose context has a namespace of the test's own. */
async function setUp() {
  const namespace = await local.namespace();
  const kubeconfigPath = tempFile("kubeconfig", "");
  const switchTo = (next: string) =>
    writeFileSync(kubeconfigPath, local.kubeconfigWith({ namespace: next }));
  switchTo(namespace);
  const chart = chartOf("web");
  const set = (name: string, letters: string, args: ManifestsArgs = {}) => {
    const manifests = [...letters].map((letter) => configMap(letter));
    return new Manifests(name, { kubeconfigPath, manifests, ...args });
  };
  const release = (name: string, args: Partial<HelmReleaseArgs> = {}) =>
    new HelmRelease(name, { kubeconfigPath, name: namespace, chart, ...args });
  return { namespace, kubeconfigPath, switchTo, chart, set, release, stack: engine.stack() };
}

const warned = (text: string) =>
  vi.waitFor(() => expect(engine.host.stderr).toContain(text), 30_000);

describe.concurrent("a check", () => {
  const kubeconfigPath = "not/yet/written";
  const release = (args: object) => () =>
    new HelmRelease("web", { kubeconfigPath, name: "web", chart: chartOf("web"), ...args });
  const link = (args: object) => () =>
    new CiliumMeshConnection("link", { kubeconfigPath, remote: { context: "west" }, ...args });
  const chart = { repository: "https://charts.example.com", name: "web" };

  it.each([
    ["chart: .*Did you mean version", release({ chart: { ...chart, tag: "1.0.0" } })],
    ["skipHooks: .*true or false", release({ skipHooks: "false" })],
    ["maxHistory: ", release({ maxHistory: -1 })],
    ["forgetLostCluster: .*true or false", release({ forgetLostCluster: "false" })],
    ["sensitiveFields: .*Did you mean paths", release({ sensitiveFields: [{ path: "a" }] })],
    ["identifyBy: .*apiVersion", release({ identifyBy: { kind: "Namespace", name: "a" } })],
    ["impersonate: .*groups", release({ impersonate: { user: "u", group: "g" } })],
    ["prune: ", () => new Manifests("a", { manifests: configMap("a"), prune: "no" as never })],
    ["restart: ", () => new CiliumInstall("a", { kubeconfigPath, restart: "no" as never })],
    ["enable: .*serviceType", link({ enable: { type: "NodePort" } })],
    ["remote: .*Did you mean context", link({ remote: { kubeContext: "west" } })],
  ])("refuses what the SDK's call would: %s", async (message, program) => {
    await expect(engine.stack().preview(program)).rejects.toThrow(new RegExp(`^check ${message}`));
  });

  it("refuses a value that a local chart of Cilium would ignore", async () => {
    const args = { kubeconfigPath, chart: chartOf("cilium"), values: { encrypt: true } };
    await expect(engine.stack().preview(() => new CiliumInstall("a", args))).rejects.toThrow(
      /^check values: [^]*encrypt\. It would protect nothing/,
    );
  });

  it("refuses a key that a transformation adds", async () => {
    const [registration] = await register(release({}));
    const { failures } = await engine.host.check({}, { ...toWire(registration!.inputs), ns: "a" });
    expect(failures).toEqual([{ property: "ns", reason: expect.stringContaining("namespace") }]);
  });
});

describe.concurrent("the context's namespace", () => {
  it("gives two stacks each their own set and release", async () => {
    const [prod, staging] = [await setUp(), await setUp()];
    for (const { stack, set, release } of [prod, staging]) {
      await stack.up(() => [set("app", "b", { set: "shop" }), release("web", { name: "web" })]);
    }
    const { stdout } = await local.helm(["list", "-q", "-n", prod.namespace]);
    expect(stdout.trim()).toBe("web");
    await staging.stack.destroy();
    expect([await lettersIn(prod.namespace), await lettersIn(staging.namespace)]).toEqual([
      "ab",
      "",
    ]);
  });

  it("is no obstacle when another stack's is default", async () => {
    const [first, second] = [await setUp(), await setUp()];
    const args = { name: "twice", values: { names: ["twice"] } };
    first.switchTo("default");
    await first.stack.up(() => first.release("web", args));
    expect(await second.stack.up(() => second.release("web", args))).toEqual(["create"]);
  });

  it("moves nothing when it changes, until the program names another", async () => {
    const { namespace, switchTo, stack, set, release } = await setUp();
    const other = await local.namespace();
    await stack.up(() => [set("app", "b"), release("web")]);
    switchTo(other);
    await stack.refresh();
    expect(stack.entries.flatMap(({ outputs }) => outputs.drift)).toEqual([]);
    const values = { names: ["a", "d"] };
    await stack.up(() => [set("app", "c"), release("web", { values })]);
    expect([await lettersIn(namespace), await lettersIn(other)]).toEqual(["acd", ""]);
    await warned(`stays in the namespace ${namespace}, although the context's is ${other}`);

    const moved = { namespace: other };
    const steps = await stack.up(() => [set("app", "c", moved), release("web", moved)]);
    expect(steps).toEqual(["update", "replace"]);
    expect([await lettersIn(namespace), await lettersIn(other)]).toEqual(["", "ac"]);
  });

  it("leaves in place what version 0.1 recorded in default", async () => {
    const { namespace, switchTo, stack, set, release } = await setUp();
    const values = { names: [namespace] };
    await stack.up(() => [
      set("app", "b", { setNamespace: "default" }),
      release("web", { namespace: "default", values }),
    ]);
    for (const { outputs } of stack.entries) {
      delete outputs.setNamespace;
      delete outputs.namespace;
      delete outputs.state.target.objectNamespace;
    }
    const program = (args: object) => () => [
      set("app", "b", args),
      release("web", { values, ...args }),
    ];
    await stack.refresh();
    expect(await stack.up(program({}))).toEqual(["same", "same"]);
    switchTo(await local.namespace());
    expect(await stack.up(program({ timeoutMs: 100_000 }))).toEqual(["update", "update"]);
    expect(await lettersIn(namespace)).toBe("b");
    expect(stack.outputs.revision).toBe(1);
    await stack.destroy();
    expect(await namesIn(local, "default")).not.toContain(namespace);
  });
});

describe.concurrent("two resources of one set", () => {
  it("prune an object only when neither has it", async () => {
    const { namespace, stack, set } = await setUp();
    const up = async (first: string, second?: string) => {
      await stack.up(() => [set("first", first), ...(second ? [set("second", second)] : [])]);
      return lettersIn(namespace);
    };
    await up("abc", "abc");
    expect(await up("a", "abc")).toBe("abc");
    await stack.refresh();
    expect(stack.entries.flatMap(({ outputs }) => outputs.drift)).toEqual([]);
    expect(await up("a", "ab")).toBe("ab");
    expect(await up("a")).toBe("a");
    await stack.destroy();
    expect(await namesIn(local, namespace)).toEqual([]);
  });

  it("keep each other's objects when they are made at once", async () => {
    const { namespace, stack, set } = await setUp();
    const beside = engine.stack(stack.name);
    await Promise.all([
      stack.up(() => set("first", "a", { set: "shop" })),
      beside.up(() => set("second", "b", { set: "shop" })),
    ]);
    expect(await lettersIn(namespace)).toBe("ab");
    await beside.destroy();
    expect(await lettersIn(namespace)).toBe("a");
  });

  it("let a rename drop an object", async () => {
    const { namespace, stack, set } = await setUp();
    await stack.up(() => set("old", "ab", { set: "shop" }));
    await stack.up(() => set("new", "a", { set: "shop" }));
    expect(await lettersIn(namespace)).toBe("a");
  });

  it("read the stored claims: a list of digests, or no list for all objects", async () => {
    const namespace = "claims";
    const { stack, set } = await setUp();
    await local.api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
    const up = (letters: string) => stack.up(() => set("app", letters, { set: "s", namespace }));
    const patch = (body: object) =>
      local.kubectl(
        ["patch", "configmap", "kubewright-pulumi-s", "-n", namespace].concat(
          `-p=${JSON.stringify(body)}`,
        ),
      );
    await up("abcd");
    await patch({ metadata: { annotations: { "pulumi.kubewright.dev/1": "another" } } });
    await up("ad");
    expect(await lettersIn(namespace)).toBe("abcd");
    await patch({ data: { "objects-v1.1": "xDC7KDTR" } });
    await up("a");
    expect(await lettersIn(namespace)).toBe("ab");
  });
});

describe.concurrent("a release that the resource did not make", () => {
  it("needs adopt if it is helm's, and then keeps its values", async () => {
    const { namespace, chart, stack, release } = await setUp();
    await local.helm(["install", namespace, chart, "-n", namespace, "--set", "names={b}"]);
    const taking = stack.up(() => release("web", { chart: chartOf("other"), namespace }));
    await expect(taking).rejects.toThrow("adopt: true");
    expect(stack.entries).toEqual([]);
    expect(await namesIn(local, namespace, "secrets")).toHaveLength(1);

    await stack.up(() => release("web", { adopt: true }));
    await stack.refresh();
    expect(stack.outputs.drift).toEqual([]);
    expect(await lettersIn(namespace)).toBe("b");
  });

  it("needs adopt as Cilium's, and so does a set of the SDK's", async () => {
    const { namespace, kubeconfigPath, chart, stack, set } = await setUp();
    await local.helm(["install", "cilium", chart, "-n", namespace]);
    const cilium = () => new CiliumInstall("cilium", { kubeconfigPath, namespace, chart });
    await expect(stack.up(cilium)).rejects.toThrow("no Pulumi resource made it");

    const cluster = connect({ kubeconfigPath });
    await new Applier(cluster).apply(configMap("b"), { set: "shop", namespace });
    await cluster.close();
    const taking = stack.up(() => set("app", "c", { set: "shop", namespace }));
    await expect(taking).rejects.toThrow("adopt: true");
    expect(await lettersIn(namespace)).toBe("ab");
  });

  it("needs adopt if helm made it after a refresh found ours gone", async () => {
    const { namespace, chart, stack, release } = await setUp();
    const program = () => release("web", { namespace });
    await stack.up(program);
    await local.helm(["uninstall", namespace, "-n", namespace, "--wait=hookOnly"]);
    await stack.refresh();
    await local.helm(["install", namespace, chart, "-n", namespace]);
    await expect(stack.up(program)).rejects.toThrow("adopt: true");
  });

  it("is not emptied or swapped by a second resource of the stack", async () => {
    const { namespace, stack, release } = await setUp();
    const both = (first: object, second: object) => () => [
      release("first", { namespace, ...first }),
      release("second", { namespace, ...second }),
    ];
    await expect(stack.up(both({}, { chart: chartOf("other") }))).rejects.toThrow("another chart");
    await stack.up(both({}, {}));
    const dropping = stack.up(both({ values: { names: ["b"] } }, {}));
    await expect(dropping).rejects.toThrow(`delete ConfigMap ${namespace}/a`);
    expect(await lettersIn(namespace)).toBe("a");
  });

  it.each([false, true])(
    "is told from that of a create that was cut off, with createNamespace: %s",
    async (createNamespace) => {
      const { namespace: name, chart, stack } = await setUp();
      const namespace = createNamespace ? `${name}-new` : name;
      const proxy = await local.proxy();
      // From the first object on, the create can neither record anything nor clean up.
      let isCut = false;
      proxy.setRule(({ isWrite, path }) => {
        isCut ||= isWrite && path.includes("/configmaps");
        const isClaim = path.includes("kubewright-pulumi-") || path.includes("/configmaps");
        return isCut && isClaim ? statusReply(403, "Forbidden", "cut off") : undefined;
      });
      const args = { kubeconfig: proxy.kubeconfig, name: "web", chart, namespace, createNamespace };
      const program = () => new HelmRelease("web", args);
      await expect(stack.up(program)).rejects.toThrow("cut off");
      stack.entries = [];
      proxy.setRule();
      expect(await stack.up(program)).toEqual(["create"]);
    },
  );
});

describe.concurrent("what the SDK keeps", () => {
  const PASSWORD = `apiVersion: v1
kind: Secret
metadata: { name: db }
stringData: { password: {{ randAlphaNum 20 | quote }} }
`;

  it("includes an autoscaler's count, which is no drift", async () => {
    const cases = [await setUp(), await setUp()] as const;
    const chart = chartOf("web", JSON.stringify(deployment));
    const programs = [
      (args: object) => cases[0].set("app", "", { manifests: deployment, ...args }),
      (args: object) => cases[1].release("web", { chart, ...args }),
    ];
    for (const [index, { namespace, stack }] of cases.entries()) {
      const path = `/apis/apps/v1/namespaces/${namespace}/deployments/web`;
      await stack.up(() => programs[index]!({ namespace, waitForRollout: false }));
      await local.kubectl(
        [
          "patch",
          "deployment",
          "web",
          "-n",
          namespace,
          "--subresource=scale",
          "--type=merge",
        ].concat("--field-manager=autoscaler", '-p={"spec":{"replicas":3}}'),
      );
      await stack.refresh();
      expect(stack.outputs.drift).toEqual([]);
      await stack.up(() => programs[index]!({ namespace, waitForRollout: false, force: true }));
      expect(await local.api.get(path)).toMatchObject({ spec: { replicas: 3 } });
    }
  });

  it("includes a generated password, until regenerate is set", async () => {
    const { namespace, stack, release } = await setUp();
    const chart = chartOf("db", PASSWORD);
    const upWith = async (args: object) => {
      await stack.up(() => release("db", { chart, namespace, ...args }));
      await stack.refresh();
      expect(stack.outputs.drift).toEqual([]);
      return (await local.api.get(`/api/v1/namespaces/${namespace}/secrets/db`))!.data;
    };
    const first = await upWith({});
    expect(await upWith({ timeoutMs: 100_000 })).toEqual(first);
    expect(await upWith({ regenerate: true })).not.toEqual(first);
  });

  it("does not include values that the program no longer states", async () => {
    const { namespace, stack, release } = await setUp();
    await stack.up(() => release("web", { namespace, values: { names: ["b"] } }));
    await stack.up(() => release("web", { namespace }));
    expect(await lettersIn(namespace)).toBe("a");
  });

  it("includes a chart's Namespace that holds another's object, and a warning says so", async () => {
    const { namespace, stack, release } = await setUp();
    const name = `${namespace}-kept`;
    const manifest = { apiVersion: "v1", kind: "Namespace", metadata: { name } };
    await stack.up(() => release("web", { chart: chartOf("web", JSON.stringify(manifest)) }));
    await local.kubectl(["create", "configmap", "theirs", "-n", name]);
    await stack.destroy();
    expect(await local.api.get(configMapRef(name, "theirs"))).toBeDefined();
    await warned(`Namespace ${name} was left`);
  });

  it("includes a Secret's value, out of the errors and warnings about other objects", async () => {
    const { stack, set } = await setUp();
    const password = "not a valid label 7";
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "s" } };
    const labelled = { ...configMap("m"), metadata: { name: "m", labels: { password } } };
    const manifests = [{ ...secret, stringData: { password } }, labelled];
    const error = await stack.up(() => set("app", "", { manifests })).catch((e: Error) => e);
    expect(String(error)).toContain("ConfigMap");
    await warned("/m");
    expect(`${error} ${engine.host.stderr} ${stack.plaintext()}`).not.toContain(password);
  });

  it("includes the objects behind a file that cannot be read any more", async () => {
    const { namespace, stack, set } = await setUp();
    const text = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name} }\n`;
    const files = tempFolder({ "all.yaml": `${text("a")}---\n${text("b")}` });
    const program = () => set("app", "", { files });
    await stack.up(program);
    writeFileSync(join(files, "all.yaml"), text("a") + text("b"));
    await expect(stack.up(program)).rejects.toThrow("is repeated");
    expect(await lettersIn(namespace)).toBe("ab");
  });
});
