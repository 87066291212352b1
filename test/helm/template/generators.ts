import fc from "fast-check";
import { VALUES } from "./oracle.js";

const words = (text: string) => fc.constantFrom(...text.split(" "));
const joined = (separator: string, ...parts: fc.Arbitrary<string>[]) =>
  fc.tuple(...parts).map((texts) => texts.join(separator));
const some = (part: fc.Arbitrary<string>, minLength: number, maxLength: number, separator = "") =>
  fc.array(part, { minLength, maxLength }).map((texts) => texts.join(separator));
export const maybe = (part: fc.Arbitrary<string>) => fc.oneof(fc.constant(""), part);
/** A template literal whose holes are arbitraries. */
const fill = (texts: TemplateStringsArray, ...holes: fc.Arbitrary<string>[]) =>
  fc.tuple(...holes).map((values) => String.raw({ raw: texts }, ...values));

const float = fc.oneof(
  fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value.toExponential()),
  fc.integer({ min: -20_000, max: 20_000 }).map((value) => (value / 16).toFixed(4)),
  words("0.0 -0.0 1e6 999999.5 1e-4 1e21 9.995 0.1"),
);
const literal = fc.oneof(
  float,
  words("0 1 2 -1 97 233 0x1F600 55296 -9223372036854775808 true false 'a' 1.5-2i"),
  words(String.raw`"" "a" "b" "k" "héllo" "\xff\n" "<a&'>" "\u00ad\U0001F600" ${"`\\`"}`),
);
const field = fc.constantFrom(
  ...[...Object.keys(VALUES), "missing", "map.a", "map.B.deep", "map.missing"].map(
    (path) => `$.Values.${path}`,
  ),
);
const printable = fc.oneof(
  literal,
  field,
  fc.constantFrom(
    "nil",
    "(int64 -7)",
    '(index "a" 0)',
    "(until 2)",
    '(splitList "," "a,b")',
    '(float64 "NaN")',
    '(float64 "Inf")',
  ),
);

const size = fc.oneof(words("0 1 2 3 7 12 20"), words("0 5 17 * [1]* [2]"));
const directive = fill`%${some(fc.constantFrom(..."+-# 0"), 0, 3)}${maybe(size)}${maybe(fill`.${maybe(size)}`)}${fc.oneof(
  { weight: 12, arbitrary: fc.constantFrom(..."vvvTtbcdoOqxXUeEfFgGs") },
  words("% é [1]v [2]d [9]s [ [] w"),
)}`;

/** Many calls of `printf`, which never fails. */
export const printfTemplates = some(
  fc.oneof(
    { weight: 3, arbitrary: fill`{{ printf "${directive}" ${printable} }}\n` },
    fill`{{ printf "${some(directive, 1, 3, "|")}" ${some(printable, 0, 4, " ")} }}\n`,
  ),
  20,
  20,
);

function operand(depth: number): fc.Arbitrary<string> {
  const simple = fc.oneof(literal, field, words(". $a $b"), words(". $a $b nil .k $a.k"));
  if (depth === 0) return simple;
  return fc.oneof(
    { weight: 2, arbitrary: simple },
    fill`(${pipeline(depth - 1)})${words("     .k")}`,
  );
}

function pipeline(depth: number) {
  const one = operand(depth);
  const command = fc.oneof(
    { weight: 3, arbitrary: one },
    {
      weight: 3,
      arbitrary: fill`${words("and or print println list html js urlquery")} ${some(one, 1, 3, " ")}`,
    },
    fill`${words("not typeOf kindOf len")} ${one}`,
    fill`${words("eq ne lt le gt ge index default")} ${one} ${one}`,
    fill`${words('include~"t" tpl~"{{.}}" dict~"k"').map((text) => text.replace("~", " "))} ${one}`,
  );
  return joined(
    "",
    command,
    maybe(fill` | ${fc.constantFrom("not", "print 1", "and 1", "or 0", "list", "typeOf")}`),
  );
}

const expression = pipeline(2);
const action = (inside: fc.Arbitrary<string>) =>
  fill`${fc.constantFrom("{{", "{{ ", "{{- ")}${inside}${fc.constantFrom("}}", " }}", " -}}")}`;

function statements(depth: number, inLoop: boolean): fc.Arbitrary<string> {
  const simple = [
    fc.constantFrom("x", " ", "\n y\t", "é ", "{{/* c */}}", "{{- /* c */ -}}"),
    action(expression),
    action(words("$a $b")),
    action(fill`${words("$a $b")} ${words(":= =")} ${expression}`),
    action(fill`template "t" ${expression}`),
    ...(inLoop ? [action(words("break continue"))] : []),
  ];
  if (depth === 0) return some(fc.oneof(...simple), 0, 2);
  const body = statements(depth - 1, inLoop);
  const ending = fill`${maybe(fill`{{ else }}${body}`)}${action(words("end"))}`;
  const choice = (keyword: string) => {
    const test = fill`${words(keyword)} ${maybe(words("$a:="))}${expression}`;
    return fill`${action(test)}${body}${maybe(fill`{{ else ${test} }}${body}`)}${ending}`;
  };
  const collection = words(
    "$.Values.list $.Values.map $.Values.none $.Values.missing 3 0 (until~2)",
  ).map((text) => text.replace("~", " "));
  const loop = fill`{{ range ${fc.constantFrom("", "$a :=", "$a, $b :=", "$b =", "$b, $a =")} ${collection} }}${statements(depth - 1, true)}${ending}`;
  return some(fc.oneof(...simple, choice("if"), choice("with"), loop, loop), 1, 3);
}

/** Templates that parse. Some fail as they run. */
export const programs = fill`{{ define "t" }}<{{ . }}>{{ end }}{{ $a := 1 }}{{ $b := "b" }}{{ with .Values.map }}${statements(2, false)}{{ end }}`;

const fragment = fc.oneof(
  words(String.raw`{{ }} {{- -}} /* */ ( ) | , := = . $ $a .k " ' \ ${"`"} - + _ 0 1 0x e p i é`),
  words('if else end range with define block template break print nil true "a"'),
  fc.constantFrom(" ", " ", "\n", "}}{{"),
);

/** Text that is nearly a template. */
export const nearTemplates = fc.oneof(
  fill`{{ with 1 }}{{${some(fragment, 1, 5)}}}{{ end }}`,
  fill`{{ ${words("1 0 - . 0x 0b 0o")}${some(fc.constantFrom(..."0189_.eEpxfi+-"), 1, 5)} }}`,
  fc
    .tuple(programs, fc.nat(1000), fc.nat(2), maybe(fragment))
    .map(([program, place, cut, inserted]) => {
      const at = place % program.length;
      return program.slice(0, at) + inserted + program.slice(at + cut);
    }),
);
