// Draws docs/demo.svg from what the demo really prints for its first plan and the apply after it.
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { CHECKOUT } from "./run.js";

const FONT_SIZE = 13;
/** A little more than any common monospace font needs, since the reader's is not known. */
const COLUMN_WIDTH = 0.62 * FONT_SIZE;
const LINE_HEIGHT = 18;
const MARGIN = 16;

/** By the terminal's code for each style. */
const STYLES: Readonly<Record<string, string>> = {
  1: 'font-weight="bold"',
  2: 'fill="#8b949e"',
  31: 'fill="#ff7b72"',
  32: 'fill="#7ee787"',
  33: 'fill="#e3b341"',
  35: 'fill="#d2a8ff"',
  36: 'fill="#76e3ea"',
};
const STYLED = /\p{Cc}\[(\d+)m(.*?)\p{Cc}\[0m/gu;

function draw(line: string, row: number): string {
  const markup = line
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replace(STYLED, (_, code: string, text: string) => `<tspan ${STYLES[code]}>${text}</tspan>`);
  const y = MARGIN + FONT_SIZE + row * LINE_HEIGHT;
  // Without xml:space the indentation is lost, and not every viewer lets the root pass it down.
  return `<text x="${MARGIN}" y="${y}" xml:space="preserve">${markup}</text>`;
}

const output = execFileSync("npm", ["run", "--silent", "demo", "--", "--color"], {
  cwd: CHECKOUT,
  encoding: "utf8",
});
const excerpt = /^# A plan.*?(?=\s+^# A plan for the summer)/ms.exec(output)?.[0];
if (!excerpt) throw new Error(`The demo's steps have other titles now:\n${output}`);

// A terminal redraws the waits in place, so they leave no lines behind.
const lines = excerpt
  .split("\n")
  .filter((line) => !stripVTControlCharacters(line).includes("│   waiting "));
const columns = Math.max(...lines.map((line) => stripVTControlCharacters(line).length));
const width = Math.ceil(columns * COLUMN_WIDTH) + 2 * MARGIN;
const height = lines.length * LINE_HEIGHT + 2 * MARGIN;
writeFileSync(
  join(CHECKOUT, "docs", "demo.svg"),
  `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="ui-monospace, Menlo, Consolas, monospace" font-size="${FONT_SIZE}" fill="#c9d1d9">
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
${lines.flatMap((line, row) => (line ? draw(line, row) : [])).join("\n")}
</svg>
`,
);
