// Draws docs/demo.svg from what the demo really prints for its plan and the apply after it.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "./run.js";

const LINE_HEIGHT = 18;
const WIDTH = 760;
const PLAIN = "#c9d1d9";
/** A log has no colours, so each line gets the one that its first word has on a terminal. */
const COLOURS: readonly (readonly [RegExp, string])[] = [
  [/^\s*(#|unchanged)/, "#8b949e"],
  [/^(- delete| {4}-|\s*deleted)/, "#ff7b72"],
  [/^( {4}\+|\s*done)/, "#7ee787"],
  [/^(~|\s*updated)/, "#e3b341"],
];

const output = execFileSync("npm", ["run", "--silent", "demo"], {
  cwd: CHECKOUT,
  encoding: "utf8",
});
const lines = output
  .slice(output.indexOf("# A plan"), output.indexOf("# Deleting the set"))
  .trimEnd()
  .split("\n");

const texts = lines.map((line, index) => {
  const fill = COLOURS.find(([pattern]) => pattern.test(line))?.[1] ?? PLAIN;
  const escaped = line.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(" ", "\u00a0");
  return `<text x="16" y="${(index + 1.5) * LINE_HEIGHT}" fill="${fill}">${escaped}</text>`;
});
writeFileSync(
  join(CHECKOUT, "docs", "demo.svg"),
  `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${(lines.length + 1.5) * LINE_HEIGHT}" font-family="monospace" font-size="13">
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
${texts.join("\n")}
</svg>
`,
);
