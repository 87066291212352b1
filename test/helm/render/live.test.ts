import { afterAll, beforeAll, describe, expect, it, vi } from "vitest";
import { connect } from "../../../src/cluster.js";
import { renderChart } from "../../../src/helm/render-chart.js";
import { useCluster } from "../../support/cluster.js";
import { refusal, underCap } from "../capped.js";
import { chartFolder, failureOf, ourText, showing } from "./oracle.js";

describe("rendering with a cluster", () => {
  const local = useCluster({ controllers: false });
  let cluster;
  beforeAll(() => void (cluster = connect({ kubeconfig: local.kubeconfig })));
  afterAll(() => cluster.close());

  const create = (namespace, name, data) =>
    local.api.create({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace }, data });
  const notesOf = async (template, options = {}) => {
    const chart = chartFolder({ "templates/NOTES.txt": template });
    return (await renderChart({ name: "a", chart, cluster, ...options })).notes;
  };
  const find = (name) => `(lookup "v1" "ConfigMap" $.Release.Namespace ${name})`;

  it("sees what helm sees", async () => {
    const namespace = await local.namespace();
    await create(namespace, "found", { a: "é" });
    await create("default", "found", {});
    // The server makes this Service only after it has become ready.
    await vi.waitUntil(
      () => local.api.get("/api/v1/namespaces/default/services/kubernetes"),
      30_000,
    );
    const chart = chartFolder({
      "templates/a.yaml": showing(
        find('"found"'),
        find('"absent"'),
        `${find('""')}.items`,
        `${find('""')}.kind`,
        `set ${find('"found"')} "kind" "changed" | len`,
        `${find('"found"')}.kind`,
        'lookup "v1" "ConfigMap" "" "found"',
        'omit (lookup "v1" "Secret" "default" "") "metadata"',
        '(lookup "v1" "Namespace" "ignored" "default").metadata.name',
        'kindOf (index (lookup "v1" "Service" "default" "kubernetes").spec.ports 0).port',
        ".Capabilities.KubeVersion",
        ".Capabilities.KubeVersion.String",
        ...["apps/v1", "apps/v1/Deployment", "v1/Pod", "apps/v1beta1", "apps/v1/Pod"].map(
          (name) => `.Capabilities.APIVersions.Has "${name}"`,
        ),
      ),
    });
    const { stdout } = await local.helm([
      "template",
      "rel",
      chart,
      "-n",
      namespace,
      "--dry-run=server",
    ]);
    expect(await ourText(chart, { cluster, namespace })).toBe(stdout);
  });

  it("learns of a kind that was added since the last render", async () => {
    const template = `{{ range list "example.com/v1" "example.com/v1/Widget" }}
      {{- $.Capabilities.APIVersions.Has . }} {{ end }}{{ lookup "example.com/v1" "Widget" "" "a" }}`;
    expect(await notesOf(template)).toBe("false false map[]");
    await local.api.create({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: "widgets.example.com" },
      spec: {
        group: "example.com",
        scope: "Cluster",
        names: { plural: "widgets", kind: "Widget" },
        versions: [
          {
            name: "v1",
            served: true,
            storage: true,
            schema: { openAPIV3Schema: { type: "object" } },
          },
        ],
      },
    });
    await vi.waitFor(async () => expect(await notesOf(template)).toBe("true true map[]"), 30_000);
  });

  it("asks once for each object, and settles if names are random", async () => {
    const get = vi.spyOn(cluster, "get");
    await notesOf(`{{ ${find('"a"')} }}{{ ${find('"a"')} }}{{ ${find("(randAlpha 9 | lower)")} }}`);
    expect(get).toHaveBeenCalledTimes(2);
    get.mockRestore();
  });

  it("makes 1000 lookups, and sixty that each fail until answered, under a capped heap", async () => {
    const namespace = await local.namespace();
    await Promise.all(
      Array.from({ length: 60 }, (_, at) => create(namespace, `n${at}`, { next: `n${at + 1}` })),
    );
    const chain = `{{ $name := "n0" }}{{ range 60 }}{{ $name = ${find("$name")}.data.next }}{{ end }}{{ $name }}`;
    const independent = `{{ $last := "" }}{{ range 60 }}{{ $last = ${find('(print "n" .)')}.data.next }}{{ end }}{{ $last }}`;
    const many = (length) =>
      `{{ range until ${length} }}{{ $_ := lookup "v1" "Pod" "" (toString .) }}{{ end }}`;
    const calls = [chain, independent, many(1000), many(1001)].map((template) => ({
      chart: chartFolder({ "templates/NOTES.txt": template }),
      namespace,
      kubeconfigPath: local.kubeconfigPath,
    }));
    expect(await underCap(64, ...calls)).toEqual([
      ...["done n60", "done n60"],
      ...["done", refusal("over 1000")],
    ]);
  });

  it("takes the namespace of the cluster's context, as an install does", async () => {
    const staging = connect({ kubeconfig: local.kubeconfigWith({ namespace: "staging" }) });
    expect(await notesOf("{{ .Release.Namespace }}", { cluster: staging })).toBe("staging");
    await staging.close();
  });

  it("fails on a forbidden lookup, but only if the true answers lead to it", async () => {
    const stranger = connect({ kubeconfig: local.kubeconfig, impersonate: { user: "stranger" } });
    const namespace = await local.namespace();
    await create(namespace, "found", {});
    await local.kubectl([
      "create",
      "role",
      "read",
      "-n",
      namespace,
      "--verb=get",
      "--resource=configmaps",
    ]);
    await local.kubectl([
      "create",
      "rolebinding",
      "read",
      "-n",
      namespace,
      "--role=read",
      "--user=stranger",
    ]);
    const attempt = (name) =>
      notesOf(`{{ if not ${find(name)} }}{{ lookup "v1" "Secret" "default" "a" }}{{ end }}done`, {
        cluster: stranger,
        namespace,
      });
    await vi.waitFor(async () => expect(await attempt('"found"')).toBe("done"), 10_000);
    const error = await failureOf(attempt('"absent"'));
    expect(error).toMatchObject({
      code: "FORBIDDEN",
      message: expect.stringContaining("lookup of Secret"),
    });
    await stranger.close();
  });

  it("does not take a kind for absent while its API is down", async () => {
    const spec = { group: "down.test", version: "v1", groupPriorityMinimum: 1, versionPriority: 1 };
    await local.api.create({
      apiVersion: "apiregistration.k8s.io/v1",
      kind: "APIService",
      metadata: { name: "v1.down.test" },
      spec: { ...spec, service: { namespace: "default", name: "absent" } },
    });
    const has = (name, options?) =>
      notesOf(`{{ .Capabilities.APIVersions.Has "${name}" }}`, options);
    await vi.waitFor(async () => expect(await has("down.test/v1")).toBe("true"), 30_000);
    expect(await failureOf(has("down.test/v1/Gauge"))).toMatchObject({
      code: "GROUP_UNAVAILABLE",
      message: expect.stringContaining("apiVersions"),
    });
    expect(await has("down.test/v1/Gauge", { apiVersions: ["down.test/v1/Gauge"] })).toBe("true");
    expect(await has("down.test/v2/Gauge")).toBe("false");
  });
});
