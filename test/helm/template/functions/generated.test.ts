import fc from "fast-check";
import { beforeAll, describe, expect, it } from "vitest";
import { Budget } from "../../../../src/helm/template/limits.js";
import { fromPlain } from "../plain.js";
import type { Dict, Value } from "../../../../src/helm/template/value.js";
import { helmOutputsFor } from "../oracle.js";
import { call, functions, loadLibraries } from "../ours.js";
import { sampling } from "../../../support/sampling.js";

beforeAll(loadLibraries);

const toJson = (value: Value) => functions.toJson.run(value, new Budget());

function madeOf(pieces: readonly string[], maxLength: number) {
  return fc
    .array(fc.constantFrom(...pieces), { maxLength, size: "max" })
    .map((chosen) => chosen.join(""));
}

async function agree<T>(
  arbitrary: fc.Arbitrary<T>,
  numRuns: number,
  template: string,
  ours: (input: T) => unknown,
) {
  const inputs = fc.sample(arbitrary, sampling(numRuns));
  const expected = await helmOutputsFor(template, inputs);
  expect(expected).toHaveLength(inputs.length);
  const disagreements = inputs
    .map((input, at) => ({ input, helm: expected[at], ours: ours(input) }))
    .filter((result) => result.helm !== result.ours)
    .sort((a, b) => a.helm.length - b.helm.length);
  expect(disagreements.slice(0, 4).map((result) => JSON.stringify(result))).toEqual([]);
}

describe("writing generated values", () => {
  const words = ["word", "lengthier-word", "é", " ", " ", " ", " "];
  const signs = [..." \n\t\r'\"\\#:-?,[]{}&*!|>%@`<=~", "---", "...", ": ", " #"];
  const rare = [..."\0\x1b\x85\xa0\u2028\u2029\ufeff\ufffd😀中"];
  const text = fc.oneof(
    madeOf([..."0189_.-+:eExob", "0x", "0b", "0o"], 5),
    fc.constantFrom("yes", "No", "oN", "NULL", ".inf", "-.INF", ".NaN", "1e999", "190:20:30.15"),
    madeOf(["2001-1-2", "2001-02-30", "T", "t", " ", "3:4:5", ".5", "Z", "+01:00"], 4),
    madeOf([...words, ...signs, ...rare], 4),
    madeOf(words, 70),
    madeOf([...words, ...words, ...words, "'", "\n"], 50),
    madeOf([...words, ...words, ...words, ...words, ...words, ...words, ...rare, '"'], 60),
  );
  const number = fc.oneof(
    fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0),
    fc.tuple(fc.integer(), fc.integer({ min: -12, max: 14 })).map(([m, e]) => Number(`${m}e${e}`)),
  );
  // Digits never precede a letter, where Helm's order is not transitive and so varies by run.
  const name = fc
    .tuple(madeOf([..."aBé_-."], 2), madeOf([..."0019"], 3))
    .map((key) => key.join(""));
  const key = fc.oneof(
    name,
    name,
    madeOf([...words, ...signs, "\u2028", "😀"], 3),
    madeOf(words, 45),
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof({ arbitrary: text, weight: 8 }, number, fc.constantFrom(null, true)),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(key, tie("value"), { maxKeys: 4 }),
    ),
  }));

  it.each(["toYaml", "toYamlPretty", "toJson", "toPrettyJson", "toRawJson"])("%s", (name) =>
    agree(value, name.includes("Yaml") ? 2000 : 300, `{{ ${name} . }}`, (data) => call(name, data)),
  );

  it("toToml", () =>
    agree(fc.dictionary(key, value, { maxKeys: 3 }), 400, "{{ toToml . }}", (data) =>
      call("toToml", data),
    ));

  it.each(["toYaml", "toYamlPretty"])("%s orders any two keys", (name) => {
    const awkward = madeOf([..."0019aZ_.é"], 5);
    const pair = fc
      .tuple(awkward, awkward, awkward)
      .map(([start, a, b]) => ({ [start + a]: 1, [start + b]: 2 }));
    return agree(pair, 1000, `{{ ${name} . }}`, (data) => call(name, data));
  });
});

describe("generated arguments", () => {
  const results = (names: readonly string[], args = ".") =>
    names.map((name) => `{{ ${name} ${args} }}`).join("|");

  it("change case and shape", () => {
    const names = [
      "snakecase",
      "kebabcase",
      "camelcase",
      "title",
      "untitle",
      "swapcase",
      "initials",
      "nospace",
      "trim",
    ];
    return agree(madeOf([..."abABC12_- .$éÉ中"], 8), 2000, results(names), (text) =>
      names.map((name) => call(name, text)).join("|"),
    );
  });

  it("are read as numbers, paths and encodings", () => {
    const names = ["int", "atoi", "base", "dir", "clean", "ext", "b64dec", "b32dec"];
    const text = fc.oneof(
      madeOf([..."0017_.-+xb"], 5),
      madeOf([..."a./"], 7),
      madeOf([..."MEA==\n", "AAAA", "==="], 7),
    );
    return agree(text, 2000, results(names), (input) =>
      names.map((name) => call(name, input)).join("|"),
    );
  });

  it.each(["merge", "mergeOverwrite"])("%s changes the same maps", (name) => {
    const { dict } = fc.letrec((tie) => ({
      dict: fc.record({ a: tie("item"), b: tie("item") }, { requiredKeys: [] }),
      item: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom(null, 0, 1, "", "x", false, true, [], [1], [2], {}),
        tie("dict"),
      ),
    }));
    const template = `{{ $_ := ${name} (index . 0) (index . 1) (index . 2) }}{{ toJson . }}`;
    return agree(fc.tuple(dict, dict, dict), 1500, template, (dicts) => {
      const [target, ...sources] = fromPlain(dicts) as Dict[];
      functions[name].run(target, sources, new Budget());
      return toJson([target, ...sources]);
    });
  });

  it("are matched, split and replaced", () => {
    const pattern = madeOf(
      ["a", "a*", "b?", "(a|é)", "(b*)", ".", "^", "$", "\\b", "|", "[^a]+?"],
      3,
    );
    const template = `{{ regexReplaceAll .p .t "<$1>" }}{{ regexSplit .p .t 3 | toJson }}{{ regexFindAll .p .t -1 | toJson }}`;
    return agree(
      fc.record({ p: pattern, t: madeOf([..."aab é\n"], 5) }),
      1000,
      template,
      ({ p, t }) => {
        const lists = [call("regexSplit", p, t, 3), call("regexFindAll", p, t, -1)];
        const json = lists.map(toJson);
        return [call("regexReplaceAll", p, t, "<$1>"), ...json].join("");
      },
    );
  });
});
