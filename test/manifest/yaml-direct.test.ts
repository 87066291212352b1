// The direct reader may decline any text. What it does read, it must read as js-yaml's path does.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { dump } from "js-yaml/browser";
import { list } from "tar";
import { describe, expect, it } from "vitest";
import { loadChart } from "../../src/helm/chart/load.js";
import { render } from "../../src/helm/render/render.js";
import { AliasBudget } from "../../src/manifest/alias-budget.js";
import { compose } from "../../src/manifest/yaml-compose.js";
import { readDirectly } from "../../src/manifest/yaml-direct.js";
import { stylesOf } from "../../src/manifest/yaml-style.js";
import { parseStrictly } from "../../src/manifest/yaml-syntax.js";
import { splitStream } from "../../src/manifest/yaml.js";
import { describeWithCorpus } from "../support/corpus.js";

const RUNS = Number(process.env.KUBEWRIGHT_YAML_TEXTS ?? 3000);
const READING = { numbersAsText: false, dialect: "kubectl", aliases: new AliasBudget() };
const KUSTOMIZE = { dialect: "kustomize" };
const VARIANTS = [{}, KUSTOMIZE, {}, KUSTOMIZE, { numbersAsText: true }];

/** With the styles, and the keys in their order. An empty document has no place of its own. */
function outline({ value, offset, repeatedKeys, keysNotText }) {
  const ordered = (each: unknown): unknown =>
    typeof each === "object" && each !== null
      ? [
          Array.isArray(each),
          stylesOf(each),
          Object.entries(each).map(([key, field]) => [key, ordered(field)]),
        ]
      : each;
  return [ordered(value), value === null || offset, repeatedKeys, keysNotText];
}

/** Whether the direct reader took the text. */
function compare(text: string, options: object = {}): boolean {
  const reading = { ...READING, ...options };
  const direct = readDirectly(text, reading)?.map(outline);
  if (!direct) return false;
  let general: unknown;
  try {
    general = compose(parseStrictly(text), reading).map(outline);
  } catch (error) {
    general = error.message;
  }
  if (!isDeepStrictEqual(direct, general)) expect(direct, JSON.stringify(text)).toEqual(general);
  return true;
}

function shareTaken(texts: fc.Arbitrary<string>, numRuns: number): number {
  const samples = fc.sample(texts, { seed: 1, numRuns });
  return (
    samples.filter((text, index) => compare(text, VARIANTS[index % VARIANTS.length])).length /
    numRuns
  );
}

const USUAL = [
  "# top\n---\na: 1 # one\nb:\n  c: x y\n\n  d:\n  - 1\n  -\n  - - e\n    - f: ~\n      g: 0x1f\n",
  "a: one\n  two\n\n  - three\nb:\n  below\nc: http://x#y\n80: yes\n",
  "a: |\n\n  x\n   \n    y\n\n# c\nb: |-\n  \tz\nc: |+ # c\n x\n\nd: >\n  p\n  q\n\n   r\n",
  `"a": 'it''s'\n'b c': "x\\n\\u00e9\\\n  \\ y"\nd: 'p\n\n  q'\ne: "😀"\n`,
  'a: {}\nb: [1, "x", [y], {k: v, "j":2},]\nc: [\n  p, # c\n  q\n  ]\n',
  '{\n  "a": [1.5, null],\n  "b": {"c": "d"}\n}',
  "  - a: |\n      x\n    b: --flag\n  - 'q': 1\n---\n--- # c\n- >-\n  x\n",
  "a: |\n\nb: :c\nd:\n- 1.10\n- 2001-01-01\n- >\n  # x\n- >\n- [yes, 010]\n",
  "null",
];

const piece = fc.constantFrom(
  ..."ab1  \n\n\n:-[]{},\"'\\#&*!|>?%.~\t\u00a0\u2028\ud83d",
  ...[": ", ":\n", "- ", "---", "...", "\n---\n", "\n ", "\n  ", "\n    ", "\n- ", "\nc: ", " #"],
  ...["|\n  ", ">-\n ", "|+\n ", "<<", "''", "\\\n", "null", "on", ".inf", "1e3", "__proto__"],
);

