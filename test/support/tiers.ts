import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { globSync } from "tinyglobby";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const checkout = fileURLToPath(new URL("../..", import.meta.url));
/** The only ways to a control plane, helm or kubectl. */
const DOWNLOADERS = /\/programs\.js"|programs\/find\.js"|"kubewright\/testing"/;

function importsOf(file: string): string[] {
  const text = readFileSync(join(checkout, file), "utf8");
  return [...text.matchAll(/^import (?!type )[^"]*"(\.[^"]*)\.js"/gm)]
    .map(([, path]) => join(dirname(file), `${path}.ts`))
    .filter((path) => !path.startsWith("src/") && existsSync(join(checkout, path)));
}

function needsPrograms(file: string): boolean {
  const reached = new Set([file]);
  for (const each of reached) for (const path of importsOf(each)) reached.add(path);
  return [...reached].some((each) => DOWNLOADERS.test(readFileSync(join(checkout, each), "utf8")));
}

const isSlow = (file: string): boolean => file.endsWith(".slow.test.ts");
const isFuzz = (file: string): boolean => file.endsWith(".fuzz.test.ts");
/** The campaign's files start whole processes. */
const isUnit = (file: string): boolean =>
  !file.startsWith("test/campaign/") && !needsPrograms(file);

const all = globSync("test/**/*.test.ts", { cwd: checkout });
const files = all.filter((file) => !isFuzz(file));

/** A test file's name and imports decide its tier, so there is no list to keep up. */
export const tiers = {
  unit: files.filter((file) => !isSlow(file) && isUnit(file)),
  integration: files.filter((file) => !isSlow(file) && !isUnit(file)),
  slow: files.filter(isSlow),
  fuzz: all.filter(isFuzz),
};

const LONG =
  /\/test\/(cilium\/(lifecycle|operations)|helm\/release|apply\/(set|delete)|campaign|pulumi|stack)\//;

/** A slow file that started last would leave the other workers idle. */
export class SlowestFirst extends BaseSequencer {
  override async sort(specifications: TestSpecification[]): Promise<TestSpecification[]> {
    // A tier stays together, since a worker is replaced when the tier changes.
    const rank = ({ project, moduleId }: TestSpecification): number => {
      if (project.name !== "integration") return { slow: 0, unit: 4 }[project.name] ?? 5;
      // The real node costs CPU from its first use until the run ends.
      if (readFileSync(moduleId, "utf8").includes("useRealNode")) return 3;
      return LONG.test(moduleId) ? 1 : 2;
    };
    return (await super.sort(specifications)).sort((a, b) => rank(a) - rank(b));
  }
}
