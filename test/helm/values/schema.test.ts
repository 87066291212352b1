import { describe, expect, it } from "vitest";
import { renderChart } from "../../../src/helm/render-chart.js";
import { serve } from "../chart/servers.js";
import {
  chartFolder,
  expectBothRefuse,
  failureOf,
  helmTemplate,
  subchart,
} from "../render/oracle.js";

const check = (schema, values = {}, more = {}) =>
  renderChart({
    name: "a",
    chart: chartFolder({ "values.schema.json": JSON.stringify(schema) }),
    values,
    ...more,
  });

const DRAFTS = [
  "http://json-schema.org/draft-04/schema#",
  "http://json-schema.org/draft-06/schema#",
  "http://json-schema.org/draft-07/schema#",
  "https://json-schema.org/draft/2019-09/schema",
  "http://json-schema.org/schema#",
];
const FORMATS =
  "date time date-time duration email hostname ipv4 ipv6 uri uri-reference uuid json-pointer other";
const SAMPLES = [
  ...[
    true,
    0,
    1,
    2.5,
    0.3,
    10,
    "",
    "a",
    "ab",
    "😀",
    "a b",
    "a@b.c",
    "10.0.0.1",
    "::1",
    "/a~",
    "P1DT2H",
  ],
  ...[
    "2024-02-29",
    "2023-02-29",
    "2024-02-29T10:00:00Z",
    "10:00:00+01:00",
    "https://a/b",
    "http://a b/",
  ],
  "123e4567-e89b-12d3-a456-426614174000",
  ...[
    [],
    [1],
    [1, 1],
    [1, "a"],
    ["a", null],
    [
      { a: 1, b: 2 },
      { b: 2, a: 1 },
    ],
  ],
  ...[
    {},
    { a: 1 },
    { a: "x" },
    { b: 1 },
    { a: 1, b: 2 },
    { ab: 1 },
    { a: { a: 1 } },
    { constructor: 1 },
  ],
];
const number = { type: "number" };

function rulesFor(draft: string) {
  const age = DRAFTS.indexOf(draft);
  return [
    ...["integer", "number", "string", "object", ["array", "boolean"]].map((type) => ({ type })),
    ...FORMATS.split(" ").map((format) => ({ format })),
    { enum: [1, "a", { a: 1 }, [1]] },
    { const: { b: 2, a: 1 } },
    { minimum: 1, maximum: 2.5 },
    age === 0
      ? { minimum: 1, exclusiveMinimum: true }
      : { exclusiveMinimum: 0, exclusiveMaximum: 10 },
    { multipleOf: 0.1 },
    { multipleOf: 2 },
    { minLength: 1, maxLength: 1 },
    { pattern: "^[[:alpha:]]\\pL$" },
    { minItems: 1, maxItems: 1 },
    { uniqueItems: true },
    { items: number },
    age < 4 ? { items: [number], additionalItems: false } : { prefixItems: [number], items: false },
    { contains: number, maxContains: 1 },
    { contains: number, unevaluatedItems: false },
    { required: ["a", "constructor"] },
    { minProperties: 1, maxProperties: 1 },
    { properties: { a: number }, patternProperties: { "^b": number }, additionalProperties: false },
    { additionalProperties: number },
    { propertyNames: { maxLength: 1 } },
    { dependencies: { a: ["b"], b: { required: ["a"] } } },
    { dependentRequired: { a: ["b"] }, dependentSchemas: { ab: { maxProperties: 0 } } },
    { anyOf: [{ properties: { a: number } }, { required: ["b"] }], unevaluatedProperties: false },
    { allOf: [number, { minimum: 1 }] },
    { oneOf: [number, { type: "integer" }, { type: "string" }] },
    { not: number },
    { if: number, then: { minimum: 2 }, else: { type: "string" } },
    { $ref: "#/definitions/a~1b%20c", maximum: 1 },
    { $ref: "#/definitions/tree" },
    { $ref: "#named" },
    { $ref: "https://example.com/inner.json" },
  ];
}

