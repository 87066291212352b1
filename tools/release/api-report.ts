// Compares the built declarations with api-report.md. With --update, it rewrites that file.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createPatch } from "diff";
import ts from "typescript";
import { CHECKOUT } from "./run.js";

const REPORT = join(CHECKOUT, "api-report.md");
const entries = ["index", "helm", "cilium", "kustomize", "stack", "pulumi", "testing"].map(
  (name) => ({
    title: name === "index" ? "kubewright" : `kubewright/${name}`,
    path: join(CHECKOUT, "dist", `${name}.d.ts`),
  }),
);

const program = ts.createProgram(
  entries.map(({ path }) => path),
  { module: ts.ModuleKind.NodeNext, types: ["node"], skipLibCheck: true },
);
const checker = program.getTypeChecker();
const printer = ts.createPrinter({ removeComments: true });

function declarationsOf(exported: ts.Symbol): string[] {
  const symbol =
    exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
  return (symbol.declarations ?? []).map((node) =>
    printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()),
  );
}

function section({ title, path }: { title: string; path: string }): string {
  const file = program.getSourceFile(path);
  const module = file && checker.getSymbolAtLocation(file);
  if (!module) throw new Error(`${path} is missing. Run npm run build first.`);
  const exports = checker.getExportsOfModule(module).sort((a, b) => (a.name < b.name ? -1 : 1));
  return `## ${title}\n\n\`\`\`ts\n${exports.flatMap(declarationsOf).join("\n")}\n\`\`\`\n`;
}

const report = [
  "# The public API\n\nWritten by `npm run api:update`. Every line is a promise to users.\n",
  ...entries.map(section),
].join("\n");

const loose = report.split("\n").filter((line) => /[:<|,=] *any\b/.test(line));
if (loose.length > 0) throw new Error(`The public API has an any:\n${loose.join("\n")}`);

if (process.argv.includes("--update")) writeFileSync(REPORT, report);
else if (readFileSync(REPORT, "utf8") !== report) {
  console.error(createPatch("api-report.md", readFileSync(REPORT, "utf8"), report));
  console.error("The public API has changed. If that is meant, run npm run api:update.");
  process.exitCode = 1;
}
