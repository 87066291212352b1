import fc from "fast-check";
import { expect } from "vitest";
import { hasCode } from "../../../src/core/error.js";
import { createHelmFunctions } from "../../../src/helm/template/functions/index.js";
import { builtins } from "../../../src/helm/template/run/builtins.js";
import { fuzz } from "../../support/fuzz/fuzz.js";
import { maybe, nearTemplates, printfTemplates, programs } from "./generators.js";
import { VALUES } from "./oracle.js";
import { render } from "./ours.js";

/** The engine reports V8's own `RangeError` as a limit, which would hide a bug. */
const OUR_LIMITS = /: (?:a|the) [\w ,]+ over \d|too deeply/;

async function take(template: string) {
  try {
    await render(template, { Values: VALUES });
  } catch (error) {
    if (hasCode(error, "LIMIT_EXCEEDED")) expect(error.message).toMatch(OUR_LIMITS);
    throw error;
  }
}

const pieces = [
  ...String.raw`a É 0 1 9 - + . , : / % $ * ( ) [ ] { } = # ? @ & ! | \\ \" \n \x00 \xff \u2028`.split(
    " ",
  ),
  ..."2006 01 _2 002 15 MST Z07:00 .999 1h 1e999 0x 1.2.3 Asia/Tokyo http:// %v %d null".split(" "),
  ...[" ", ": ", "- ", "a = "],
];
const string = fc
  .array(fc.constantFrom(...pieces), { maxLength: 5 })
  .map((each) => `"${each.join("")}"`);
const int = fc.constantFrom(
  ..."0 1 2 -1 -7 64 400 4294967296 9223372036854775807 -9223372036854775808".split(" "),
);
const float64 = fc.constantFrom(
  "0.5",
  "-0.0",
  "1e308",
  "5e-324",
  '(float64 "NaN")',
  '(float64 "-Inf")',
);
const map = fc.constantFrom(
  "nil",
  "dict",
  ".Values",
  ".Values.map",
  '(urlParse "a://b@c/d")',
  "$cycle",
);
const list = fc.constantFrom("nil", "list", ".Values.list", '(list "::1")', "(rest list)");
const time = fc.oneof(
  fc.constant("now"),
  fc.constant('(toDate "" "x")'),
  int.map((years) => `(now.AddDate ${years} 0 0)`),
);
const duration = time.map((other) => `(now.Sub ${other})`);
const version = fc.constantFrom('(semver "1.2.3-a+b")', '(semver "18446744073709551615")');
const other = fc.constantFrom(
  "true",
  "2i",
  ".missing",
  '(split "" "ab")',
  "(until 3)",
  '(index "a" 0)',
);
const any = fc.oneof(string, int, float64, map, list, time, duration, version, other);
const ARGUMENTS = { string, int, uint32: int, float64, map, list, bool: fc.constant("true") };

/** These take a tenth of a second each. */
const SLOW = /^(?:gen(?:CA|SelfSignedCert|SignedCert|PrivateKey)|bcrypt|htpasswd)$/;

const functionCalls = fc
  .constantFrom(
    ...Object.entries({ ...builtins, ...createHelmFunctions() }).filter(
      ([name]) => !SLOW.test(name),
    ),
  )
  .chain(([name, { fixed, variadic }]) =>
    fc
      .tuple(
        fc.tuple(...fixed.map((type) => ARGUMENTS[type] ?? any)),
        fc.array(ARGUMENTS[variadic] ?? any, { maxLength: variadic ? 3 : 0 }),
      )
      .map((operands) => `${name} ${operands.flat().join(" ")}`),
  );
const methodCalls = fc
  .tuple(
    fc.oneof(time, duration, version),
    fc.constantFrom(
      ..."Add Round Truncate Format Sub Compare Abs Month IncMajor SetPrerelease".split(" "),
    ),
    maybe(fc.oneof(string, int, any)),
  )
  .map(([receiver, method, operand]) => `(${receiver}).${method} ${operand}`);
const calls = fc
  .tuple(
    fc.oneof({ arbitrary: functionCalls, weight: 9 }, methodCalls),
    fc.constantFrom(
      "print",
      "toYaml",
      "toYamlPretty",
      "toJson",
      "toToml",
      "int",
      'date "Jan 2 MST"',
    ),
  )
  .map(
    ([call, next]) =>
      `{{ $cycle := dict }}{{ $_ := set $cycle "a" $cycle }}{{ ${call} | ${next} }}`,
  );

const codes = ["RENDER_FAILED", "LIMIT_EXCEEDED"] as const;

fuzz("generated programs render", {
  inputs: fc.oneof(programs, nearTemplates, printfTemplates),
  runs: 100,
  codes,
  take,
});
fuzz("calls of any function render", { inputs: calls, runs: 600, codes, take });
