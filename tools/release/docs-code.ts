// Compiles each `ts` block of the README and the docs, as a module that uses the built package.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import ts from "typescript";
import { CHECKOUT } from "./run.js";

/** Not docs/api, which typedoc writes. */
const PAGES = ["README.md", "CONTRIBUTING.md", "docs/**/*.md", "!docs/api/**"];

/** By a made-up path inside the package, from where `kubewright` resolves to dist/. */
const blocks = new Map<string, string>();
for (const page of globSync(PAGES, { cwd: CHECKOUT })) {
  const text = readFileSync(join(CHECKOUT, page), "utf8");
  for (const { 1: code = "", index } of text.matchAll(/^```ts\n(.*?)^```/gms)) {
    // Blank lines in front make an error's line that of the page.
    const before = text.slice(0, index).replace(/[^\n]/g, "");
    blocks.set(join(CHECKOUT, `${page}.${index}.ts`), `${before}\n${code}export {};\n`);
  }
}

const options: ts.CompilerOptions = {
  target: ts.ScriptTarget.ES2023,
  lib: ["lib.es2023.d.ts"],
  module: ts.ModuleKind.NodeNext,
  types: ["node"],
  // Some blocks show a test, and import its helpers as a test does.
  rootDirs: [CHECKOUT, join(CHECKOUT, "test"), join(CHECKOUT, "docs")],
  strict: true,
  skipLibCheck: true,
  noEmit: true,
};
const host = ts.createCompilerHost(options);
host.readFile = (path) => blocks.get(path) ?? ts.sys.readFile(path);
const problems = ts.getPreEmitDiagnostics(ts.createProgram([...blocks.keys()], options, host));

if (problems.length > 0 || blocks.size === 0) process.exitCode = 1;
console.log(`${ts.formatDiagnostics(problems, host)}Compiled ${blocks.size} blocks of the docs.`);
