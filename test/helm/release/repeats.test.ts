import { X509Certificate } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { compare } from "bcryptjs";
import { describe, expect, it, vi } from "vitest";
import { formatPlan } from "kubewright";
import type { InstallOptions } from "kubewright/helm";
import { useCluster } from "../../support/cluster.js";
import { describeWithCorpus } from "../../support/corpus.js";
import {
  chartOf,
  configMap,
  deployment,
  failureOf,
  outline,
  runScript,
  useHelm,
} from "./support.js";

const local = useCluster({ controllers: false });
const ours = useHelm(local);

async function scene(chart: string) {
  const namespace = await local.namespace();
  const release = { name: "demo", namespace };
  const path = `/api/v1/namespaces/${namespace}`;
  const options = (more: Partial<InstallOptions> = {}) => ({
    ...release,
    chart,
    waitForRollout: false,
    ...more,
  });
  const install = (more?: Partial<InstallOptions>) => ours.helm.install(options(more));
  const plan = (more?: Partial<InstallOptions>) => ours.helm.plan(options(more));
  return {
    release,
    path,
    options,
    install,
    plan,
    kubectl: (...args: string[]) => local.kubectl([...args, "-n", namespace]),
    byHelm: (program: "helm" | "helm3", ...flags: string[]) =>
      local[program](["upgrade", "--install", "demo", chart, "-n", namespace, ...flags]),
    data: async (name = "settings") => (await local.api.get(`${path}/configmaps/${name}`))?.data,
    secret: async (name = "login") => {
      const { data } = await local.api.get(`${path}/secrets/${name}`);
      return Object.fromEntries(Object.entries<string>(data).map(([k, text]) => [k, atob(text)]));
    },
    rewriteRecord: async (fields: object) => {
      const name = "sh.helm.release.v1.demo.v1";
      const { data } = await local.api.get(`${path}/secrets/${name}`);
      const record = JSON.parse(String(gunzipSync(Buffer.from(atob(data.release), "base64"))));
      const packed = gzipSync(JSON.stringify({ ...record, ...fields })).toString("base64");
      const ref = { apiVersion: "v1", kind: "Secret", name, namespace };
      await ours.cluster.patch(ref, { stringData: { release: packed } });
    },
    /** Neither the plan nor the install sees anything to do. */
    expectRepeat: async (more?: Partial<InstallOptions>) => {
      expect(await plan(more)).toMatchObject({ operation: "none", hasChanges: false });
      const result = await install(more);
      expect(result.operation).toBe("none");
      expect(outline(result).filter((line) => !line.startsWith("unchanged"))).toEqual([]);
      return result;
    },
  };
}

function secretOf(fields: Record<string, string>, { name = "login", hook = "" } = {}) {
  const annotations = hook && `, annotations: { helm.sh/hook: "${hook}" }`;
  const lines = Object.entries(fields).map(([key, code]) => `  ${key}: {{ ${code} | b64enc }}`);
  const head = `apiVersion: v1\nkind: Secret\nmetadata: { name: ${name}${annotations} }\ndata:`;
  return [head, ...lines, ""].join("\n");
}

const password = { password: "randAlphaNum 16" };
/** The server refuses it until the value `mended` is set, and only after the Secrets are written. */
const faulty = `{{ if not .Values.mended }}${JSON.stringify({ ...deployment("bad"), spec: {} })}{{ end }}`;

