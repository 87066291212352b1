import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import typescript from "typescript-eslint";

/** From the top down. A layer may import only those after it. */
const layers = [
  "pulumi",
  "stack",
  "kustomize",
  "cilium",
  "helm",
  "apply",
  "cluster",
  "pods",
  "discovery",
  "client",
  "patch",
  "schema",
  "manifest",
  "testing",
  "core",
];

function layerPatterns(layer) {
  const index = layers.indexOf(layer);
  // The local cluster stands on core alone, and no layer stands on it.
  const above =
    layer === "testing" ? layers.slice(0, index) : [...layers.slice(0, index), "testing"];
  const inOneOf = (names) => `^(\\./|(\\.\\./)+)(${names.join("|")})`;
  return [
    { regex: "^kubewright", message: "The source imports its own files by their paths." },
    {
      regex: `${inOneOf(above)}(/|\\.js$)`,
      message: "Imports point down the layers only: see CONTRIBUTING.md.",
    },
    {
      regex: `${inOneOf(layers.slice(index + 1))}/(?!internal\\.js$)`,
      message: "A lower layer is used through its internal.ts.",
    },
  ];
}

function forbidImports(files, patterns) {
  return { files, rules: { "no-restricted-imports": ["error", { patterns }] } };
}

const layerRules = layers.map((layer) =>
  forbidImports([`src/${layer}/**`, `src/${layer}.ts`], layerPatterns(layer)),
);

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
    [
      ...layerPatterns("helm"),
      {
        regex: "/(apply|discovery|client|chart|release|render|values)/|/cluster\\.js$",
        message: "The template engine knows nothing of Kubernetes or charts.",
      },
    ],
  ),
);
