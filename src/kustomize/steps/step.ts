import { posix } from "node:path";
import type { Build } from "../build.js";
import type { Tree } from "../load/tree.js";
import type { ResourceList } from "../resource-list.js";
import { type Provenance, textMap } from "../resource.js";

/** One kustomization, as the build runs it. */
export interface Scope {
  readonly tree: Tree;
  readonly build: Build;
  readonly resources: ResourceList;
  /** Its folder from the top one's, as the entries spell it. */
  readonly path: string;
  /** Its `namespace` or the nearest above, which charts take as theirs. */
  readonly namespace: string;
}

/** A generator or a transformer, with its settings. */
export type Step = () => Promise<void>;

/** Each field of a kustomization stands for the builtin plugin of some kind. */
export function provenanceOf(kind: string, { path, tree }: Scope): Provenance {
  return {
    configuredIn: posix.join(path, tree.fileName),
    configuredBy: { apiVersion: "builtin", kind },
  };
}

/** Every resource records a transformer that has run, whether or not that changed it. */
export function transformer(scope: Scope, provenance: Provenance, run: () => unknown): Step {
  return async () => {
    await run();
    if (!scope.build.metadata.includes("transformerAnnotations")) return;
    for (const { object, transformedBy } of scope.resources.all()) {
      transformedBy.push(provenance);
      // Kustomize writes the record among the annotations, which turns them all into text.
      object.metadata.annotations = textMap(object.metadata.annotations);
    }
  };
}
