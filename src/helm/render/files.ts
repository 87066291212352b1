import { posix } from "node:path";
import type { ChartFile } from "../chart/chart.js";
import { compileGlob, LONGEST_GLOB } from "../chart/glob.js";
import { decodeText, encodeText } from "../template/bytes.js";
import { func } from "../template/function.js";
import { STANDARD } from "../template/functions/formats/yaml-dialects.js";
import { writeYaml } from "../template/functions/formats/yaml-writer.js";
import { type Budget, checkItems, LimitError } from "../template/limits.js";
import { Bytes, type Dict, stringList, withType } from "../template/value.js";

/** The content of each file by its name, both as byte strings. */
export type FileContents = ReadonlyMap<string, string>;

export function fileContents(files: readonly ChartFile[]): FileContents {
  return new Map(files.map(({ name, data }) => [encodeText(name), data.toString("latin1")]));
}

/** `.Files`, and what its `Glob` returns. */
export function filesValue(files: FileContents): Dict {
  const get = (name: string): string => files.get(name) ?? "";
  const byBaseName = (encode: (data: string) => string, budget: Budget): string => {
    const entries = Array.from(
      files,
      ([name, data]) => [posix.basename(name), encode(data)] as const,
    );
    return writeYaml(new Map(entries), STANDARD, budget);
  };
  const dict: Dict = new Map(Array.from(files, ([name, data]) => [name, new Bytes(data)]));
  return withType(dict, {
    name: "engine.files",
    element: "[]uint8",
    methods: {
      Get: func(["string"], get),
      GetBytes: func(["string"], (name) => new Bytes(get(name))),
      Lines: func(["string"], (name, budget) => {
        const lines = get(name) === "" ? [] : get(name).replace(/\n$/, "").split("\n");
        checkItems(lines.length);
        budget.spend(lines.length);
        return stringList(lines);
      }),
      Glob: func(["string"], (pattern, budget) => {
        const glob = decodeText(pattern);
        if (glob.length > LONGEST_GLOB) {
          throw new LimitError(`a pattern of .Files.Glob has over ${LONGEST_GLOB} characters`);
        }
        // For Helm, a malformed pattern matches everything.
        const matches = compileGlob(glob, "files") ?? (() => true);
        const chosen = [...files].filter(([name]) => {
          budget.spend(1 + Math.floor((name.length * pattern.length) / 8));
          return matches(decodeText(name));
        });
        return filesValue(new Map(chosen));
      }),
      AsConfig: func([], (budget) => byBaseName((data) => data, budget)),
      AsSecrets: func([], (budget) => byBaseName(btoa, budget)),
    },
  });
}
