import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { extract } from "tar";
import { beforeAll, describe, expect, it } from "vitest";
import { describeWithCorpus } from "../support/corpus.js";
import { tempFolder } from "../support/temp.js";
import { buildsLikeKustomize } from "./generated/oracle.js";

/** Every tenth root of each archive. `KUBEWRIGHT_WHOLE_CORPUS=1` runs all the others too. */
function isInUsualShare(archive: string, root: string, index: number): boolean {
  const isSlow = /example-offline|kserve|kuberay/.test(root);
  return archive === "made-up.tgz" || (index % 10 === 0 && !isSlow);
}

describeWithCorpus("real kustomizations build to the objects of kustomize", ({ corpus }) => {
  const listing = readFileSync(join(corpus, "kustomize", "roots.json"), "utf8");
  for (const [archive, roots] of Object.entries(JSON.parse(listing) as Record<string, string[]>)) {
    describe(basename(archive, ".tgz"), () => {
      let folder: string;
      beforeAll(() => {
        folder = tempFolder();
        extract({ file: join(corpus, "kustomize", archive), cwd: folder, sync: true });
      });
      const chosen = roots.filter(
        (root, index) =>
          process.env.KUBEWRIGHT_WHOLE_CORPUS || isInUsualShare(archive, root, index),
      );
      it.each(chosen)("%s", { timeout: 300_000 }, async (root) => {
        expect(await buildsLikeKustomize(join(folder, root))).toBe(true);
      });
    });
  }
});
