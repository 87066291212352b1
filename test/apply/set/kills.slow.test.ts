import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { expect, it } from "vitest";
import { useCluster } from "../../support/cluster.js";
import { tempFolder } from "../../support/temp.js";
import { annotationsOf, client, configMap, configMaps, recorded } from "./support.js";

const local = useCluster({ controllers: false });

it(
  "converges after a process is killed at any request of an apply with prune",
  { timeout: 600_000 },
  async () => {
    const outfile = join(tempFolder(), "child.cjs");
    const entry = fileURLToPath(new URL("child.ts", import.meta.url));
    const external = ["@kubernetes/client-node"];
    await build({ entryPoints: [entry], outfile, bundle: true, platform: "node", external });

    const { applier } = client(local.kubeconfig);
    const proxy = await local.proxy();
    const first = configMaps("borrowed", "dropped", "edited");
    const second = [configMap("added"), configMap("edited", {}, { a: "2" })];
    const rolledBack = first.slice(1);

    /** Gives the check to make afterwards, or nothing if the run made fewer requests than that. */
    async function killAt(index: number, moment: "before" | "after") {
      const namespace = await local.namespace();
      const options = { set: "app", namespace };
      const path = `/api/v1/namespaces/${namespace}/configmaps`;
      for (const name of ["borrowed", "foreign"])
        await local.api.create(configMap(name, { namespace }));
      await applier.apply(first, options);
      const original = await local.api.list(path);

      const { kubeconfigPath } = proxy;
      const argument = JSON.stringify({ kubeconfigPath, input: second, options });
      const child = spawn(process.execPath, [outfile, argument], { stdio: "inherit" });
      const kill = () => (child.kill("SIGKILL"), "silence" as const);
      let count = 0;
      proxy.setRule(() => {
        if (count++ !== index) return undefined;
        return moment === "before" ? kill() : { after: kill };
      });
      const [code, signal] = await once(child, "exit");
      if (!signal) return void expect(code).toBe(0);

      // "After n" leaves the state of "before n + 1", so each state meets both next inputs.
      const input = moment === "before" ? second : rolledBack;
      const wanted = input.map(({ metadata }) => metadata.name);
      return async () => {
        const label = `killed ${moment} request ${index}`;
        await applier.apply(input, options);
        const left = await local.api.list(path);
        expect(
          left.map(({ metadata }) => metadata.name),
          label,
        ).toEqual(["borrowed", "foreign", "kubewright-set-app", ...wanted].sort());
        for (const name of ["borrowed", "foreign", "edited"]) {
          const [was, is] = [original, left].map((all) =>
            all.find((o) => o.metadata.name === name),
          );
          expect(is?.metadata.uid, label).toBe(was?.metadata.uid);
        }
        expect(annotationsOf(left.find((o) => o.metadata.name === "borrowed")), label).toEqual({});
        expect(await recorded(applier, options), label).toEqual(wanted);
        expect((await applier.plan(input, options)).hasChanges, label).toBe(false);
      };
    }

    const checks: Promise<unknown>[] = [];
    for (let turn = 0; ; turn++) {
      const check = await killAt(Math.floor(turn / 2), turn % 2 ? "after" : "before");
      if (!check) break;
      checks.push(check().catch((error: unknown) => error));
    }
    expect((await Promise.all(checks)).filter(Boolean)).toEqual([]);
    expect(checks.length).toBeGreaterThan(20);
  },
);
