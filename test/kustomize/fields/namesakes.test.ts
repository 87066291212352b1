// Objects of one name under many prefixes, suffixes and namespaces, and fields that refer to them.
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { tempFolder } from "../../support/temp.js";
import { buildsLikeKustomize } from "../generated/oracle.js";
import { namesakesTree } from "./namesakes.js";

describe("references among namesakes", () => {
  it("follow the objects that kustomize's do, or both refuse", async () => {
    const outcomes: boolean[] = [];
    for (let seed = 1; seed <= 25; seed++) {
      outcomes.push(await buildsLikeKustomize(join(tempFolder(namesakesTree(seed)), "top")));
    }
    expect(new Set(outcomes)).toEqual(new Set([true, false]));
  });
});
