import { json } from "node:stream/consumers";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { isBuiltInGroup } from "../../src/discovery/built-in-groups.js";
import { groupOf, refOf } from "../../src/manifest/ref.js";
import { crd, startGateway } from "../client/gateway.js";
import { failureOf, PATIENTLY, record, reply } from "../client/loopback.js";
import { useCluster } from "../support/cluster.js";

const local = useCluster({ controllers: false });
const CONFIG_MAP = { apiVersion: "v1", kind: "ConfigMap" };

async function setUp(options = {}) {
  const gateway = await startGateway(local);
  return { gateway, ...gateway.connect({ outageTimeoutMs: 100, ...options }) };
}

async function install(definition) {
  await local.api.apply(definition);
  const { group, versions, names } = definition.spec;
  for (const { name } of versions) {
    await vi.waitUntil(() => local.api.get(`/apis/${group}/${name}/${names.plural}`), PATIENTLY);
  }
}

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
  gateway.intercept = askForLegacy;
  expect(spell(await gateway.connect().cluster.discovery.resources())).toEqual(usual);
  expect(gateway.requests).toContain("GET /apis/apps/v1");
});

it("shares one refresh, which one caller's abort does not cancel", async () => {
  const { gateway, cluster } = await setUp();
  const controller = new AbortController();
  gateway.intercept = () => controller.abort();
  const first = failureOf(cluster.discovery.resolve(CONFIG_MAP, { signal: controller.signal }));
  const rest = Array.from({ length: 50 }, () => cluster.discovery.resolve(CONFIG_MAP));
  expect((await first).code).toBe("ABORTED");
  for (const each of await Promise.all(rest)) {
    expect(each).toMatchObject({ plural: "configmaps", namespaced: true });
  }
  await cluster.discovery.resolve({ apiVersion: "apps/v1", kind: "Deployment" });
  expect(gateway.requests.filter((request) => request === "GET /apis")).toHaveLength(1);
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
  expect(gateway.requests.filter((request) => /\/apis(\/no.test)?$/.test(request))).toEqual([
    "GET /apis",
    "GET /apis/no.test",
  ]);
});

it("revalidates with the ETag where the server gives one", async () => {
  const { gateway, cluster } = await setUp();
  const before = await cluster.discovery.resources();
  const etag = (
    await local.api.request("GET", "/api", {
      headers: {
        accept:
          "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json",
      },
    })
  ).headers.etag;
  let sent;
  gateway.intercept = ({ url, headers }) =>
    void (url === "/api" && (sent = headers["if-none-match"]));
  expect(await cluster.discovery.resources({ fresh: true })).toEqual(before);
  expect(sent).toBe(etag);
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

describe("an ENIConfig that exists", () => {
  const group = "crd.k8s.amazonaws.com";
  const object = {
    apiVersion: `${group}/v1alpha1`,
    kind: "ENIConfig",
    metadata: { name: "zone-a" },
  };
  const status = (details) => ({ kind: "Status", reason: "NotFound", code: 404, details });
  const failing =
    (pattern, code, body) =>
    ({ url }, response) => {
      if (pattern.test(url)) reply(response, code, body);
      return pattern.test(url);
    };
  const outdatedRoot = ({ url, headers }, response, pass) => {
    if (url !== "/apis") return false;
    delete headers["accept-encoding"];
    pass(async (answer) => {
      const document = await json(answer);
      document.items &&= document.items.filter(({ metadata }) => metadata.name !== group);
      document.groups &&= document.groups.filter(({ name }) => name !== group);
      reply(response, 200, document);
    });
    return true;
  };

  async function behind(intercept) {
    await install(crd(group, "ENIConfig", ["v1alpha1"]));
    await local.api.apply(object);
    const { gateway, cluster } = await setUp();
    gateway.intercept = intercept;
    return { gateway, cluster };
  }

  it.each([
    ["everything is a gateway's 404 page", failing(/./, 404, "<h1>Not Found</h1>"), "SERVER_ERROR"],
    ["everything is a bare 404", failing(/./, 404, "404 page not found\n"), "SERVER_ERROR"],
    ["everything is an empty 200", failing(/./, 200, {}), "SERVER_ERROR"],
    ["discovery answers 503", failing(/^\/apis$/, 503, "down"), "SERVER_ERROR"],
    [
      "its group fails on a server without aggregated discovery",
      (request, response) =>
        askForLegacy(request) ?? failing(/amazonaws/, 404, "gone")(request, response),
      "GROUP_UNAVAILABLE",
    ],
    [
      "discovery is outdated and its group is a gateway's 404 page",
      (...all) => outdatedRoot(...all) || failing(/amazonaws/, 404, "<h1>Not Found</h1>")(...all),
      "GROUP_UNAVAILABLE",
    ],
  ])("is neither absent nor unserved while %s", async (_name, intercept, code) => {
    const { gateway, cluster } = await behind(intercept);
    const errors = await Promise.all([
      failureOf(cluster.get(refOf(object))),
      failureOf(cluster.discovery.resolveAnyVersion({ group, kind: "ENIConfig" })),
    ]);
    expect(errors.map((error) => error.code)).toEqual([code, code]);
    gateway.intercept = () => false;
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
    let left = 3;
    const { cluster } = await behind(
      (...all) =>
        all[0].url.includes("zone-a") && left-- > 0 && failing(/./, 404, "not yet")(...all),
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
  for (const intercept of [() => false, askForLegacy]) {
    const { gateway, cluster } = await setUp();
    gateway.intercept = intercept;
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