describe.concurrent("values.schema.json", () => {
  it.each(DRAFTS)("refuses the values that helm refuses under %s", async ($schema) => {
    const rules = rulesFor($schema);
    const id = $schema === DRAFTS[0] ? "id" : "$id";
    const definitions = {
      "a/b c": number,
      tree: { type: ["object", "integer"], additionalProperties: { $ref: "#/definitions/tree" } },
      named: {
        ...(DRAFTS.indexOf($schema) < 3 ? { [id]: "#named" } : { $anchor: "named" }),
        type: "array",
      },
      inner: {
        [id]: "https://example.com/inner.json",
        allOf: [{ $ref: "#/definitions/text" }],
        definitions: { text: { type: "string" } },
      },
    };
    const byRule = (make) =>
      Object.fromEntries(rules.map((rule, index) => [`r${index}`, make(rule)]));
    const chart = chartFolder({
      "values.schema.json": JSON.stringify({
        $schema,
        definitions,
        properties: byRule((items) => ({ items })),
      }),
      "values.yaml": JSON.stringify(byRule(() => [...SAMPLES, null])),
    });
    const { stderr } = await helmTemplate(chart, {}, { allowFailure: true });
    const { violations } = await failureOf(renderChart({ name: "a", chart }));
    const cases = (text, pattern) =>
      new Set(
        [...text.matchAll(pattern)].map(([, rule, sample]) =>
          JSON.stringify([rules[rule], SAMPLES[sample]]),
        ),
      );
    // Helm gives no path for a bad key.
    const comparable = (found) =>
      [...found].filter((text) => !text.includes("propertyNames")).sort();
    const theirs = comparable(cases(stderr, /at '\/r(\d+)\/(\d+)/g));
    expect(theirs.length, stderr.slice(0, 500)).toBeGreaterThan(300);
    expect(
      comparable(cases(violations.map(({ path }) => path).join("\n"), /^r(\d+)\[(\d+)/gm)),
    ).toEqual(theirs);
  });

  it("lists every violation by path, subcharts' too, and quotes no value", async () => {
    const schema = {
      required: ["name"],
      properties: {
        image: { properties: { tag: {} }, additionalProperties: false },
        ports: { items: { type: "integer" } },
        labels: { propertyNames: { maxLength: 2 } },
        mode: { anyOf: [{ enum: ["a"] }, number] },
      },
    };
    const inner = { "values.schema.json": '{"properties":{"password":{"minLength":12}}}' };
    const chart = chartFolder(
      { "values.schema.json": JSON.stringify(schema), ...subchart("sub", inner) },
      { dependencies: [{ name: "sub", version: "1.0.0", alias: "db" }] },
    );
    const secret = "hunter2";
    const values = {
      image: { tags: 1 },
      ports: [1, secret],
      labels: { "a.b": 1 },
      mode: secret,
      db: { password: secret },
    };
    const error = await failureOf(renderChart({ name: "a", chart, values }));
    expect(error.code).toBe("INVALID_VALUES");
    expect(error.message.split("\n")).toEqual([
      "The schema of the chart demo finds 6 problems in the values:",
      "  - name is required",
      "  - image.tags is not a known key; did you mean tag?",
      "  - ports[1] must be an integer, not a string",
      '  - labels["a.b"] is not allowed as a key, which must have at most 2 characters',
      `  - mode fits none of the schema's forms: it must be one of "a"; or it must be a number, not a string`,
      "  - db.password must have at least 12 characters",
    ]);
  });

  it.each(["file:///other.json", "other.json", "#/missing"])(
    "does not follow the reference %s, and can be skipped",
    async ($ref) => {
      const error = await failureOf(check({ $ref }));
      expect(error).toMatchObject({
        code: "INVALID_CHART",
        message: expect.stringContaining($ref),
      });
      await expect(check({ $ref }, {}, { skipSchemaValidation: true })).resolves.toBeDefined();
    },
  );

  it.each([{ minimum: "5" }, { required: true }, { enum: "a" }, { properties: { b: "string" } }])(
    "is refused, as by helm, if it has %j, which would check nothing",
    async (a) => {
      const chart = chartFolder({ "values.schema.json": JSON.stringify({ properties: { a } }) });
      expect(await expectBothRefuse(chart, { setValues: ["a=1"] })).toMatchObject({
        code: "INVALID_CHART",
        message: expect.stringMatching(`"${Object.keys(a)[0]}" that is not .*, for a`),
      });
    },
  );

  it("answers for a pattern that would make a backtracking engine hang", async () => {
    const error = await failureOf(
      check({ properties: { a: { pattern: "^(a+)+$" } } }, { a: `${"a".repeat(5000)}!` }),
    );
    expect(error.violations).toEqual([{ path: "a", message: "must match the pattern ^(a+)+$" }]);
  });
});

describe("references", () => {
  /** The keys of `values` that each tool refuses. */
  async function refusedKeys(schema, values) {
    const chart = chartFolder({
      "values.schema.json": JSON.stringify(schema),
      "values.yaml": JSON.stringify(values),
    });
    const { stderr } = await helmTemplate(chart, {}, { allowFailure: true });
    const { violations } = await failureOf(renderChart({ name: "a", chart }));
    const keys = (paths) => [...new Set(paths)].sort();
    return {
      theirs: keys([...stderr.matchAll(/at '\/(\w+)/g)].map(([, key]) => key)),
      ours: keys(violations.map(({ path }) => /^\w+/.exec(path)[0])),
    };
  }

  it("follows remote ones as helm does, each in its own draft, and fetches a file once", async () => {
    const files = {
      "/v1/port.json": { $ref: "shared.json#/$defs/port" },
      "/v1/shared.json": {
        $defs: { port: { type: "integer" }, name: { $anchor: "n", maxLength: 2 } },
      },
      "/old.json": { $schema: DRAFTS[2], format: "ipv4" },
    };
    const { url, requests } = await serve(({ url }) => ({ body: JSON.stringify(files[url]) }));
    const rules = {
      port: { $ref: `${url}/v1/port.json` },
      name: { $ref: `${url}/v1/shared.json#n` },
      address: { $ref: `${url}/old.json` },
      schema: { $ref: DRAFTS[2] },
    };
    const schema = {
      patternProperties: Object.fromEntries(
        Object.entries(rules).map(([key, rule]) => [`^${key}`, rule]),
      ),
    };
    const good = { port: 1, name: "ab", address: "10.0.0.1", schema: {} };
    const bad = { port2: "1", name2: "abc", address2: "ten", schema2: 1 };
    const { theirs, ours } = await refusedKeys(schema, { ...good, ...bad });
    expect(theirs).toEqual(Object.keys(bad).sort());
    expect(ours).toEqual(theirs);

    requests.length = 0;
    await check(schema, good);
    expect(requests.map(({ url }) => url).sort()).toEqual(Object.keys(files).sort());
  });

  it.each([
    [
      "https://json-schema.org/draft/2020-12/schema",
      { $dynamicAnchor: "node" },
      { $dynamicRef: "#node" },
    ],
    [DRAFTS[3], { $recursiveAnchor: true }, { $recursiveRef: "#" }],
  ])("lets an outer schema extend an inner one under %s", async ($schema, anchor, child) => {
    const tree = { $id: "tree", ...anchor, properties: { size: number, child } };
    const strict = { $id: "strict", ...anchor, $ref: "tree", unevaluatedProperties: false };
    const schema = {
      $schema,
      $id: "https://example.com/root",
      $defs: { tree, strict },
      patternProperties: { "^loose": { $ref: "tree" }, "^strict": { $ref: "strict" } },
    };
    const typo = { child: { sise: 1 } };
    const values = { loose: typo, strict: typo, strictFine: { child: { size: 1 } } };
    expect(await refusedKeys(schema, values)).toEqual({ theirs: ["strict"], ours: ["strict"] });
  });

  it.each([
    [{ status: 404 }, "CHART_DOWNLOAD_FAILED"],
    [{ body: "<html>" }, "INVALID_CHART"],
  ])("fails, as helm does, if the server answers %j", async (answer, code) => {
    const { url } = await serve(() => answer);
    const chart = chartFolder({ "values.schema.json": `{"$ref": "${url}/a.json?token=hunter2"}` });
    const error = await expectBothRefuse(chart, {});
    expect(error).toMatchObject({ code, message: expect.stringContaining(`${url}/a.json`) });
    expect(error.message).not.toContain("hunter2");
  });

  it("stops at a chain of remote schemas with no end", async () => {
    const { url } = await serve(({ url }) => ({ body: `{"$ref": "${Number(url.slice(1)) + 1}"}` }));
    await expect(check({ $ref: `${url}/1` })).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
  });
});
