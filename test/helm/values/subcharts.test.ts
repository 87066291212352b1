import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { isRecord } from "../../../src/core/object.js";
import { helm3 } from "../../support/programs.js";
import { tempFile } from "../../support/temp.js";
import {
  chartFolder,
  expectBothRefuse,
  expectSameAsHelm,
  flagsFor,
  helmTemplate,
  type Options,
  ourText,
  showing,
  subchart,
} from "../render/oracle.js";
import { sampling } from "../../support/sampling.js";

const dump = { "templates/a.yaml": showing(".Values", ".Chart.Dependencies") };
const withValues = (values) => ({ ...dump, "values.yaml": JSON.stringify(values) });
const wish = (name, more = {}) => ({ name, version: "1.0.0", ...more });

/** What each template that `dump` gave shows, by its path. */
const shown = (text: string) =>
  Object.fromEntries(
    Array.from(text.matchAll(/^# Source: (.*)\n# (.*)\n# (.*)/gm), ([, path, values, wishes]) => [
      path,
      [JSON.parse(values), JSON.parse(wishes)],
    ]),
  );

/**
 * Helm 4's values without those that Helm 3 removes. Helm 3 also passes a global null on, even over
 * values that are no defaults, so where it holds one, the key may be there or not.
 */
function withoutRemoved(four, three, ours) {
  if (!isRecord(four) || !isRecord(three) || !isRecord(ours)) return four;
  const kept = Object.entries(four).filter(
    ([key, item]) => item === null || key in (three[key] === null ? ours : three),
  );
  return Object.fromEntries(
    kept.map(([key, item]) => [key, withoutRemoved(item, three[key], ours[key])]),
  );
}

/**
 * Helm 4.2.0 forgets to let a null in a chart's values remove a subchart's default. So our values
 * are those of Helm 4, less what Helm 3 removes.
 */
async function expectHelmsValues(chart: string, options: Options = {}) {
  const [four, three, ours] = await Promise.all([
    helmTemplate(chart, options).then(({ stdout }) => shown(stdout)),
    helm3(["template", "rel", chart, ...flagsFor(options)]).then(({ stdout }) => shown(stdout)),
    ourText(chart, options).then(shown),
  ]);
  expect(Object.keys(ours)).toEqual(Object.keys(four));
  for (const [path, [values, wishes]] of Object.entries(four)) {
    expect(ours[path], path).toEqual([
      withoutRemoved(values, three[path][0], ours[path][0]),
      wishes,
    ]);
  }
  return ours;
}

