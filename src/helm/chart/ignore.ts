import { posix } from "node:path";
import { invalidChart } from "./chart.js";
import { compileGlob, LONGEST_GLOB } from "./glob.js";

export type IsIgnored = (path: string, isFolder: boolean) => boolean;

const HIDDEN_TEMPLATES = "templates/.?*";

/** Reads a `.helmignore`. Unlike in Git, `!pattern` ignores all that does not match. */
export function parseIgnore(text: string, file: string): IsIgnored {
  const rules = [...text.split(/\r\n?|\n/), HIDDEN_TEMPLATES].flatMap((raw, index): IsIgnored[] => {
    const line = raw.trim();
    if (line === "" || line.startsWith("#")) return [];
    const pattern = line.replace(/^!|\/$/g, "");
    const glob = pattern.replace(/^\//, "");
    if (glob.length > LONGEST_GLOB) {
      const problem = `has a pattern of over ${LONGEST_GLOB} characters, which is the limit. Shorten it.`;
      throw invalidChart(file, problem, index + 1);
    }
    const matches = compileGlob(glob, "ignore");
    if (!matches) {
      const problem = 'has a malformed pattern. Close each "[", and use "*" in place of "**".';
      throw invalidChart(file, problem, index + 1);
    }
    const applies: IsIgnored = (path, isFolder) =>
      (isFolder || !line.endsWith("/")) &&
      matches(pattern.includes("/") ? path : posix.basename(path));
    return [(path, isFolder) => applies(path, isFolder) !== line.startsWith("!")];
  });
  return (path, isFolder) => rules.some((rule) => rule(path, isFolder));
}
