import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { readManifests } from "../../src/client/read-manifests.js";
import { parseManifests } from "../../src/manifest/input.js";
import { parseJson } from "../../src/manifest/json.js";
import { describeWithCorpus } from "../support/corpus.js";
import { kubectl } from "../support/programs.js";
import { refusal } from "./problems.js";

const head = (name: string) => `apiVersion: example.com/v1\nkind: X\nmetadata: {name: ${name}}\n`;
const json = (name: string, rest = "") =>
  `{"apiVersion": "example.com/v1",\n\t"kind": "X", "metadata": {"name": "${name}"}${rest}}`;

/** Removing an absent annotation makes kubectl print what it read, with no cluster. */
const echo = ["annotate", "--local", "absent-", "-o", "json", "-R", "-f"];

async function readByKubectl(path: string, input?: string) {
  const { stdout } = await kubectl([...echo, path], { input });
  return withoutEmptyAnnotations(parseJson(`[${stdout.replaceAll("\n}\n{", "},{")}]`));
}

function withoutEmptyAnnotations(objects) {
  for (const { metadata } of objects) {
    if (Object.keys(metadata.annotations ?? {}).length === 0) delete metadata.annotations;
  }
  return objects;
}

async function expectSameAsKubectl(text: string) {
  expect(parseManifests(text)).toEqual(await readByKubectl("-", text));
}

const scalars = `
  0 -0 -0.0 007 0644 -0644 0o17 0O17 08 0899 0x1f 0X1F -0x10 0x_1 0b11 0B1 -0b11 0b-1 0b2 1_000 1_ _1
  9007199254740991 9007199254740993 -9007199254740993 9223372036854775807 9223372036854775808
  -9223372036854775808 -9223372036854775809 18446744073709551615 18446744073709551616
  0x7fffffffffffffff 0xffffffffffffffff +0xffffffffffffffff 0xfffffffffffffffff
  0777777777777777777777777 1. 1.0 1.10 .5 +.5 ._5 .5_0 1_0.5 1e3 1E+3 1e-7 1e18 1e21 1e400 1e-400
  9007199254740993.0 1.234567890123456789e18 0x1p2 +inf .iNf 1.2.3 500m 1Gi 1:30 12:30:45 2024-01-02
  2024-01-02T03:04:05Z y Y n N yes Yes YES yEs no on ON off Off true TRUE tRUE ~ null Null NULL nULL = <<
`;
const keys = `on N 8080 0x10 010 1.0 1.10 1e3 1e6 1e21 1e300 0.0001 0.00001 123456.7 1234567.0
  3.14159265358979 -0.0 .inf -.inf .nan 9007199254740993 2024-01-02 __proto__ constructor "<<"`;
const words = (text: string) => text.trim().split(/\s+/);