describe.concurrent("generated values", () => {
  const generating = chartOf({
    "secret.yaml":
      `{{ $ca := genCA "ca" 9 }}{{ $leaf := genSignedCert "web" nil (list "web") 9 $ca }}\n` +
      secretOf({
        ...password,
        ca: "$ca.Cert",
        key: "$leaf.Key",
        ec: 'genPrivateKey "ecdsa"',
        ascii: "randAscii 40",
        bytes: "randBytes 20",
        id: "uuidv4",
        users: 'htpasswd "admin" "pass"',
        sealed: 'encryptAES "key" "text"',
        mixed: 'shuffle "abcdef-ghijkl"',
        url: 'printf "postgres://app:%s@db/app" (randAlpha 9)',
      }),
    "settings.yaml": `apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  annotations: { sum: x{{ include "demo/templates/secret.yaml" . | sha256sum }} }
data:
  at: {{ now | quote }}
  day: {{ now | date "2006-01-02T15:04:05.000Z07:00" | quote }}
  coin: {{ randInt 0 2 | quote }}
  {{ randAlpha 9 }}: key
  revision: "{{ .Release.Revision }} {{ .Release.IsInstall }}"`,
    "named.yaml": configMap("run-{{ randAlpha 8 | lower }}"),
    "NOTES.txt": "{{ randAlpha 12 }}",
  });

  it("stay on a repeat, return after a deletion, and are renewed by regenerate or an upgrade", async () => {
    const { install, expectRepeat, secret, kubectl } = await scene(generating);
    const { notes } = await install();
    const first = await secret();
    expect(await expectRepeat()).toMatchObject({ revision: 1, notes });
    await kubectl("delete", "secret", "login");
    expect(await install()).toMatchObject({ operation: "none" });
    expect(await secret()).toEqual(first);

    expect(await install({ regenerate: true })).toMatchObject({ operation: "upgrade" });
    const second = await secret();
    expect(Object.keys(first).filter((key) => first[key] === second[key])).toEqual([]);
    await install({ values: { other: 1 } });
    expect((await secret()).password).not.toBe(second.password);
  });

  it.each(["helm", "helm3"] as const)("stay in a release that %s made", async (program) => {
    const { byHelm, expectRepeat } = await scene(generating);
    await byHelm(program);
    await expectRepeat();
  });

  it("stay in a record with a stored digest of format 1", async () => {
    const fixture = new URL("fixtures/ledger-1-generation.json", import.meta.url);
    const { templates, record } = JSON.parse(readFileSync(fixture, "utf8"));
    const { install, rewriteRecord, secret } = await scene(chartOf(templates));
    await install();
    await rewriteRecord(record);
    expect(await install()).toMatchObject({ operation: "none" });
    expect(record.manifest).toContain(btoa((await secret()).password!));
  });

  it("are judged by a stored digest of the subcharts, in format 1", async () => {
    const fixture = new URL("fixtures/ledger-1-subcharts.json", import.meta.url);
    const { files, record } = JSON.parse(readFileSync(fixture, "utf8"));
    const { install, plan, rewriteRecord, expectRepeat } = await scene(chartOf(files));
    await install();
    await rewriteRecord(record);
    await expectRepeat();
    const chart = chartOf({ ...files, "charts/db/files/schema.sql": "select 2;" });
    expect(await plan({ chart })).toMatchObject({ operation: "upgrade" });
  });

  it("differ between releases of the same name, chart and values", async () => {
    const { install, secret, release } = await scene(chartOf({ "a.yaml": secretOf(password) }));
    await install();
    const first = await secret();
    await ours.helm.uninstall(release);
    await install();
    expect(await secret()).not.toEqual(first);
  });

  it("stay in a revision that is made for other reasons, which has its own number", async () => {
    const chart = chartOf({
      "a.yaml": `${secretOf(password)}  revision: {{ toString .Release.Revision | b64enc }}`,
      "b.yaml": faulty,
    });
    const { install, secret, expectRepeat, release } = await scene(chart);
    const mended = { values: { mended: true } };
    await install(mended);
    const first = await secret();
    await install({ ...mended, labels: { team: "blue" } });
    expect(await secret()).toEqual({ ...first, revision: "2" });
    await failureOf(install());
    await install(mended);
    expect(await secret()).toEqual({ ...first, revision: "4" });
    await expectRepeat(mended);
    await ours.helm.rollback({ ...release, revision: 1 });
    await expectRepeat(mended);
  });

  it("stay after a first install that was killed", async () => {
    const chart = chartOf({
      "a.yaml": secretOf(password),
      "b.yaml": secretOf(password, { name: "early", hook: "pre-install" }),
      "c.yaml": deployment("slow"),
      "NOTES.txt": "{{ randAlpha 12 }}",
    });
    const { install, secret, options, path, release } = await scene(chart);
    const script = "test/helm/release/install-script.ts";
    const waiting = JSON.stringify(options({ waitForRollout: true }));
    const running = runScript([script, waiting], local.kubeconfigPath);
    const slow = `${path.replace("api/", "apis/apps/")}/deployments/slow`;
    await Promise.race([running, vi.waitUntil(() => local.api.get(slow), { timeout: 100_000 })]);
    running.child.kill("SIGKILL");
    await expect(running).rejects.toMatchObject({ signal: "SIGKILL" });
    const read = async () => [await secret(), await secret("early")];
    const [first, { notes }] = [await read(), (await ours.helm.get(release))!];

    expect(await install()).toMatchObject({ operation: "install", revision: 2, notes });
    expect(await read()).toEqual(first);
  }, 150_000);

  it("stay in an install's hook, and in their copies, when a failed install is mended", async () => {
    const chart = chartOf({
      "a.yaml":
        "{{ $p := randAlphaNum 16 }}\n" +
        secretOf({ password: "$p", user: ".Values.user" }, { hook: "pre-install" }) +
        `---\n${secretOf({ url: 'printf "%s:%s@db" .Values.user $p' }, { name: "client" })}`,
      "b.yaml": faulty,
    });
    const { install, secret, expectRepeat } = await scene(chart);
    await failureOf(install({ values: { user: "old" } }));
    const first = await secret();
    const mended = { values: { user: "new", mended: true } };
    await install(mended);
    expect(await secret()).toEqual({ ...first, user: "new" });
    expect(await secret("client")).toEqual({ url: `new:${first.password}@db` });
    await expectRepeat(mended);
  });

  it.each(["typo", "web"])("agree with a mended install whose host was %s", async (first) => {
    const hook = { hook: "pre-install" };
    const chart = chartOf({
      "a.yaml": [
        "{{ if .Values.mended }}{{ $earlier := randAlphaNum 16 }}{{ end }}",
        '{{ $p := randAlphaNum 16 }}{{ $ca := genCA "ca" 9 }}',
        '{{ $leaf := genSignedCert "web" nil (list .Values.host) 9 $ca }}',
        secretOf({ password: "$p", leaf: "$leaf.Cert", hash: "bcrypt .Values.word" }, hook),
        "---",
        secretOf({ ca: "$ca.Cert", upper: "upper $p" }, { name: "client" }),
      ].join("\n"),
      "b.yaml": faulty,
    });
    const { install, secret, expectRepeat } = await scene(chart);
    await failureOf(install({ values: { host: first, word: "wrong" } }));
    const before = await secret();
    const mended = { values: { host: "web", word: "right", mended: true } };
    await install(mended);

    const [{ password, leaf, hash }, { ca, upper }] = [await secret(), await secret("client")];
    expect([password, upper]).toEqual([before.password, before.password!.toUpperCase()]);
    expect(await compare("right", hash!)).toBe(true);
    const certificate = new X509Certificate(leaf!);
    expect(certificate.subjectAltName).toBe("DNS:web");
    expect(certificate.verify(new X509Certificate(ca!).publicKey)).toBe(true);
    expect(leaf === before.leaf).toBe(first === "web");
    await expectRepeat(mended);
  });

  it("replace a fixed password when only a subchart's template has changed", async () => {
    const withPassword = (code: string) =>
      chartOf({
        "charts/db/Chart.yaml": "apiVersion: v2\nname: db\nversion: 1.0.0",
        "charts/db/templates/a.yaml": secretOf({ password: code }),
      });
    const { install, secret, expectRepeat } = await scene(withPassword('"changeme"'));
    await install();
    await expectRepeat();
    const chart = withPassword("randAlpha 16");
    expect(await install({ chart })).toMatchObject({ operation: "upgrade" });
    expect((await secret()).password).toHaveLength(16);
    await expectRepeat({ chart });
  });

  const host = '(lookup "v1" "ConfigMap" .Release.Namespace "source").data.host';
  it.each([
    ["beside them", "ours", host],
    ["in one text with them", "helm", `printf "%s:%s@db" ${host} (randAlpha 9)`],
    ["in one word with them", "helm", `printf "hooks/%s/%s" ${host} (randAlpha 9)`],
    ["hashed with them", "ours", `print ${host} (randAlpha 9) | sha256sum`],
    ["in a certificate", "ours", `(genSelfSignedCert "web" nil (list ${host}) 9).Cert`],
    ["in a certificate", "helm", `(genSelfSignedCert "web" nil (list ${host}) 9).Cert`],
    ["in a password's hash", "helm", `htpasswd "admin" ${host}`],
  ])("give way to a changed lookup %s (%s)", async (_, maker, code) => {
    const chart = chartOf({ "a.yaml": secretOf({ ...password, derived: code }) });
    const { install, byHelm, plan, secret, kubectl, expectRepeat } = await scene(chart);
    await kubectl("create", "configmap", "source", "--from-literal=host=one");
    await (maker === "helm" ? byHelm("helm") : install());
    const first = await secret();
    await kubectl("label", "configmap", "source", "unread=yes");
    await expectRepeat();

    await kubectl("patch", "configmap", "source", "-p", '{"data":{"host":"two"}}');
    expect(await plan()).toMatchObject({ operation: "upgrade" });
    expect(await install()).toMatchObject({ operation: "upgrade" });
    const { derived = "" } = await secret();
    expect(derived).not.toBe(first.derived);
    if (code.includes("Cert")) expect(new X509Certificate(derived).subjectAltName).toBe("DNS:two");
  });

  it("come with a warning once a kept certificate nears its end", async () => {
    const { install, expectRepeat } = await scene(
      chartOf({ "a.yaml": secretOf({ old: '(genCA "old" 0).Cert', new: '(genCA "new" 9).Cert' }) }),
    );
    await install();
    const { warnings } = await expectRepeat();
    expect(warnings).toEqual([expect.stringMatching(/CN=old.*regenerate: true/)]);
  });

  it("give way to a changed capability", async () => {
    const has = '.Capabilities.APIVersions.Has "example.com/v1" | toString';
    const { install, secret, expectRepeat } = await scene(
      chartOf({ "a.yaml": secretOf({ ...password, has }) }),
    );
    await install();
    await expectRepeat({ apiVersions: ["unread.example.com/v1"] });
    await install({ apiVersions: ["example.com/v1"] });
    expect(await secret()).toMatchObject({ has: "true" });
  });

  const own = '(lookup "v1" "Secret" .Release.Namespace "login")';
  it.each(["ours", "helm"])("stay beside one that the chart keeps itself (%s)", async (maker) => {
    const chart = chartOf({
      "a.yaml": secretOf({
        password: `${own} | dig "data" "password" (randAlpha 16 | b64enc) | b64dec`,
      }),
      "b.yaml": secretOf(password, { name: "other" }),
      "c.yaml": `{{ $sum := include "demo/templates/a.yaml" . | sha256sum }}
${JSON.stringify(configMap("settings", { sum: "{{ $sum }}" }))}`,
    });
    const { install, byHelm, secret, data, kubectl, expectRepeat } = await scene(chart);
    await (maker === "helm" ? byHelm("helm") : install());
    await expectRepeat();

    const before = await data();
    await kubectl("patch", "secret", "login", "-p", '{"stringData":{"password":"rotated"}}');
    expect(await install()).toMatchObject({ operation: "upgrade" });
    expect(await secret()).toEqual({ password: "rotated" });
    expect(await data()).not.toEqual(before);
  });

  it("stay when the chart renders more, or fewer hooks, from its own objects", async () => {
    const early = configMap("early", {}, { "helm.sh/hook": "pre-install,pre-upgrade" });
    const chart = chartOf({
      "a.yaml": secretOf(password),
      "b.yaml": `{{ $isFound := not (empty ${own}) }}
${JSON.stringify(configMap("settings", { found: "{{ and .Values.tell $isFound }}" }))}`,
      "c.yaml": `{{ if not ${own} }}${JSON.stringify(early)}{{ end }}`,
    });
    const [silent, telling] = await Promise.all([scene(chart), scene(chart)]);
    await silent.install({ values: { tell: false } });
    await silent.expectRepeat({ values: { tell: false } });

    const tell = { values: { tell: true } };
    await telling.install(tell);
    const first = await telling.secret();
    expect(await telling.install(tell)).toMatchObject({ operation: "upgrade" });
    expect([await telling.secret(), await telling.data()]).toEqual([first, { found: "true" }]);
    await telling.expectRepeat(tell);
  });

  it("stay in a Secret that the chart renders only while there is none", async () => {
    const chart = chartOf({ "a.yaml": `{{ if not ${own} }}\n${secretOf(password)}{{ end }}` });
    const { install, expectRepeat } = await scene(chart);
    await install();
    expect(outline(await expectRepeat())).toEqual(["unchanged Secret login"]);
  });

  it.each(["helm.sh/resource-policy: keep", "helm.sh/hook: pre-install"])(
    "give way when such a Secret is rotated by hand (%s)",
    async (annotation) => {
      const chart = chartOf({
        "a.yaml": `{{ $p := ${own} | dig "data" "password" (randAlpha 16 | b64enc) | b64dec }}
{{ if not ${own} }}
${secretOf({ password: "$p" }).replace("name: login", `$&, annotations: { ${annotation} }`)}
{{ end }}
---
${secretOf({ copy: "$p" }, { name: "client" })}`,
      });
      const { install, expectRepeat, secret, kubectl } = await scene(chart);
      await install();
      await expectRepeat();
      await kubectl("patch", "secret", "login", "-p", '{"stringData":{"password":"rotated"}}');
      await install();
      expect(await secret()).toEqual({ password: "rotated" });
      expect(await secret("client")).toEqual({ copy: "rotated" });
    },
  );

  it("stay as the hook made them when helm has failed twice", async () => {
    const chart = chartOf({
      "a.yaml": secretOf(password, { hook: "pre-install" }),
      "b.yaml": deployment("slow"),
    });
    const { install, byHelm, secret } = await scene(chart);
    const failing = () => byHelm("helm3", "--wait", "--timeout=1s");
    await expect(failing()).rejects.toThrow();
    await expect(failing()).rejects.toThrow("UPGRADE FAILED");
    const first = await secret();
    expect(await install()).toMatchObject({ operation: "install", revision: 3 });
    expect(await secret()).toEqual(first);
  });
});

