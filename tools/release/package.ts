// Installs the package as users will, outside the checkout, and runs the main job with it.
// --quick leaves out the install from git, which builds the last commit again, and attw.
// Dependencies come from the registry.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { startLocalCluster } from "../local-cluster/cluster.js";
import { CHART_FILES, consumerSource, testerSource } from "./consumer.js";
import { checkMainImport } from "./main-import.js";
import { CHECKOUT, run } from "./run.js";

const isQuick = process.argv.includes("--quick");
const scratch = mkdtempSync(join(tmpdir(), "kubewright-package-"));

function folderWith(name: string, files: Readonly<Record<string, string>>): string {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(scratch, name, path)), { recursive: true });
    writeFileSync(join(scratch, name, path), content);
  }
  return join(scratch, name);
}

async function projectWith(name: string, dependency: string): Promise<string> {
  const cwd = folderWith(name, {
    "package.json": JSON.stringify({ name, private: true }),
    "import.mjs": consumerSource("await import"),
    "require.cjs": consumerSource("require"),
    "tester.mjs": testerSource("await import"),
    "tester.cjs": testerSource("require"),
  });
  await run("npm", ["install", "--no-audit", "--no-fund", "--prefer-offline", dependency], { cwd });
  return cwd;
}

async function bundle(project: string, format: "cjs" | "esm"): Promise<string> {
  // Away from any node_modules, so that a dependency left out of the bundle is missed.
  const outfile = join(scratch, "bundle", format === "cjs" ? "bundle.cjs" : "bundle.mjs");
  await build({
    entryPoints: [join(project, "import.mjs")],
    outfile,
    bundle: true,
    format,
    platform: "node",
  });
  return outfile;
}

const cluster = await startLocalCluster();
try {
  // Packing runs `prepare`, which builds dist/.
  const pack = ["pack", "--silent", "--pack-destination", scratch];
  const tarball = join(
    scratch,
    execFileSync("npm", pack, { cwd: CHECKOUT, encoding: "utf8" }).trim(),
  );
  const [packed, cloned] = await Promise.all([
    projectWith("packed", tarball),
    isQuick ? [] : projectWith("cloned", `git+${pathToFileURL(CHECKOUT).href}`),
    run("npx", ["publint", "--strict", tarball]),
    isQuick || run("npx", ["attw", "--format", "ascii", tarball]),
  ]);
  const programs = [
    ...[packed, cloned]
      .flat()
      .flatMap((cwd) => [join(cwd, "import.mjs"), join(cwd, "require.cjs")]),
    await bundle(packed, "cjs"),
    await bundle(packed, "esm"),
  ];
  const inputs = [join(CHECKOUT, "examples", "shop"), folderWith("chart", CHART_FILES)];
  const env = { KUBECONFIG: cluster.kubeconfigPath };
  for (const [index, program] of programs.entries()) {
    await run(process.execPath, [program, ...inputs, `run-${index}`], { cwd: scratch, env });
    console.log(`The main job runs from ${program.slice(scratch.length + 1)}.`);
  }
  for (const tester of ["tester.mjs", "tester.cjs"]) {
    await run(process.execPath, [tester], { cwd: packed });
    console.log(`A local cluster starts from packed/${tester}.`);
  }
  checkMainImport(packed);
} finally {
  await cluster.stop();
  rmSync(scratch, { recursive: true });
}
