import { deepStrictEqual } from "node:assert";
import { expect } from "vitest";
import { KubewrightError } from "../../../src/index.js";
import { buildKustomization } from "../../../src/kustomize/index.js";
import { kustomize } from "../../support/programs.js";
import { objectsPrinted } from "../printed.js";

/** Requires kustomize's objects in kustomize's order, or that both refuse. Says if they built. */
export async function buildsLikeKustomize(folder: string): Promise<boolean> {
  const [theirs, ours] = await Promise.all([
    kustomize(["build", folder], { allowFailure: true }),
    buildKustomization(folder).catch((error: unknown) => error),
  ]);
  if (theirs.exitCode !== 0) {
    expect(ours, `kustomize refuses: ${theirs.stderr}`).toBeInstanceOf(KubewrightError);
    return false;
  }
  if (ours instanceof Error) throw ours;
  // toStrictEqual would take a key named `constructor` for the type.
  deepStrictEqual(ours, objectsPrinted(theirs.stdout));
  return true;
}
