import { afterAll, describe, expect, it, vi } from "vitest";
import { formatPlan } from "kubewright";
import { Helm } from "kubewright/helm";
import { chartOf, failureOf } from "../helm/release/support.js";
import { useSharedCluster } from "../support/cluster.js";
import { createWebhook } from "../support/webhook.js";
import { client, configMap } from "./set/support.js";

const local = useSharedCluster();

const [OLD, NEW] = ["old pass/word&1", "new pass/word&2"];
const base64 = (text: string) => Buffer.from(text).toString("base64");
const secret = (stringData: object, name = "db") => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});

/** Everything that a program could print of a value, an error's cause and stack too. */
function printed(value: unknown): string {
  return JSON.stringify(value, (_, part) =>
    part instanceof Error
      ? { ...part, message: part.message, stack: part.stack, cause: part.cause }
      : part,
  );
}

function expectHidden(value: unknown, ...secrets: string[]) {
  for (const each of secrets) {
    expect(printed(value)).not.toContain(each);
    expect(printed(value)).not.toContain(base64(each));
  }
}

describe.concurrent("a Secret's value in other objects", () => {
  const bundle = (password: string) => [
    secret({ password }),
    configMap("app", {}, { url: `postgres://app:${password}@db/shop`, copy: base64(password) }),
  ];

  it("is masked in plans, changes and events, and the diff still shows a change", async () => {
    const namespace = await local.namespace();
    const { applier, events } = client(local.kubeconfig);
    const first = await applier.plan(bundle(OLD), { namespace });
    await applier.apply(bundle(OLD), { namespace });
    const plan = await applier.plan(bundle(NEW), { namespace });
    const result = await applier.apply(bundle(NEW), { namespace });

    expectHidden([first, plan, formatPlan(plan), result, events], OLD, NEW);
    expect(first.changes[1].after.data).toEqual({ url: "postgres://app:***@db/shop", copy: "***" });
    expect(result.changes[1].fields).toContainEqual({
      path: "data.url",
      before: "postgres://app:*** (before)@db/shop",
      after: "postgres://app:*** (after)@db/shop",
    });
    const live = await local.api.get(`/api/v1/namespaces/${namespace}/configmaps/app`);
    expect(live.data.url).toBe(`postgres://app:${NEW}@db/shop`);
  });

  it("is masked where the Secret holds it inside a URL or a registry's credentials", async () => {
    const [inUrl, inJson] = ["url-password", "registry-password"];
    const auths = { "example.com": { password: inJson } };
    const plan = await client(local.kubeconfig).applier.plan([
      secret({ url: `postgres://app:${inUrl}@db/shop`, registry: JSON.stringify({ auths }) }),
      configMap("app", {}, { inUrl, inJson }),
    ]);
    expect(plan.changes[1].after.data).toEqual({ inUrl: "***", inJson: "***" });
  });

  it("is masked as a chart spells it, in objects and hooks", async () => {
    const namespace = await local.namespace();
    const helm = new Helm(client(local.kubeconfig).cluster);
    const spellings = `
data:
  url: {{ printf "postgres://app:%s@db" (urlquery .Values.password) | quote }}
  json: {{ dict "password" .Values.password | toJson | quote }}
  basic: {{ printf "Basic %s" (printf "user:%s" .Values.password | b64enc) | quote }}
  nested: |
    key: |
      {{- .Values.key | nindent 6 }}`;
    const head = (name: string, more = "") =>
      `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: ${name}${more} }`;
    const chart = chartOf({
      "secret.yaml": secret({ password: "{{ .Values.password }}", key: "first-line\nsecond-line" }),
      "app.yaml": head("app") + spellings,
      "hook.yaml": head("hook", ", annotations: { helm.sh/hook: pre-install }") + spellings,
    });
    const values = { password: OLD, key: "first-line\nsecond-line" };
    const plan = await helm.plan({ name: "demo", namespace, chart, values });

    expect(plan.changes.find(({ ref }) => ref.name === "app").after.data).toEqual({
      url: "postgres://app:***@db",
      json: '{"password":"***"}',
      basic: expect.stringMatching(/^Basic dXNlcj.\*\*\*.?=*$/),
      nested: "key: |\n  ***\n",
    });
    expect(printed([plan, formatPlan(plan)])).not.toMatch(/old.pass|second-line/);
  });

  it("is masked after its Secret has left the set", async () => {
    const options = { namespace: await local.namespace(), set: "app" };
    const { applier, events } = client(local.kubeconfig);
    await applier.apply(bundle(OLD), options);
    const without = [configMap("app", {}, { url: "postgres://db/shop" })];
    const plan = await applier.plan(without, options);
    expectHidden([plan, await applier.apply(without, options), events], OLD);
  });

  it("leaves short values, references, keys and paths readable", async () => {
    const namespace = await local.namespace();
    const { applier } = client(local.kubeconfig);
    const login = secret({ port: "5432", host: "shop-database", password: "password" });
    const app = (value: string) =>
      configMap("shop-database", {}, { port: "5432", password: value, host: "shop-database" });
    await applier.apply([login, app("a")], { namespace });
    const [, change] = (await applier.plan([login, app("b")], { namespace })).changes;
    expect(change).toMatchObject({
      ref: { name: "shop-database" },
      fields: [{ path: "data.password", before: "a", after: "b" }],
      after: { metadata: { name: "shop-database" }, data: { port: "5432", host: "***" } },
    });

    const invalid = { ...app("b"), immutable: "yes" };
    const error = await failureOf(applier.apply([login, invalid], { namespace }));
    expect(error.message).toContain(`ConfigMap ${namespace}/shop-database`);
  });

  it.each([
    { apiVersion: "core/v1" },
    { kind: "secret" },
    { kind: "Secrte" },
    { stringData: undefined, stringdata: { password: OLD } },
    { stringData: undefined, data: { password: OLD } },
    { stringData: undefined, metadata: { name: "db", stringData: { password: OLD } } },
  ])("is masked although the Secret has %j", async (fault) => {
    const { applier } = client(local.kubeconfig);
    const [sound, other] = bundle(OLD);
    const manifests = JSON.stringify({
      apiVersion: "v1",
      kind: "List",
      items: [{ ...sound, ...fault }, other],
    });
    const options = { namespace: await local.namespace() };
    const outcomes = await Promise.all(
      [
        applier.plan(manifests, { ...options, compare: "local" }),
        applier.apply(manifests, { ...options, kindGraceMs: 0 }),
      ].map((call) => call.catch((error) => error)),
    );
    expectHidden(outcomes, OLD);
  });
});

