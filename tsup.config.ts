import { defineConfig } from "tsup";

export default defineConfig({
  entry: {
    index: "src/index.ts",
    helm: "src/helm/index.ts",
    cilium: "src/cilium/index.ts",
    kustomize: "src/kustomize/index.ts",
    stack: "src/stack/index.ts",
    pulumi: "src/pulumi/index.ts",
    testing: "src/testing/index.ts",
  },
  format: ["esm", "cjs"],
  target: "node20",
  // Entry points share one copy of each class, in CommonJS too.
  splitting: true,
  // It has no CommonJS build, and Jest cannot require a module. NOTICE has its licence.
  noExternal: ["p-retry"],
  clean: true,
  dts: {
    compilerOptions: {
      // tsup sets `baseUrl` itself, which TypeScript 6 deprecates.
      ignoreDeprecations: "6.0",
      // `npm run typecheck` checks the source once. tsup would check it for each entry point.
      noCheck: true,
    },
  },
});