describe.concurrent("an install with no values", () => {
  const files = {
    "./values.yaml": "colour: red",
    "a.yaml": configMap("settings", { colour: "{{ .Values.colour }}" }),
  };
  const chart = chartOf(files);
  const blue = { colour: "blue" };

  it.each(["helm", "helm3"] as const)("keeps those that %s stored, every time", async (program) => {
    const { byHelm, install, expectRepeat, data, release } = await scene(chart);
    await byHelm(program, "--set", "colour=blue");
    await expectRepeat({ setValues: [] });
    const newer = { chart: chartOf(files, "2.0.0") };
    await install(newer);
    await expectRepeat(newer);
    await ours.helm.rollback({ ...release, revision: 1 });
    await install({ reuseValues: true, values: { more: 1 } });
    await install(newer);
    expect(await data()).toEqual(blue);

    await install({ values: {} });
    await expectRepeat();
    expect(await data()).toEqual({ colour: "red" });
  });

  it("drops those that were stated through us, until helm upgrades", async () => {
    const { byHelm, install, data, release } = await scene(chart);
    await byHelm("helm", "--set", "colour=green,more=1");
    await install({ values: blue });
    expect((await ours.helm.get(release))?.values).toEqual(blue);
    await install();
    expect(await data()).toEqual({ colour: "red" });
    await install({ values: blue });
    await byHelm("helm");
    await install();
    expect(await data()).toEqual(blue);
  });

  it("reads a record of version 0.1, which has no marks, as ours", async () => {
    const generating = chartOf({ ...files, "b.yaml": secretOf(password) });
    const { install, expectRepeat, data, rewriteRecord } = await scene(generating);
    await install({ values: blue });
    await rewriteRecord({ kubewright: undefined });

    await expectRepeat({ values: blue });
    await install();
    expect(await data()).toEqual({ colour: "red" });
  });
});

