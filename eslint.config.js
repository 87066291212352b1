import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import typescript from "typescript-eslint";

/** From the top down. A layer may import only those after it. */
const layers = [
  "pulumi/",
  "cilium/",
  "helm/",
  "apply/",
  "cluster.",
  "discovery/",
  "client/",
  "manifest/",
  "core/",
];

function forbidImports(files, regex, message) {
  return {
    files,
    rules: { "no-restricted-imports": ["error", { patterns: [{ regex, message }] }] },
  };
}

const layerRules = layers.map((layer, index) => {
  const above = layers.slice(0, index).map((name) => name.replace(".", "\\.js$"));
  const forbidden = ["^kubewright", ...above.map((name) => `^(\\./|(\\.\\./)+)${name}`)];
  return forbidImports(
    [layer.endsWith("/") ? `src/${layer}**` : `src/${layer}ts`],
    forbidden.join("|"),
    "Imports point down the layers only: see CONTRIBUTING.md.",
  );
});

export default defineConfig(
  globalIgnores(["dist", "bench/.build", "docs/api", "test/**/fixtures"]),
  js.configs.recommended,
  typescript.configs.recommended,
  {
    files: ["{src,tools,bench,examples}/**/*.ts"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      eqeqeq: "error",
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/no-unnecessary-condition": [
        "error",
        { allowConstantLoopConditions: true },
      ],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/switch-exhaustiveness-check": [
        "error",
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  { rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }] } },
  {
    files: ["src/**"],
    rules: {
      "no-console": "error",
      "no-restricted-properties": ["error", { object: "process", property: "exit" }],
    },
  },
  layerRules,
  forbidImports(
    ["src/helm/template/**"],
    "^kubewright|/(apply|discovery|client|chart|release|render|values)/|/cluster\\.js$",
    "The template engine knows nothing of Kubernetes or charts.",
  ),
);
