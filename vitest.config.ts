import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const source = fileURLToPath(new URL("src", import.meta.url));

export default defineConfig({
  resolve: {
    alias: [
      { find: /^kubewright$/, replacement: `${source}/index.ts` },
      { find: /^kubewright\/(\w+)$/, replacement: `${source}/$1/index.ts` },
    ],
  },
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/support/global-setup.ts"],
    // Most tests wait on a server, so one worker for each core would leave the cores idle.
    maxWorkers: Math.min(8, availableParallelism() + 1),
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