describe("a Secret's value in what admission says", () => {
  const stops: (() => Promise<void>)[] = [];
  afterAll(() => Promise.all(stops.map((stop) => stop())));

  async function guarded(answer: (quote: string) => object) {
    const namespace = await local.namespace();
    const made = client(local.kubeconfig);
    const objects = [secret({ password: OLD, pin: "4711" }), configMap("app", {}, { copy: OLD })];
    await made.applier.apply(objects, { namespace });
    const webhook = await createWebhook(({ oldObject }) => {
      const data = oldObject?.data ?? {};
      const plain = Object.values(data).map((value) => Buffer.from(value, "base64").toString());
      return answer(
        `it had ${JSON.stringify(data)} ${oldObject?.kind === "Secret" ? plain.join(" ") : ""}`,
      );
    });
    await webhook.start();
    stops.push(() => webhook.stop());
    await local.api.create(
      webhook.configuration({ namespace, resources: ["secrets", "configmaps"] }),
    );
    const ref = { apiVersion: "v1", kind: "Secret", name: "db", namespace };
    await vi.waitUntil(
      async () => {
        await made.cluster.patch(ref, {}, { dryRun: true }).catch(() => undefined);
        return webhook.requests.length > 0;
      },
      { timeout: 30_000 },
    );
    made.events.length = 0;
    return { ...made, namespace, ref };
  }
  const next = [secret({ password: NEW, pin: "0815" }), configMap("app", {}, { copy: NEW })];

  it("is masked in a denial, by every route", async () => {
    const { applier, cluster, namespace, ref } = await guarded((deny) => ({ deny }));
    for (const call of [
      () => applier.plan(next, { namespace }),
      () => applier.apply(next, { namespace }),
      () => applier.delete(next, { namespace }),
      () => cluster.patch(ref, { stringData: { other: "1" } }),
      () => cluster.delete(ref),
    ]) {
      const error = await failureOf(call());
      expect([error.code, error.message]).toEqual([
        "ADMISSION_DENIED",
        expect.stringContaining("it had"),
      ]);
      expectHidden(error, OLD, "4711");
    }
  });

  it("is masked in a warning, which the result carries", async () => {
    const { applier, events, namespace } = await guarded((quote) => ({ warnings: [quote] }));
    const result = await applier.apply(next, { namespace });
    expect(result.warnings).toContainEqual(expect.stringMatching(/^ConfigMap .*app: it had/));
    expectHidden([result, events], OLD, "4711");
  });
});
