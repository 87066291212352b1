// Most programs import `kubewright` alone, and must not pay for the rest.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** The other entries, and what is loaded on first use. */
const UNWANTED =
  /^src\/(helm|cilium|kustomize|stack|pulumi|testing|patch|schema|pods)\/|\/node_modules\/(ws|@pulumi)\//;

/** The debugger hears of every script that runs, whichever way it was loaded. */
const probe = (load: string): string => `
const session = new (require("node:inspector").Session)();
const urls = [];
session.connect();
session.on("Debugger.scriptParsed", ({ params }) => urls.push(params.url));
session.post("Debugger.enable");
Promise.resolve(${load}("kubewright")).then(() => console.log(JSON.stringify(urls)));
`;

/** Throws if importing or requiring the package that is installed in `project` loads too much. */
export function checkMainImport(project: string): void {
  for (const load of ["import", "require"]) {
    const output = execFileSync(process.execPath, ["--eval", probe(load)], { cwd: project });
    const urls = JSON.parse(output.toString()) as string[];
    const loaded = urls.flatMap((url) =>
      url.includes("/kubewright/dist/") ? sourcesOf(url) : url,
    );
    const call = `${load}("kubewright")`;
    if (!loaded.includes("src/cluster.ts")) throw new Error(`Cannot tell what ${call} loads.`);
    const unwanted = loaded.filter((name) => UNWANTED.test(name));
    if (unwanted.length > 0) throw new Error(`${call} loads:\n${unwanted.join("\n")}`);
    console.log(`${call} loads no other entry, and nothing that is for first use.`);
  }
}

/** The bundler puts a comment with its path in front of each source file's code. */
function sourcesOf(url: string): string[] {
  return readFileSync(fileURLToPath(url), "utf8").match(/(?<=^\/\/ )src\/\S+\.ts$/gm) ?? [];
}
