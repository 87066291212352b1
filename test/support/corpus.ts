import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { describe, it } from "vitest";

export interface CorpusPaths {
  readonly corpus: string;
  readonly charts: string;
  readonly manifests: string;
  /** The `cases` folder beside the corpus. */
  readonly cases: string;
}

/**
 * A suite that reads the folder named by KUBEWRIGHT_CORPUS. Without the folder, `body` never runs,
 * so it may read files while it declares its tests.
 */
export function describeWithCorpus(
  name: string,
  body: (paths: CorpusPaths) => void | Promise<void>,
): void {
  const named = process.env.KUBEWRIGHT_CORPUS;
  describe(name, async () => {
    if (named && existsSync(named)) {
      const corpus = resolve(named);
      await body({
        corpus,
        charts: join(corpus, "charts"),
        manifests: join(corpus, "manifests"),
        cases: join(corpus, "..", "cases"),
      });
    } else if (named && process.env.CI) {
      it("finds the corpus", () => {
        throw new Error(`KUBEWRIGHT_CORPUS names ${named}, which does not exist.`);
      });
    } else {
      it.skip("needs KUBEWRIGHT_CORPUS to name the corpus folder");
    }
  });
}
