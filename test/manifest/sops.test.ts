import { join } from "node:path";
import { inspect } from "node:util";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { Applier, formatPlan, parseManifests, readManifests } from "kubewright";
import { renderChart } from "kubewright/helm";
import { chartOf, configMap, failureOf, outline, useHelm } from "../helm/release/support.js";
import { useSharedCluster } from "../support/cluster.js";
import { hasAge, sopsWithKey } from "../support/sops.js";
import { tempFile, tempFolder } from "../support/temp.js";

const local = useSharedCluster();
const ours = useHelm(local);
let sops: Awaited<ReturnType<typeof sopsWithKey>>;
beforeAll(async () => {
  if (hasAge) sops = await sopsWithKey();
});

const SECRET =
  "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {pw: hunter2-long}\n";
const ONLY_DATA = ["--encrypted-regex", "^(data|stringData)$"];
const whole = (value: unknown) => inspect(value, { depth: null, maxStringLength: null });
const encrypted = async (name: string, plain: string | object, ...flags: string[]) =>
  tempFile(
    name,
    await sops.encrypt(name, typeof plain === "string" ? plain : JSON.stringify(plain), ...flags),
  );

describe.runIf(hasAge).concurrent("SOPS files among manifests", () => {
  it("are the only ones that decrypt is called for", async () => {
    const forOperator = "apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\n";
    const text = await sops.encrypt("s.yaml", `${SECRET}---\n`);
    const folder = tempFolder({
      ".sops.yaml": "creation_rules: []\n",
      "a.yaml": `\ufeff${text.replaceAll("\n", "\r\n")}`,
      "b.json": JSON.stringify(configMap("holds-one", { "s.yaml": text })),
      "c.yaml": await sops.encrypt(
        "c.yaml",
        `${forOperator}metadata: {name: c}\ndata: x`,
        ...ONLY_DATA,
      ),
    });
    const decrypt = vi.fn(sops.decrypt);
    const objects = await readManifests(".", { cwd: folder, decrypt });
    expect(decrypt.mock.calls.map(([, file]) => file)).toEqual([join(folder, "a.yaml")]);
    expect(objects.map(({ kind }) => kind)).toEqual(["Secret", "ConfigMap", "SopsSecret"]);
    expect(objects[0]).toEqual(parseManifests(SECRET)[0]);
    await expect(readManifests(folder)).rejects.toThrow("with the option decrypt");
  });

  it("stay masked in a ConfigMap that was copied, and once they are rotated or removed", async () => {
    const applier = new Applier(ours.cluster);
    const set = { set: "app", namespace: await local.namespace() };
    const read = async (data: object) => {
      const file = await encrypted(
        "c.json",
        configMap("app", { ...data, open: "shown" }),
        "--encrypted-regex",
        "^(pin|url)$",
      );
      return structuredClone(await readManifests(file, { decrypt: sops.decrypt }));
    };
    const first = await read({ pin: "zq7", url: "pg://u:first-pass@db" });
    const reports = [await applier.plan(first, set), await applier.apply(first, set)];
    const second = await read({ pin: "xk9", url: "pg://u:second-pass@db" });
    const rotation = await applier.plan(second, set);
    reports.push(rotation, await applier.apply(second, set));
    expect((await applier.apply(second, set)).hasChanges).toBe(false);
    const live = await local.api.get(`/api/v1/namespaces/${set.namespace}/configmaps/app`);
    expect(live.data.pin).toBe("xk9");
    reports.push(await applier.plan(configMap("app", { pin: "none" }), set));
    reports.push(await applier.plan(configMap("other"), set), await applier.planDelete(set));

    expect(whole(reports)).not.toMatch(/zq7|xk9|first-pass|second-pass/);
    expect(formatPlan(rotation)).toMatch(/pin: .*\(before\)/);
    expect(whole(reports[0])).toContain("shown");
  });

  it("are not quoted in the server's refusal", async () => {
    const labelled = { ...configMap("app"), metadata: { name: "app", labels: { team: "z q!" } } };
    const file = await encrypted("c.json", labelled);
    const objects = await readManifests(file, { decrypt: sops.decrypt });
    const namespace = await local.namespace();
    const error = await failureOf(new Applier(ours.cluster).apply(objects, { namespace }));
    expect(error.message).toContain(`ConfigMap ${namespace}/app`);
    expect(whole(error)).not.toContain("z q!");
  });

  it("fail with no plain text, whatever decrypt does", async () => {
    const file = await encrypted("s.yaml", SECRET, ...ONLY_DATA);
    const thrown = Object.assign(new Error("near hunter2-long"), { code: 128, stdout: SECRET });
    const cases: [(text: string) => unknown, string, string][] = [
      [() => Promise.reject(thrown), "DECRYPTION_FAILED", "None of the file's keys"],
      [() => "", "DECRYPTION_FAILED", "returned nothing"],
      [() => ({ stdout: SECRET }), "DECRYPTION_FAILED", "as a string or as bytes"],
      [(text) => text, "DECRYPTION_FAILED", "still encrypted"],
      [() => SECRET.replace("pw: ", "pw: *"), "INVALID_MANIFEST", "invalid YAML"],
    ];
    for (const [decrypt, code, words] of cases) {
      const error = await failureOf(readManifests(file, { decrypt: decrypt as never }));
      expect(error).toMatchObject({ code, message: expect.stringContaining(words) });
      expect(error.message).toContain(file);
      expect(whole(error)).not.toContain("hunter2");
    }
    const never = { decrypt: () => new Promise<string>(() => undefined), timeoutMs: 50 };
    expect((await failureOf(readManifests(file, never))).code).toBe("TIMEOUT");
  });
});

