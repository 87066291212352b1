import { execFile } from "node:child_process";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { installPacked } from "../../support/packed.js";
import { startHost } from "./host.js";
import type { Registration } from "./stack.js";

export const PROJECT_KINDS = [
  { type: "commonjs", layout: "flat" },
  { type: "module", layout: "pnpm" },
] as const;

/** A project with the packed package, whose programs run in processes of their own. */
export async function openProject(kind: (typeof PROJECT_KINDS)[number]) {
  const folder = await installPacked({ ...kind, dependencies: ["@pulumi/pulumi"] });
  copyFileSync(new URL("monitor.cjs", import.meta.url), join(folder, "monitor.cjs"));
  const load = (binding: string, name: string): string =>
    kind.type === "module"
      ? `import * as ${binding} from "${name}";`
      : `const ${binding} = require("${name}");`;

  /** Runs a script with the modules bound to the given names, and gives the JSON that it prints. */
  async function run(modules: Record<string, string>, script: string) {
    const imports = Object.entries(modules).map(([binding, name]) => load(binding, name));
    writeFileSync(join(folder, "program.js"), [...imports, script].join("\n"));
    const { stdout } = await promisify(execFile)(process.execPath, ["program.js"], { cwd: folder });
    return JSON.parse(stdout);
  }

  /** Each program is an expression that makes resources from `kubewright` and the other modules. */
  function register(programs: string[], modules = {}): Promise<Registration[][]> {
    const always = { pulumi: "@pulumi/pulumi", kubewright: "kubewright/pulumi" };
    const calls = programs.map((text) => `await monitor.record(pulumi, () => ${text}, "dev")`);
    return run(
      { ...always, monitor: "./monitor.cjs", ...modules },
      `(async () => console.log(JSON.stringify([${calls.join(", ")}])))();`,
    );
  }

  return { folder, run, register, host: await startHost(folder) };
}
