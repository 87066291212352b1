import { connect } from "kubewright";
import { applyInWaves, Stack, WaveError } from "kubewright/stack";
import { describe, expect, it } from "vitest";
import { useSharedCluster } from "../support/cluster.js";
import { configMap, failureOf, REFUSED } from "./support.js";

const local = useSharedCluster();

/** Each member has a connection and a namespace of its own, which stands for a cluster. */
async function fleet(pattern: string) {
  const log: string[] = [];
  const members = [];
  const member = async (letter: string) => {
    const namespace = await local.namespace();
    const cluster = connect({ kubeconfig: local.kubeconfig });
    const manifests = [letter === "x" ? REFUSED : configMap("settings")];
    const stack = new Stack(cluster, {
      name: "fleet",
      namespace,
      parts: { app: { manifests, namespace } },
    });
    const apply = stack.apply.bind(stack);
    stack.apply = (options) => {
      log.push(`+${letter}`);
      return apply(options).finally(() => log.push(`-${letter}`));
    };
    members.push({ apiVersion: "v1", kind: "ConfigMap", name: "settings", namespace });
    return stack;
  };
  const waves: Stack[][] = [];
  for (const wave of pattern.split(" ")) {
    waves.push([]);
    for (const letter of wave) waves.at(-1).push(await member(letter));
  }
  const written = async () =>
    (await Promise.all(members.map((ref) => local.api.get(ref)))).map(Boolean);
  return { waves, log, written };
}

const statuses = ({ clusters }) => clusters.map(({ status }) => status).join(" ");

describe.concurrent("applyInWaves", () => {
  it("starts a wave when the last has ended, and no more stacks at once than allowed", async () => {
    const { waves, log, written } = await fleet("a bbb c");
    const result = await applyInWaves(waves, { concurrency: 2 });
    expect(log.join("")).toBe("+a-a+b+b-b+b-b-b+c-c");
    expect(result.clusters.map(({ wave }) => wave)).toEqual([0, 1, 1, 1, 2]);
    expect(result.clusters.map(({ stack }) => stack)).toEqual(waves.flat());
    expect(await written()).not.toContain(false);
    expect([result.hasChanges, (await applyInWaves(waves)).hasChanges]).toEqual([true, false]);
  });

  it.each([
    ["a xb c", {}, "applied failed applied skipped"],
    ["a xb c", { concurrency: 1 }, "applied failed skipped skipped"],
    ["a xb c", { maxFailures: 1 }, "applied failed applied applied"],
    ["a xx c", { maxFailures: Infinity, concurrency: Infinity }, "applied failed failed applied"],
    ["a x x c", { maxFailures: 1 }, "applied failed failed skipped"],
    ["x b", { maxFailures: 5 }, "failed skipped"],
    [" x b", { maxFailures: 5 }, "failed skipped"],
  ])("ends %j with %j as %s", async (pattern, options, expected) => {
    const { waves, written } = await fleet(pattern);
    const error = await failureOf(applyInWaves(waves, options));
    expect(error).toBeInstanceOf(WaveError);
    expect(error).toMatchObject({ code: "WAVE_FAILED", cause: { code: "STACK_FAILED" } });
    expect(error.message).toMatch(/- fleet on .*127\.0\.0\.1:\d+\), in wave \d: [^]*app failed/);
    expect(error.message).toContain(error.clusters.find(({ error }) => error).label);
    expect(statuses(error)).toBe(expected);
    expect(await written()).toEqual(expected.split(" ").map((status) => status === "applied"));
  });

  it("starts nothing after an abort", async () => {
    const { waves } = await fleet("a b");
    const error = await failureOf(applyInWaves(waves, { signal: AbortSignal.abort() }));
    expect([error.code, statuses(error)]).toEqual(["ABORTED", "skipped skipped"]);
  });

  it("holds each stack to its own saved plan", async () => {
    const { waves } = await fleet("a b");
    const [a, b] = await Promise.all(waves.flat().map((stack) => stack.plan()));
    const error = await failureOf(applyInWaves(waves, { plans: [[a], [a]] }));
    expect([statuses(error), error.cause.code]).toEqual(["applied failed", "PLAN_STALE"]);
    expect(statuses(await applyInWaves(waves, { plans: [[a], [b]] }))).toBe("applied applied");
  });

  it("refuses wrong arguments before it starts any", async () => {
    const { waves, log } = await fleet("a b");
    const [[a], [b]] = waves;
    for (const [given, options, message] of [
      [[a, b], {}, "a list of lists"],
      [[[a], [undefined]], {}, "a list of lists"],
      [[[a], [a]], {}, "one stack twice"],
      [[[]], {}, "no stack"],
      [waves, { plans: [] }, "a plan for each stack"],
      [waves, { concurency: 1 }, "Did you mean concurrency?"],
    ]) {
      await expect(applyInWaves(given, options)).rejects.toThrow(message);
    }
    expect(log).toEqual([]);
  });
});