describe.concurrent("reading as kubectl does", () => {
  it("gives scalars and keys the same values", async () => {
    const values = words(scalars).map((word) => `- ${word}\n`);
    const maps = words(keys).map((word) => `- ${word}: x\n`);
    await expectSameAsKubectl(`${head("a")}values:\n${values.join("")}keys:\n${maps.join("")}`);
  });

  it("agrees on random text that looks like a number", async () => {
    const unit = fc.constantFrom(..."00011789_..+-eExXob");
    const texts = fc.sample(fc.string({ unit, minLength: 2, maxLength: 7 }), {
      seed: 1,
      numRuns: 3000,
    });
    await expectSameAsKubectl(`${head("a")}values:\n${texts.map((t) => `- ${t}\n`).join("")}`);
  });

  it("agrees on tags, merges, blocks and the syntax that only kubectl lets pass", async () => {
    const bodies = [
      'a: [!!str 1, !!int "12", !!float 1, !!bool yes, !!null "", !own 12, ! 12, !!str , !x [1]]',
      "a: [!!timestamp 2024-01-01, !!set {a, b}, !!binary aGk=, !<tag:yaml.org,2002:int> '1']",
      "a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc: {x: 0, <<: *a}\nd: {<<: [*a, *b]}\ne: {<<: *a, x: 3}",
      "a: &k key\n*k : 1\nb: &k other\nc: *k",
      "a: {x: 1}\na: {z: 2}",
      "a: [\n1,\n'b]', # ]\n{c: [\n2]}\n]\nb:\n  - - d: {\n  e: 1\n  }\nf: |\n  [",
      'a:\n  b: "one\ntwo \\" \\\nthree\n\nfour"\n  c: \'it\'\'s\nso\'\n  d: ["x\ny",\nz]',
      'a: "it\\\'s"#comment\nb: [1]#comment\nc: |#comment\n  x',
      'a:\t1\nb: x\ty\t# comment\nc: {d:1, e: f:g, "h":2}',
      "a: |+\n  x\n\nb: >-\n  x\n  y\n\n   z\nc: |2\n    x\nd: |\ne: |\n  ---\n  x\n...",
      "a:\t[1,\t2]\nb:\n  - {c:\t'd\te'}",
      "a:\n|\n  x\nb:\n- c:\n  >-\n    y\n    z",
      "a: # comment\n>\n  x\nb:\n  c: # comment\n  |\n    y",
      "a: [echo, Result:, 1:,b c::]\nb: {c:, d:}\ne: [{f:}, g: , 'h':]",
      "a: [cat, -]\nb: [-, x]\nc: {d: -}",
      'a: "x \\\n\n \n  y \\\\\n\n  z"',
      "a: |\n  no line break at the end",
    ];
    await expectSameAsKubectl(bodies.map((body, i) => head(`n${i}`) + body).join("\n---\n"));
  });

  it.for([
    "a: &k key\n*k: 1\nb:\n  *k:\n    c: {*k: 2}\nd:\n- *k: '*k: 3'\ne: |\n  *k: 4\nf: x *k:y",
    "a: \"x \u2028  y\u2029z\"\nb: 'x\u2028  y'\nc: |\n  x \u2028   y\u2028\n  z\n# d\u2028\ne: 1",
    'a: "x\u0085 y"\nb: |\n  x\u0085  y\n# comment\u0085c: 1',
  ])("agrees on aliases as keys, and on Unicode's line breaks: %j", async (body) => {
    await expectSameAsKubectl(head("a") + body);
  });

  it("agrees that those line breaks are text in JSON", async () => {
    await expectSameAsKubectl(json("a", ', "s": "x \u2028 y\u0085z"'));
  });

  it.for([
    "a: [?b]",
    "a: {?b: 1}",
    "a: [? b:]",
    "a: [b :]",
    "a: {b :, c: 1}",
    "a: &b:c d",
    "a: b\u2028",
    "# comment\u2028a: 1",
    "a: |\n  b\u2028",
  ])("refuses what it would read otherwise than kubectl: %j", async (body) => {
    const { problems } = await refusal(() => parseManifests(head("a") + body));
    expect(problems).toMatchObject([{ message: expect.stringMatching(/quote/) }]);
  });

  it("agrees on a stream saved on Windows, with empty documents and lists", async () => {
    const stream = [
      "\ufeff# only a comment\n",
      "",
      `${head("a")}pem: |\n  -----BEGIN X-----\n  ---\n  -----END X-----\n`,
      "apiVersion: v1\nkind: List\nitems:\n",
      "apiVersion: v1\nkind: ConfigMapList\nitems:\n- metadata: {name: b}\n",
      `apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: c}}\n`,
      "apiVersion: example.com/v1\nkind: AllowList\nmetadata: {name: d}\n",
    ];
    await expectSameAsKubectl(stream.join("--- # next\n").replaceAll("\n", "\r\n"));
  });

  it("agrees on JSON objects that follow each other", async () => {
    const rest = ', "s": ["a\\/b}{", 1e3, 1.0, 9007199254740993, "\\ud83d\\ude00", "yes"]';
    await expectSameAsKubectl(`${json("a", rest)}${json("b")}\n${json("c")}`);
  });

  it.for([
    `${head("a")}a: .inf`,
    `${head("a")}~: a`,
    `${head("a")}a: !!int b`,
    `${head("a")}a: "x\\#y"`,
    `${head("a")}a: ["x\\-, y"]`,
    `${head("a")}a: {{ b }}`,
    `${head("a")}a: &a [*a]`,
    `${head("a")}a:\n\tb: 1`,
    `[${json("a")}]`,
  ])("refuses what kubectl refuses: %j", async (input) => {
    expect((await kubectl([...echo, "-"], { input, allowFailure: true })).exitCode).toBe(1);
    expect((await refusal(() => parseManifests(input))).problems).toHaveLength(1);
  });
});

describeWithCorpus("real bundles", ({ manifests, cases }) => {
  it("reads the recorded scalars", async () => {
    const expected = parseJson(readFileSync(join(cases, "scalars.json"), "utf8"));
    expect(await readManifests(join(cases, "scalars.yaml"))).toEqual([expected]);
  });

  it.for(["kube-prometheus", "gateway-api", "volume-snapshots"])(
    "reads %s as kubectl does",
    async (name) => {
      const folder = join(manifests, name);
      const [ours, theirs] = await Promise.all([readManifests(folder), readByKubectl(folder)]);
      expect(withoutEmptyAnnotations(ours)).toEqual(theirs);
    },
  );
});
