// What a stack does to the process that hosts it. The times are in bench/scenarios/guest.ts.
import { expect, it, onTestFinished } from "vitest";
import { connect } from "kubewright";
import { useSharedCluster } from "../support/cluster.js";
import { chartOf, configMap, failureOf, useStacks } from "./support.js";

const local = useSharedCluster();
const setUp = useStacks(local);

it("hears an abort in the middle of a rendering, and rejects before any write", async () => {
  const { namespace, stack, set } = await setUp();
  const lookUp = (name: string) => `{{ $_ := lookup "v1" "Secret" "${namespace}" "${name}" }}`;
  const longLoop = "{{ range until 2000 }}{{ range until 2000 }}{{ end }}{{ end }}";
  const chart = chartOf({ "a.yaml": lookUp("before") + longLoop + lookUp("after") });
  const controller = new AbortController();
  const proxy = await local.proxy();
  proxy.setRule(({ path }) => void (path.endsWith("/before") && controller.abort()));
  const cluster = connect({ kubeconfig: proxy.kubeconfig });
  onTestFinished(() => cluster.close());

  const parts = { quick: set(configMap("a")), slow: { helm: { chart, namespace } } };
  const error = await failureOf(stack(parts, cluster).apply({ signal: controller.signal }));

  expect(error).toMatchObject({ code: "ABORTED", changes: [] });
  expect(proxy.requests.filter(({ isWrite }) => isWrite)).toEqual([]);
  expect(proxy.requests.filter(({ path }) => path.endsWith("/after"))).toEqual([]);
});

it("holds a part's rendering to the part's own timeout", async () => {
  const { namespace, stack } = await setUp();
  const chart = chartOf({ "a.yaml": "{{ range 200000000 }}{{ end }}" });
  const error = await failureOf(
    stack({ slow: { helm: { chart, namespace, timeoutMs: 200 } } }).plan(),
  );
  expect(error).toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("slow") });
});

it("masks in one part's plan a secret that only another part holds", async () => {
  const { stack, set, release } = await setUp();
  const password = "correct-horse-battery";
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "db" } };
  const parts = {
    app: release(configMap("app", { url: `db://${password}` })),
    db: set({ ...secret, stringData: { password } }),
  };
  const text = JSON.stringify(await stack(parts).plan());
  expect(text).toContain("db://***");
  expect(text).not.toContain(password);
});
