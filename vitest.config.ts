import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";
import { SlowestFirst, tiers } from "./test/support/tiers.js";

const source = fileURLToPath(new URL("src", import.meta.url));

function project(
  name: keyof typeof tiers,
  globalSetup: string[],
  overrides: TestProjectInlineConfiguration["test"] = {},
): TestProjectInlineConfiguration {
  return {
    resolve: {
      alias: [
        { find: /^kubewright$/, replacement: `${source}/index.ts` },
        { find: /^kubewright\/(\w+)$/, replacement: `${source}/$1/index.ts` },
      ],
    },
    test: {
      name,
      include: tiers[name],
      globalSetup,
      setupFiles: ["test/support/file-setup.ts"],
      // A worker loads the source once, and keeps its shared control plane from file to file.
      isolate: false,
      // Rendering and parsing make much short-lived garbage.
      execArgv: ["--max-semi-space-size=64"],
      testTimeout: 120_000,
      hookTimeout: 120_000,
      ...overrides,
    },
  };
}

export default defineConfig({
  test: {
    projects: [
      project("unit", []),
      project("integration", ["test/support/download-setup.ts", "test/support/real-node-setup.ts"]),
      project("slow", ["test/support/download-setup.ts"]),
      // The watchdog caps the time of each input, so a run may be of any length.
      project("fuzz", ["test/support/download-setup.ts", "test/support/fuzz/watchdog.ts"], {
        execArgv: ["--max-semi-space-size=64", "--max-old-space-size=512"],
        testTimeout: 0,
      }),
    ],
    globalSetup: ["test/support/global-setup.ts"],
    // Most tests wait on a server, so one worker for each core would leave the cores idle.
    maxWorkers: Math.min(8, availableParallelism() + 2),
    sequence: { sequencer: SlowestFirst },
  },
});