describe.runIf(hasAge).concurrent("SOPS files among values", () => {
  const SETTINGS = `apiVersion: v1
kind: ConfigMap
metadata: { name: settings }
data:
  url: "pg://u:{{ .Values.pw }}@db"
  packed: {{ .Values.pw | default "" | b64enc | quote }}
  loud: {{ .Values.pw | default "" | upper | quote }}
  open: "{{ .Values.open }}"
`;

  it("are masked in every report of a release, then and later", async () => {
    const chart = chartOf({
      "settings.yaml": SETTINGS,
      "hook.yaml": configMap("hook", { pw: "{{ .Values.pw }}" }, { "helm.sh/hook": "pre-upgrade" }),
      "NOTES.txt": "Log in with {{ .Values.pw }}.",
    });
    const release = { name: "demo", namespace: await local.namespace(), chart };
    const holding = async (pw: string) => ({
      ...release,
      valuesFiles: [await encrypted("v.yaml", `pw: ${pw}\n`)],
      decrypt: sops.decrypt,
    });
    const { helm } = ours;
    const [first, second] = await Promise.all([holding("zq7"), holding("second-password")]);
    const installed = await helm.install(first);
    expect(installed.notes).toBe("Log in with [redacted].");
    expect((await helm.install(first)).hasChanges).toBe(false);
    const reports: unknown[] = [installed, await helm.plan(second), await helm.install(second)];

    const reusing = { ...release, reuseValues: true, values: { open: "shown" } };
    const reused = await helm.install(reusing);
    expect(reused.changes).toMatchObject([{ fields: [{ path: "data.open", after: "shown" }] }]);
    expect((await helm.install(reusing)).hasChanges).toBe(false);
    reports.push(reused, await helm.plan({ ...release, values: { pw: "plain" } }));
    const back = await helm.rollback({ ...release, revision: 1 });
    expect(outline(back)).toEqual(["update ConfigMap settings"]);
    reports.push(back, await helm.planUninstall(release));
    const live = await local.api.get(`/api/v1/namespaces/${release.namespace}/configmaps/settings`);
    expect(live.data.url).toBe("pg://u:zq7@db");
    for (const value of ["zq7", "second-password"].flatMap((text) => [
      text,
      btoa(text),
      text.toUpperCase(),
    ])) {
      expect(whole(reports)).not.toContain(value);
    }
  });

  it("are masked in the errors of templates, schemas and postRender", async () => {
    const valuesFiles = [await encrypted("v.yaml", "pw: zq7 x\n")];
    const options = { name: "demo", namespace: await local.namespace(), valuesFiles };
    const plain = await sops.decrypt(await sops.encrypt("v.yaml", "pw: zq7 x\n"), "v.yaml");
    const schema = { properties: { pw: { enum: ["other"], pattern: "^a$" } } };
    const cases = [
      { chart: chartOf({ "a.yaml": '{{ fail (printf "bad %q" .Values.pw) }}' }) },
      { chart: chartOf({ "a.yaml": "{{ semver .Values.pw }}" }) },
      { chart: chartOf({ "./values.schema.json": schema }) },
      {
        chart: chartOf({ "a.yaml": SETTINGS }),
        postRender: (objects: object[]) => Promise.reject(new Error(JSON.stringify(objects))),
      },
    ];
    for (const each of cases) {
      const call = { ...options, ...each, decrypt: () => plain };
      for (const error of [
        await failureOf(renderChart(call)),
        await failureOf(ours.helm.plan(call)),
      ]) {
        expect(error.code).toMatch(/RENDER_FAILED|INVALID_VALUES/);
        expect(whole(error)).not.toContain("zq7");
      }
    }
  });

  it("stay masked when a template parses them or spells them anew", async () => {
    const values = {
      pin: 87654321,
      pw: "zq7<and>more",
      packed: btoa('{"a":{"b":"zq7-packed"}}'),
      block: "inner: zq7-block\nnext: 1\n",
      config: "level: shown",
    };
    const template = `apiVersion: v1
kind: ConfigMap
metadata: { name: a }
data:
  pin: "{{ .Values.pin }}"
  html: "{{ html .Values.pw }}"
  cut: {{ printf "%.5s" .Values.pw }}
  field: {{ (.Values.packed | b64dec | fromJson).a.b }}
  config: {{ quote .Values.config }}
  open: {{ (printf "a: shown\\nb: %q" .Values.pw | fromYaml).a }}
  {{- .Values.block | nindent 2 }}
`;
    const { objects } = await renderChart({
      name: "demo",
      chart: chartOf({ "a.yaml": template }),
      valuesFiles: [await encrypted("v.json", values)],
      decrypt: sops.decrypt,
    });
    expect(objects[0]!.metadata.annotations).toEqual({
      "kubewright.dev/decrypted": JSON.stringify(
        ["config", "cut", "field", "html", "inner", "pin"].map((key) => `data.${key}`),
      ),
    });
  });

  it.for([
    ["a.env", "TOKEN=zq7-token\n"],
    ["a.ini", "[db]\ntoken = zq7-token\n"],
    ["a.key", "TOKEN=zq7-token\n"],
  ])("reach setFileValues in the form of %s", async ([name, plain]) => {
    const { objects, notes } = await renderChart({
      name: "demo",
      chart: chartOf({
        "a.yaml":
          "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {f: {{ quote .Values.f }}}}",
        "NOTES.txt": '{{ regexFind "zq7[-a-z]*" .Values.f }}',
      }),
      setFileValues: [`f=${await encrypted(name!, plain!)}`],
      decrypt: sops.decrypt,
    });
    expect(objects[0]!.stringData).toEqual({ f: plain });
    expect(notes).toBe("[redacted]");
  });
});
