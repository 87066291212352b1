import { describe, expect, it, onTestFinished, vi } from "vitest";
import { KubewrightError } from "kubewright";
import { Helm } from "kubewright/helm";
import { chartOf } from "../../helm/release/support.js";
import { useSharedCluster } from "../../support/cluster.js";
import {
  actionsOf,
  applierFor,
  crdVersion,
  failureOf,
  inNamespace,
  widget,
  widgetCrd,
} from "./objects.js";

const local = useSharedCluster();
const size = { type: "integer" };

/** A CRD that is about to gain a field. The clock stands still, so that no stall uses up patience. */
async function setUp() {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const namespace = await local.namespace();
  const group = `${namespace}.example.com`;
  const proxy = await local.proxy();
  const { applier, cluster } = applierFor(proxy);
  const definition = (fields) => widgetCrd(group, { versions: [crdVersion("v1", fields)] });
  const original = definition({ size });
  const grown = definition({ size, depth: size });
  await applier.apply(original);
  const isWidgetWrite = ({ method, path }) => method === "PATCH" && path.endsWith("/widget");
  let attempts = 0;
  return {
    applier,
    cluster,
    namespace,
    original,
    grown,
    widgetWith: (spec) => inNamespace(namespace, widget(group, spec)),
    attempts: () => attempts,
    /** Calls `hook` with the count as each write of the widget arrives. */
    onAttempt(hook) {
      proxy.setRule((request) => void (isWidgetWrite(request) && hook(++attempts)));
    },
    /** The update is confirmed at once, but reaches the server after a second of refusals. */
    async lag() {
      const confirmed = { ...(await local.api.get(grown)), spec: grown.spec };
      proxy.setRule((request) => {
        if (request.isWrite && request.path.endsWith(grown.metadata.name)) {
          return { status: 200, body: confirmed };
        }
        if (isWidgetWrite(request) && ++attempts === 2) {
          vi.advanceTimersByTime(1000);
          void local.api.apply(grown);
        }
        return undefined;
      });
    },
  };
}

describe("a field that a CRD has just gained, while the server lags", () => {
  const ways = {
    "the same apply": ({ applier, grown }, object) => applier.apply([object, grown]),
    "the next apply": async ({ applier, grown }, object) => {
      await applier.apply(grown);
      await applier.apply(object);
    },
    "the same Helm release": ({ cluster, namespace, grown }, object) => {
      const chart = chartOf({ "crds/crd.yaml": grown, "widget.yaml": object });
      return new Helm(cluster).install({ name: "demo", namespace, chart, upgradeCrds: true });
    },
  };

  it.each(Object.keys(ways))("can be used in %s", async (way) => {
    const context = await setUp();
    const object = context.widgetWith({ depth: 2 });
    await context.lag();
    await ways[way](context, object);
    expect((await local.api.get(object)).spec).toEqual({ depth: 2 });
  });

  it("can be used in the next plan", async () => {
    const { applier, grown, widgetWith, lag } = await setUp();
    await lag();
    await applier.apply(grown);
    const plan = await applier.plan(widgetWith({ depth: 2 }));
    expect(actionsOf(plan)).toEqual(["create"]);
    expect(plan.unchecked).toEqual([]);
  });
});

describe.each(["apply", "plan"])("%s of a field that the new schema lacks too", (call) => {
  const refusal = { code: "INVALID_OBJECT", message: expect.stringContaining("sise") };

  it("is refused once the server has had 5 s", async () => {
    const { applier, grown, widgetWith, onAttempt, attempts } = await setUp();
    await applier.apply(grown);
    onAttempt((count) => count === 2 && vi.advanceTimersByTime(5000));
    expect(await failureOf(applier[call](widgetWith({ sise: 1 })))).toMatchObject(refusal);
    // The second was sent in time to meet the old schema, however late its answer came.
    expect(attempts()).toBe(3);
  });

  it("is refused at once if the CRD was only created and applied again", async () => {
    const { applier, original, widgetWith, onAttempt, attempts } = await setUp();
    await applier.apply(original);
    onAttempt(() => vi.advanceTimersByTime(5000));
    expect(await failureOf(applier[call](widgetWith({ sise: 1 })))).toMatchObject(refusal);
    expect(attempts()).toBe(1);
  });

  it("is refused at once if the update is that old", async () => {
    const { applier, grown, widgetWith, onAttempt, attempts } = await setUp();
    await applier.apply(grown);
    onAttempt(() => undefined);
    vi.advanceTimersByTime(5000);
    expect(await failureOf(applier[call](widgetWith({ sise: 1 })))).toMatchObject(refusal);
    expect(attempts()).toBe(1);
  });

  it("is refused though the deadline comes first", async () => {
    const { applier, grown, widgetWith, onAttempt } = await setUp();
    await applier.apply(grown);
    const deadline = new AbortController();
    onAttempt((count) => count === 2 && deadline.abort(new KubewrightError("TIMEOUT", "Late.")));
    const failure = failureOf(applier[call](widgetWith({ sise: 1 }), { signal: deadline.signal }));
    expect(await failure).toMatchObject(refusal);
    expect(deadline.signal.aborted).toBe(true);
  });

  it("can be aborted meanwhile", async () => {
    const { applier, grown, widgetWith, onAttempt } = await setUp();
    await applier.apply(grown);
    const user = new AbortController();
    onAttempt((count) => count === 2 && user.abort());
    const error = await failureOf(applier[call](widgetWith({ sise: 1 }), { signal: user.signal }));
    expect(error.code).toBe("ABORTED");
  });
});