const word = fc.string({ unit: piece, maxLength: 8 });
const { data } = fc.letrec((tie) => ({
  data: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(word, fc.lorem({ maxCount: 12 }), fc.integer(), fc.constant(null)),
    fc.array(tie("data"), { maxLength: 3 }),
    fc.dictionary(fc.oneof(fc.lorem({ maxCount: 1 }), word), tie("data"), { maxKeys: 3 }),
  ),
}));
const layout = fc.record({
  indent: fc.integer({ min: 1, max: 4 }),
  lineWidth: fc.constantFrom(20, 80),
  flowLevel: fc.constantFrom(-1, -1, 0, 2),
});
const printed = fc.tuple(data, data, layout).map(([a, b, options]) => dump({ a, b }, options));

function mutated(texts: fc.Arbitrary<string>): fc.Arbitrary<string> {
  const edit = fc.tuple(fc.noBias(fc.nat()), fc.nat(3), fc.oneof(piece, fc.constant("")));
  return fc.tuple(texts, fc.array(edit, { minLength: 1, maxLength: 3 })).map(([text, edits]) =>
    edits.reduce((edited, [place, length, added]) => {
      const at = place % (edited.length + 1);
      return edited.slice(0, at) + added + edited.slice(at + length);
    }, text),
  );
}

describe("the direct reader", { timeout: 120_000 }, () => {
  it.each(USUAL)("reads %j", (text) => {
    expect(compare(text)).toBe(true);
  });

  it.each([
    ["printed data", printed, RUNS / 6, 0.4],
    ["damaged printed data", mutated(printed), RUNS / 6, 0.1],
    ["damaged examples", mutated(fc.constantFrom(...USUAL)), RUNS * 2, 0.1],
    ["loose pieces", word.map((text) => `a: ${text}`), RUNS, 0.1],
    ["loose pieces in brackets", word.map((text) => `- [${text}]\n- {a: ${text}}\n`), RUNS, 0.05],
  ])("agrees with js-yaml on %s", (_, texts, runs, leastShare) => {
    expect(shareTaken(texts, Math.ceil(runs))).toBeGreaterThan(leastShare);
  });

  it("declines a line with millions of colons or escapes, and does not overflow the stack", () => {
    for (const value of ["a:".repeat(4e6), `"${"\\n".repeat(4e6)}"`, `[${"a:".repeat(4e6)}a]`]) {
      expect(readDirectly(`a: ${value}\n`, READING)).toBeUndefined();
    }
  });
});

describeWithCorpus("the direct reader, on real files", ({ corpus, charts, manifests }) => {
  const isWhole = Boolean(process.env.KUBEWRIGHT_WHOLE_CORPUS);
  const isYaml = (name: string) => /\.ya?ml$/.test(name) && !name.includes("/templates/");

  function textsIn(path: string): string[] {
    if (!path.endsWith(".tgz")) return isYaml(path) ? [readFileSync(path, "utf8")] : [];
    const files: Buffer[][] = [];
    list({
      file: path,
      sync: true,
      filter: isYaml,
      onReadEntry(entry) {
        const chunks: Buffer[] = [];
        files.push(chunks);
        entry.on("data", (chunk) => chunks.push(Buffer.from(chunk)));
      },
    });
    return files.map((chunks) => Buffer.concat(chunks).toString());
  }

  it("takes most of them, and agrees with js-yaml", { timeout: 120_000 }, () => {
    const folders = isWhole ? [corpus] : [charts, manifests];
    const taken = folders
      .flatMap((folder) => readdirSync(folder, { recursive: true }).map((x) => join(folder, x)))
      .flatMap((path) => textsIn(path).map((text) => compare(text) && compare(text, KUSTOMIZE)));
    expect(taken.filter(Boolean).length / taken.length).toBeGreaterThan(0.9);
  });

  it.runIf(isWhole)("does so with the output of charts", { timeout: 120_000 }, async () => {
    const release = { name: "demo", namespace: "default", revision: 1, isUpgrade: false };
    const request = { release, values: new Map(), signal: new AbortController().signal };
    const taken: boolean[] = [];
    for (const folder of [charts, join(corpus, "wider", "charts")]) {
      for (const name of readdirSync(folder)) {
        const chart = await loadChart(join(folder, name));
        // Some charts need values.
        const rendering = await render({ ...request, chart }).catch(() => undefined);
        for (const text of splitStream(rendering?.manifest ?? "")) taken.push(compare(text));
      }
    }
    expect(taken.length).toBeGreaterThan(500);
    expect(taken.filter(Boolean).length / taken.length).toBeGreaterThan(0.9);
  });
});
