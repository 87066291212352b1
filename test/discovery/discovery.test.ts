import { describe, expect, it, onTestFinished, vi } from "vitest";
import { isBuiltInGroup } from "../../src/discovery/catalog.js";
import { groupOf, refOf } from "../../src/manifest/object.js";
import { startGateway } from "../client/gateway.js";
import { failureOf, PATIENTLY, record } from "../client/loopback.js";
import { useCluster } from "../support/cluster.js";

const local = useCluster({ controllers: false });
const CONFIG_MAP = { apiVersion: "v1", kind: "ConfigMap" };

/** A cluster-scoped CRD that accepts any content. */
const crd = (group, kind, versions = ["v1"]) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${kind.toLowerCase()}s.${group}` },
  spec: {
    group,
    scope: "Cluster",
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: versions.map((name, index) => ({
      name,
      served: true,
      storage: index === 0,
      schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
    })),
  },
});

async function setUp(options = {}) {
  const gateway = await startGateway(local);
  return { gateway, ...gateway.connect({ outageTimeoutMs: 100, ...options }) };
}

async function install(definition) {
  await local.api.apply(definition);
  const { group, versions, names } = definition.spec;
  for (const { name } of versions) {
    // By kind, so that it waits for the group's discovery too, which can lag behind the serving.
    const collection = { apiVersion: `${group}/${name}`, kind: names.kind };
    await vi.waitUntil(() => local.api.get(collection), PATIENTLY);
  }
}

const timesAsked = (gateway, path) => gateway.requests.filter((each) => each.path === path).length;

function askForLegacy(request) {
  request.headers.accept = "application/json";
}

it("knows every group of a bare server as built in", async () => {
  const { resources } = await (await setUp()).cluster.discovery.resources();
  expect(resources.length).toBeGreaterThan(40);
  expect(resources.filter(({ apiVersion }) => !isBuiltInGroup(groupOf(apiVersion)))).toEqual([]);
  expect(isBuiltInGroup("snapshot.storage.k8s.io")).toBe(false);
});

it("finds the same kinds group by group as in the aggregated document", async () => {
  const { gateway, cluster } = await setUp();
  const spell = ({ resources }) =>
    resources.map((each) => JSON.stringify({ ...each, verbs: each.verbs.toSorted() })).sort();
  const usual = spell(await cluster.discovery.resources());
  gateway.setRule(askForLegacy);
  expect(spell(await gateway.connect().cluster.discovery.resources())).toEqual(usual);
  expect(timesAsked(gateway, "/apis/apps/v1")).toBeGreaterThan(0);
});

it("shares one refresh, which one caller's abort does not cancel", async () => {
  const { gateway, cluster } = await setUp();
  const controller = new AbortController();
  gateway.setRule(() => controller.abort());
  const first = failureOf(cluster.discovery.resolve(CONFIG_MAP, { signal: controller.signal }));
  const rest = Array.from({ length: 50 }, () => cluster.discovery.resolve(CONFIG_MAP));
  expect((await first).code).toBe("ABORTED");
  for (const each of await Promise.all(rest)) {
    expect(each).toMatchObject({ plural: "configmaps", namespaced: true });
  }
  await cluster.discovery.resolve({ apiVersion: "apps/v1", kind: "Deployment" });
  expect(timesAsked(gateway, "/apis")).toBe(1);
});

it("lets many misses share their requests", async () => {
  const { gateway, cluster } = await setUp();
  await cluster.discovery.resources();
  gateway.requests.length = 0;
  const miss = (_, index) =>
    failureOf(cluster.discovery.resolve({ apiVersion: "no.test/v1", kind: `K${index}` }));
  for (const error of await Promise.all(Array.from({ length: 50 }, miss))) {
    expect(error.code).toBe("UNKNOWN_KIND");
  }
  expect([timesAsked(gateway, "/apis"), timesAsked(gateway, "/apis/no.test")]).toEqual([1, 1]);
});

it("is sent only once while it has not changed", async () => {
  const { gateway, cluster } = await setUp();
  const before = await cluster.discovery.resources();
  expect(await cluster.discovery.resources({ fresh: true })).toEqual(before);
  // Servers without aggregated discovery, which are asked for each version, give no ETag.
  const isAggregated = timesAsked(gateway, "/api/v1") === 0;
  const statuses = gateway.requests
    .filter(({ path }) => path === "/api")
    .map(({ status }) => status);
  expect(statuses).toEqual([200, isAggregated ? 304 : 200]);
});

it.each([
  ["extensions/v1beta1", "Ingress", "It serves that kind in networking.k8s.io/v1."],
  ["apps/v1", "Deploymnet", "Did you mean Deployment (apps/v1)?"],
  ["v1", "configmap", "Did you mean ConfigMap (v1)?"],
  ["../v1", "Thingamajig", "install its CustomResourceDefinition"],
])("says what is served in place of %s %s", async (apiVersion, kind, advice) => {
  const error = await failureOf((await setUp()).cluster.discovery.resolve({ apiVersion, kind }));
  expect(error).toMatchObject({ code: "UNKNOWN_KIND", message: expect.stringContaining(advice) });
});

it("reports a wrong token as such, and not as an unknown kind", async () => {
  const { cluster } = (await startGateway(local)).connect({}, { token: "wrong" });
  expect((await failureOf(cluster.get({ ...CONFIG_MAP, name: "a" }))).code).toBe("UNAUTHORIZED");
});

it("applies a kind whose CRD came after discovery was cached, keeping its integers", async () => {
  const { cluster } = await setUp();
  const object = {
    apiVersion: "late.test/v1",
    kind: "Late",
    metadata: { name: "a" },
    size: 2n ** 53n + 1n,
  };
  expect((await failureOf(cluster.get(refOf(object)))).code).toBe("UNKNOWN_KIND");
  await install(crd("late.test", "Late"));
  expect((await cluster.patch(refOf(object), object, { type: "apply" })).size).toBe(object.size);
  expect((await local.api.request("GET", object)).text).toContain('"size":9007199254740993');
});

it("follows a kind as it loses a version and then goes", async () => {
  const { cluster } = await setUp();
  const definition = crd("going.test", "Going", ["v1", "v2"]);
  const anyVersion = () =>
    cluster.discovery.resolveAnyVersion({ group: "going.test", kind: "Going" });
  const codeOf = async (apiVersion) =>
    (await failureOf(cluster.get({ apiVersion, kind: "Going", name: "a" }))).code;
  await install(definition);
  await vi.waitFor(async () => {
    cluster.discovery.invalidate();
    expect((await anyVersion()).apiVersion).toBe("going.test/v2");
  }, PATIENTLY);

  definition.spec.versions[1].served = false;
  await local.api.apply(definition);
  await vi.waitFor(
    async () => expect(await codeOf("going.test/v2")).toBe("UNKNOWN_KIND"),
    PATIENTLY,
  );
  expect((await anyVersion()).apiVersion).toBe("going.test/v1");

  const watch = record(cluster.watch({ apiVersion: "going.test/v1", kind: "Going" }));
  await vi.waitUntil(() => watch.seen.length > 0, PATIENTLY);
  await local.api.delete(definition);
  expect((await watch.ended).code).toBe("UNKNOWN_KIND");
  expect(await anyVersion()).toBeUndefined();
});

describe("a version that its group lists, but that answers 404", () => {
  const notFound = { status: 404, body: "404 page not found\n" };

  it("is found if its CRD is only just coming", async () => {
    await install(crd("coming.test", "Coming"));
    const { gateway, cluster } = await setUp();
    const faults = Array(4).fill(notFound);
    gateway.setRule(
      (request) =>
        askForLegacy(request) ??
        (request.path === "/apis/coming.test/v1" ? faults.pop() : undefined),
    );
    expect(await cluster.get({ apiVersion: "coming.test/v1", kind: "Coming", name: "a" })).toBe(
      undefined,
    );
    expect(faults).toEqual([]);
  });

  it("is unknown if its CRD has only just gone", async () => {
    const { gateway, cluster } = await setUp();
    const group = {
      name: "left.test",
      versions: [{ groupVersion: "left.test/v1", version: "v1" }],
    };
    const indexes = Array(2).fill({ status: 200, body: { kind: "APIGroup", ...group } });
    gateway.setRule(({ path }) => {
      if (indexes.length === 0) return undefined;
      if (path === "/apis") return { status: 200, body: { kind: "APIGroupList", groups: [group] } };
      return path === "/apis/left.test" ? indexes.pop() : undefined;
    });
    const error = await failureOf(
      cluster.get({ apiVersion: "left.test/v1", kind: "A", name: "a" }),
    );
    expect(error.code).toBe("UNKNOWN_KIND");
    expect(indexes).toEqual([]);
  });
});

describe("an ENIConfig that exists", () => {
  const group = "crd.k8s.amazonaws.com";
  const object = {
    apiVersion: `${group}/v1alpha1`,
    kind: "ENIConfig",
    metadata: { name: "zone-a" },
  };
  const status = (details) => ({ kind: "Status", reason: "NotFound", code: 404, details });
  const failing =
    (pattern, status, body) =>
    ({ path }) =>
      pattern.test(path) ? { status, body } : undefined;
  const withoutGroup = ({ status, body }) => {
    if (status !== 200) return undefined;
    const document = JSON.parse(body);
    document.items &&= document.items.filter(({ metadata }) => metadata.name !== group);
    document.groups &&= document.groups.filter(({ name }) => name !== group);
    return { status, body: document };
  };
  const outdatedRoot = ({ path }) => (path === "/apis" ? { after: withoutGroup } : undefined);

  async function behind(rule) {
    await install(crd(group, "ENIConfig", ["v1alpha1"]));
    await local.api.apply(object);
    const { gateway, cluster } = await setUp();
    gateway.setRule(rule);
    return { gateway, cluster };
  }

  it.each([
    ["everything is a gateway's 404 page", failing(/./, 404, "<h1>Not Found</h1>"), "SERVER_ERROR"],
    ["everything is a bare 404", failing(/./, 404, "404 page not found\n"), "SERVER_ERROR"],
    ["everything is an empty 200", failing(/./, 200, {}), "SERVER_ERROR"],
    ["discovery answers 503", failing(/^\/apis$/, 503, "down"), "SERVER_ERROR"],
    [
      "its group fails on a server without aggregated discovery",
      (request) => askForLegacy(request) ?? failing(/amazonaws/, 404, "gone")(request),
      "GROUP_UNAVAILABLE",
    ],
    [
      "its group is listed, but goes on answering a bare 404",
      (request) =>
        askForLegacy(request) ?? failing(/amazonaws/, 404, "404 page not found\n")(request),
      "GROUP_UNAVAILABLE",
    ],
    [
      "discovery is outdated and its group is a gateway's 404 page",
      (request) =>
        outdatedRoot(request) ?? failing(/amazonaws/, 404, "<h1>Not Found</h1>")(request),
      "GROUP_UNAVAILABLE",
    ],
  ])("is neither absent nor unserved while %s", async (_name, rule, code) => {
    const { gateway, cluster } = await behind(rule);
    const errors = await Promise.all([
      failureOf(cluster.get(refOf(object))),
      failureOf(cluster.discovery.resolveAnyVersion({ group, kind: "ENIConfig" })),
    ]);
    expect(errors.map((error) => error.code)).toEqual([code, code]);
    gateway.setRule();
    expect(await cluster.get(refOf(object))).toMatchObject(object);
  });

  it("is not absent for any 404 but the server's own about it", async () => {
    const bodies = [
      "404 page not found",
      status({}),
      status({ name: "zone-a", kind: "namespaces" }),
    ];
    const setUps = [];
    for (const body of bodies) setUps.push(await behind(failing(/zone-a/, 404, body)));
    const calls = setUps.flatMap(({ cluster }) => [
      cluster.get(refOf(object)),
      cluster.delete(refOf(object)),
    ]);
    for (const error of await Promise.all(calls.map(failureOf)))
      expect(error.code).toBe("SERVER_ERROR");
  });

  it("is read once a passing 404 has ended", async () => {
    const faults = Array(3).fill({ status: 404, body: "404 page not found" });
    const { cluster } = await behind(({ path }) =>
      path.endsWith("zone-a") ? faults.pop() : undefined,
    );
    expect(await cluster.get(refOf(object))).toMatchObject(object);
  });

  it("is found through its group while discovery is outdated", async () => {
    const { cluster } = await behind(outdatedRoot);
    expect(await cluster.discovery.resolveAnyVersion({ group, kind: "ENIConfig" })).toBeDefined();
    expect(await cluster.get(refOf(object))).toMatchObject(object);
  });
});

it("confines a dead aggregated API to its own group", async () => {
  const apiService = {
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: "v1.dead.test" },
    spec: {
      group: "dead.test",
      version: "v1",
      groupPriorityMinimum: 100,
      versionPriority: 100,
      service: { namespace: "default", name: "missing" },
    },
  };
  await local.api.apply(apiService);
  onTestFinished(() => local.api.delete(apiService));
  for (const rule of [undefined, askForLegacy]) {
    const { gateway, cluster } = await setUp();
    gateway.setRule(rule);
    await vi.waitFor(async () => {
      expect((await cluster.discovery.resources({ fresh: true })).unavailable).toEqual([
        "dead.test/v1",
      ]);
    }, PATIENTLY);
    const calls = [
      cluster.get({ apiVersion: "dead.test/v1", kind: "Gauge", name: "a" }),
      cluster.discovery.resolveAnyVersion({ group: "dead.test", kind: "Gauge" }),
    ];
    for (const error of await Promise.all(calls.map(failureOf)))
      expect(error.code).toBe("GROUP_UNAVAILABLE");
    expect(await cluster.get({ ...CONFIG_MAP, name: "absent" })).toBeUndefined();
    expect(
      await cluster.discovery.resolveAnyVersion({ group: "no.test", kind: "A" }),
    ).toBeUndefined();
  }
});