describe.concurrent("an object that a chart renders twice", () => {
  const first = configMap("settings", { both: "first", only: "first" });
  const last = configMap("settings", { both: "{{ .Values.word }}" });
  const placed = { ...last, metadata: { name: "settings", namespace: "{{ .Release.Namespace }}" } };
  const chart = chartOf({ "a.yaml": first, "b.yaml": first, "c.yaml": placed });

  it("ends as under helm 4, and can be repeated, rolled back and uninstalled", async () => {
    const [theirs, mine] = await Promise.all([scene(chart), scene(chart)]);
    // Helm's install writes the forms at once, and its upgrade in order.
    await theirs.byHelm("helm", "--set", "word=one");
    await theirs.byHelm("helm", "--set", "word=two");
    await mine.install({ values: { word: "one" } });
    const { warnings } = await mine.install({ values: { word: "two" } });
    expect(await mine.data()).toEqual(await theirs.data());
    expect(warnings).toEqual([expect.stringContaining("in two forms")]);
    await theirs.expectRepeat();

    await ours.helm.rollback(mine.release);
    expect(await mine.data()).toEqual({ both: "one" });
    expect(outline(await ours.helm.uninstall(mine.release))).toEqual(["delete ConfigMap settings"]);
  });
});

describe.concurrent("a release's plan", () => {
  it("shows each hook that will run, with its diff and no secret", async () => {
    const annotations = { "helm.sh/hook": "pre-upgrade" };
    const args = ["{{ .Values.step }}", "--password={{ .Values.password }}"];
    const spec = { restartPolicy: "Never", containers: [{ name: "main", image: "task:1", args }] };
    const chart = chartOf({
      "job.yaml": {
        apiVersion: "batch/v1",
        kind: "Job",
        metadata: { name: "migrate-{{ .Release.Revision }}", annotations },
        spec: { template: { spec } },
      },
      "login.yaml": secretOf({ password: ".Values.password" }, { hook: "pre-upgrade" }),
      "same.yaml": configMap("same", {}, { "helm.sh/hook": "post-upgrade" }),
      "test.yaml": configMap("test", {}, { "helm.sh/hook": "test" }),
    });
    const { install, plan, release } = await scene(chart);
    await install({ values: { step: "add-column", password: "the-old-password" } });
    const values = { step: "drop-table", password: "the-new-password" };
    const planned = await plan({ values });
    const text = formatPlan(planned);
    expect(text.split("\n").filter((line) => /^\S/.test(line))).toEqual([
      "Plan: 3 hooks to run.",
      `> run Secret ${release.namespace}/login (pre-upgrade hook, changed)`,
      `> run Job ${release.namespace}/migrate-2 (pre-upgrade hook, changed)`,
      `> run ConfigMap ${release.namespace}/same (post-upgrade hook, unchanged)`,
    ]);
    expect(text).toMatch(/- +- add-column\n[^]*\+ +- drop-table/);
    const secrets = ["the-old-password", "the-new-password"].flatMap((one) => [one, btoa(one)]);
    expect(secrets.filter((one) => JSON.stringify(planned).includes(one))).toEqual([]);
    expect(formatPlan(await plan({ values, skipHooks: true }))).not.toContain("run");
  });

  it("masks a Secret that the chart has only looked up", async () => {
    const found = '(lookup "v1" "Secret" .Release.Namespace "theirs").data.password | b64dec';
    const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: { name: settings }";
    const { plan, kubectl } = await scene(
      chartOf({ "a.yaml": `${head}\ndata: { url: "db://app:{{ ${found} }}@db" }` }),
    );
    await kubectl("create", "secret", "generic", "theirs", "--from-literal=password=long-password");
    expect(formatPlan(await plan())).toContain("db://app:***@db");
  });
});

describeWithCorpus("real charts", ({ corpus }) => {
  it.concurrent.each([
    ["charts/postgresql-17.1.0.tgz", {}],
    ["charts/aws-load-balancer-controller-3.5.0.tgz", { clusterName: "local" }],
  ])("%s is left alone by a repeat", async (file, values) => {
    const { install, expectRepeat, release } = await scene(join(corpus, file));
    // Its webhooks would otherwise block the other tests.
    const quiet = { ...values, enableServiceMutatorWebhook: false };
    await install({ values: quiet });
    await expectRepeat({ values: quiet });
    await ours.helm.uninstall(release);
  });
});
