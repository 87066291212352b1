import { describe, expect, it, onTestFinished } from "vitest";
import { connect } from "kubewright";
import { statusReply } from "../../tools/local-cluster/faults.js";
import { useSharedCluster } from "../support/cluster.js";
import { changed, chartOf, configMap, crd, failureOf, useStacks, widget } from "./support.js";

const local = useSharedCluster();
const setUp = useStacks(local);
const saved = async (plan: Promise<object>) => JSON.parse(JSON.stringify(await plan));

const secret = (name: string, password: string) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData: { password },
});

function connected(options: object) {
  const cluster = connect(options);
  onTestFinished(() => cluster.close());
  return cluster;
}

describe("a stack's saved plan", () => {
  it("is checked in every part before the first write", async () => {
    const { stack, set, release, namespace } = await setUp();
    const proxy = await local.proxy();
    const cluster = connected({ kubeconfig: proxy.kubeconfig });
    const parts = (k: string, password = "the-password") => ({
      first: set(configMap("a", { k })),
      last: { ...release(configMap("b", { k }), secret("s", password)), needs: ["first"] },
    });
    await stack(parts("1")).apply();
    const plan = await saved(stack(parts("2")).plan());
    const says = async (given, options = {}) => {
      const error = await failureOf(stack(given, cluster).apply({ ...options, plan }));
      expect(error.code, error.message).toBe("PLAN_STALE");
      return error.message;
    };
    expect(await says(parts("2", "another-one"))).toMatch(
      /part last[^]*Secret \S+\/s would be updated/,
    );
    expect(await says(parts("2"), { only: ["first"] })).toMatch(/option only/);
    expect(await says({ first: parts("2").first })).toMatch(/would delete the release last/);
    await local.api.patch(
      { apiVersion: "v1", kind: "ConfigMap", name: "b", namespace },
      { data: { k: "x" } },
    );
    expect(await says(parts("2"))).toMatch(/\/b would not change as planned/);
    expect(proxy.requests.filter(({ isWrite }) => isWrite)).toEqual([]);
  });

  it("finishes after a failure, with a move and a removal, and then changes nothing", async () => {
    const { stack, set, release, live } = await setUp();
    const proxy = await local.proxy();
    const cluster = connected({ kubeconfig: proxy.kubeconfig });
    const [a, b, c, moved] = ["a", "b", "c", "moved"].map((name) => configMap(name));
    await stack({
      one: release(a, moved, configMap("old")),
      gone: release(configMap("d")),
    }).apply();
    const next = stack({ one: release(a, b), two: { ...set(c, moved), needs: ["one"] } }, cluster);
    const plan = await saved(next.plan());
    for (const name of ["c", "d"]) {
      proxy.setRule(({ isWrite, path }) =>
        isWrite && path.endsWith(`/${name}`) ? statusReply(403, "Forbidden", "no") : undefined,
      );
      expect((await failureOf(next.apply({ plan }))).message).toContain(`/${name}`);
    }
    proxy.setRule();
    await next.apply({ plan });
    expect([await live("old"), await live("d")]).toEqual([undefined, undefined]);
    expect((await next.apply({ plan })).hasChanges).toBe(false);
  });

  it.each(["with", "before"])(
    "lets a part use what another generates, planned %s the cluster",
    async (when) => {
      const { stack, release, namespace, live } = await setUp();
      const group = `${namespace}.saved.example.com`;
      const found = "(lookup `v1` `Secret` .Release.Namespace `made`).data | default dict";
      const chart = chartOf({
        "copy.yaml": secret("copy", `{{ get (${found}) \`password\` | b64dec }}`),
        "hook.yaml": configMap(
          "hook",
          { size: `{{ toJson (${found}) | sha1sum }}` },
          { "helm.sh/hook": "pre-install" },
        ),
        "widget.yaml": widget(group, "w"),
      });
      const parts = {
        first: release(secret("made", "{{ randAlphaNum 16 }}"), crd(group)),
        second: { helm: { chart, namespace } },
      };
      const planner = when === "with" ? undefined : connected({ kubeconfigPath: "/no/such/file" });
      const plan = await saved(stack(parts, planner).plan({ allowUnreachable: true }));
      expect(changed(await stack(parts).apply({ plan }))).toEqual(changed(plan));
      expect((await live("copy", "Secret"))?.data).toEqual((await live("made", "Secret"))?.data);
      expect((await stack(parts).apply({ plan })).hasChanges).toBe(false);
    },
  );

  it("binds a teardown", async () => {
    const { stack, set } = await setUp();
    await stack({ one: set(configMap("a")) }).apply();
    const early = await saved(stack({}).planDestroy());
    await stack({ one: set(configMap("a"), configMap("b")) }).apply();
    const error = await failureOf(stack({}).destroy({ plan: early }));
    expect(error).toMatchObject({ code: "PLAN_STALE", changes: [] });
    const plan = await saved(stack({}).planDestroy());
    expect(changed(await stack({}).destroy({ plan })).sort()).toEqual(changed(plan).sort());
    expect((await stack({}).destroy({ plan })).hasChanges).toBe(false);
  });
});