describe.concurrent("subcharts", () => {
  it.each([true, false])(
    "lose a default to their parent's null (declared: %s)",
    async (declared) => {
      const defaults = { limit: 1, m: { a: 1, b: 1 }, global: { g: 1, h: 1 } };
      const parent = {
        sub: { limit: null, m: { a: null }, leaf: { x: null } },
        global: { g: null },
      };
      const chart = chartFolder(
        {
          ...withValues(parent),
          ...subchart("sub", {
            ...withValues(defaults),
            ...subchart("leaf", withValues({ x: 1 })),
          }),
        },
        declared ? { dependencies: [wish("sub")] } : {},
      );
      const [values] = (await expectHelmsValues(chart))["demo/charts/sub/templates/a.yaml"];
      expect(values).toEqual({ m: { b: 1 }, global: { h: 1 }, leaf: { global: { h: 1 } } });
      await expectHelmsValues(chart, { setValues: ["sub.limit=2"] });
    },
  );

  it.each([true, false])("lose defaults to nulls at any level (declared: %s)", (declared) => {
    const parent = { t: null, m: { a: null, b: 1, c: 1, l: [null] }, top: 1, sub: { a: null } };
    const chart = chartFolder(
      {
        ...withValues(parent),
        ...subchart("sub", withValues({ a: 1, b: 1, m: { c: 1, d: null } })),
      },
      declared ? { dependencies: [wish("sub")] } : {},
    );
    const setValues = ["t=null,top=null,new=null,m.a=null,m.b=null,sub.b=null,sub.m.c=null"];
    return Promise.all([expectHelmsValues(chart), expectHelmsValues(chart, { setValues })]);
  });

  it("are turned on and off by tags and conditions", async () => {
    const dependencies = [
      wish("sub", { alias: "plain" }),
      wish("sub", { alias: "tag-off", tags: ["off", "unset"] }),
      wish("sub", { alias: "tag-on", tags: ["off", "on"] }),
      wish("sub", { alias: "overruled", tags: ["off"], condition: "missing,text,yes" }),
      wish("sub", { alias: "spaced", condition: "missing, no" }),
      wish("sub", { alias: "own", condition: "own.enabled" }),
      { name: "unversioned", alias: "ignored", condition: "yes" },
      { name: "old", version: "^2", condition: "no" },
    ];
    const inner = {
      dependencies: [
        wish("leaf", { condition: "leaf.on", alias: "twig" }),
        wish("leaf", { condition: "leaf.on" }),
      ],
    };
    const chart = chartFolder(
      {
        ...withValues({ tags: { on: true, off: false }, text: "false", yes: true, no: false }),
        ...subchart("sub", { ...withValues({ enabled: false }), ...subchart("leaf", dump) }, inner),
        ...subchart("unversioned", dump),
        ...subchart("old", dump),
        ...subchart("undeclared", dump),
      },
      { dependencies },
    );
    const text = await expectSameAsHelm(chart, { setValues: ["plain.leaf.on=false"] });
    expect(text).toContain("demo/charts/tag-on/charts/twig/");
    expect(text).not.toContain("demo/charts/tag-off/");
  });

  it("export defaults that lose to the parent's own and to earlier imports", async () => {
    const exports = { first: { a: 1, b: 1 }, second: { a: 2, b: 2, c: 2 } };
    const chart = chartFolder(
      {
        ...withValues({ a: 0 }),
        ...subchart("sub", { "values.yaml": JSON.stringify({ exports }) }),
      },
      { dependencies: [wish("sub", { "import-values": ["first", "second", "missing"] })] },
    );
    expect(await expectSameAsHelm(chart)).toContain('{"a":0,"b":1,"c":2,');
  });

  it("lend only their defines if they are libraries", async () => {
    const library = {
      "templates/_a.tpl": '{{ define "x" }}lent{{ end }}',
      "templates/b.yaml": "{{ broken",
    };
    const chart = chartFolder({
      "templates/a.yaml": '# {{ include "x" . }}',
      ...subchart("common", library, { type: "library" }),
      "charts/_unused/x": "",
    });
    expect(await expectSameAsHelm(chart)).toContain("# lent");
  });

  it("are listed in requirements.yaml by old charts", () =>
    expectSameAsHelm(
      chartFolder(
        {
          "templates/a.yaml": showing(".Chart", ".Files", ".Values"),
          "requirements.yaml": JSON.stringify({ dependencies: [wish("sub", { alias: "other" })] }),
          ...subchart("sub", dump),
        },
        { apiVersion: undefined },
      ),
    ));

  const table = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, 1, 2, 3, [null]),
      tie("map"),
      tie("map"),
    ),
    map: fc.dictionary(fc.constantFrom("a", "b"), tie("value"), { maxKeys: 2 }),
  })).map;
  const section = (more = {}) =>
    fc.record({ a: table, b: fc.option(table), global: table, ...more }, { requiredKeys: [] });
  // Where two imports overlap, helm also changes the subchart that the first came from.
  const imports = fc.constantFrom(
    [],
    ["e"],
    [{ child: "a", parent: "." }],
    [
      { child: "a", parent: "b" },
      { child: "b", parent: "a.b" },
    ],
  );
  const family = fc.record({
    supplied: section({ leaf: section() }),
    above: section({ leaf: section() }),
    middle: section({ leaf: section() }),
    leaf: section({ exports: fc.record({ e: table }) }),
    imports: fc.option(imports),
  });

  it.each([
    { listed: true, overridden: false },
    { listed: false, overridden: false },
    { listed: true, overridden: true },
    { listed: false, overridden: true },
  ])("get the values that helm gives generated families: %j", ({ listed, overridden }) => {
    const families = fc.sample(family, sampling(40));
    const [above] = fc.sample(section(), { ...sampling(1), numRuns: 1 });
    // Deep globals pass between siblings, and helm takes unlisted ones in a random order.
    if (!listed) delete above.global;
    const each = (part) =>
      Object.fromEntries(families.map((one, index) => [`c${index}`, one[part]]));
    const files = families.map(({ middle, leaf, imports }, index) =>
      subchart(
        `c${index}`,
        { ...withValues(middle), ...subchart("leaf", withValues(leaf)) },
        imports ? { dependencies: [wish("leaf", { "import-values": imports })] } : {},
      ),
    );
    const chart = chartFolder(
      Object.assign(withValues({ ...(overridden ? above : {}), ...each("above") }), ...files),
      listed ? { dependencies: families.map((_, index) => wish(`c${index}`)) } : {},
    );
    return expectHelmsValues(chart, {
      valuesFiles: [tempFile("values.json", JSON.stringify(each("supplied")))],
    });
  });

  it("must be given a map", async () => {
    const error = await expectBothRefuse(chartFolder(subchart("sub")), {
      setValues: ["sub=false"],
    });
    expect(error).toMatchObject({
      code: "INVALID_VALUES",
      message: expect.stringContaining("sub must be a map"),
    });
  });

  it("must be present if they are declared", async () => {
    const error = await expectBothRefuse(chartFolder({}, { dependencies: [wish("db")] }));
    expect(error).toMatchObject({
      code: "INVALID_CHART",
      message: expect.stringContaining("depends on db"),
    });
  });
});
