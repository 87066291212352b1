// KUBEWRIGHT_TREES=2000 compares that many trees, and `-t "seed 17$"` one of them.
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { tempFolder } from "../support/temp.js";
import { buildsLikeKustomize } from "./generated/oracle.js";
import { generateTree, TOP } from "./generated/tree.js";

const seeds = Array.from({ length: Number(process.env.KUBEWRIGHT_TREES ?? 40) }, (_, i) => i + 1);

describe("a generated tree builds as with kustomize, or both refuse it", () => {
  const outcomes: boolean[] = [];

  it.each(seeds)("seed %i", async (seed) => {
    outcomes.push(await buildsLikeKustomize(join(tempFolder(generateTree(seed)), TOP)));
  });

  // Trees that both refuse would agree without showing anything.
  afterAll(() => {
    if (outcomes.length < seeds.length) return;
    const built = outcomes.filter(Boolean).length / outcomes.length;
    expect(built).toBeGreaterThan(0.65);
    expect(built).toBeLessThan(1);
  });
});
