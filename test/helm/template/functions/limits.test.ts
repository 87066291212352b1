import { expect, it } from "vitest";
import { render, renderNearLimit } from "../ours.js";

const CYCLE = `{{ $v := dict }}{{ $_ := set $v "self" $v }}`;
/** Sixty levels that each hold the next twice: small in memory, but endless to walk. */
const doubling = (name: string) =>
  `{{ ${name} := dict "a" 1 }}{{ range until 60 }}{{ ${name} = dict "a" ${name} "b" ${name} }}{{ end }}`;
const WALKS = ["toYaml", "toYamlPretty", "toJson", "toToml", "deepCopy", "toString"];

it.each([
  `{{ repeat 9999999999 "a" }}`,
  `{{ indent 9999999999 "a" }}`,
  `{{ repeat 100000 "\\n" | nindent 100000 }}`,
  `{{ repeat 100000 "a" | replace "a" (repeat 100000 "b") }}`,
  `{{ repeat 100000 "a" | replace "" (repeat 100000 "b") }}`,
  `{{ repeat 100000 "a" | wrapWith 1 (repeat 100000 "b") }}`,
  `{{ until 100000 | join (repeat 100000 "b") }}`,
  `{{ regexReplaceAll "a" (repeat 100000 "a") (repeat 100000 "b") }}`,
  `{{ regexReplaceAll ".+" (repeat 100000 "a") (repeat 100000 "$0") }}`,
  `{{ regexMatch (repeat 20000 "a") "a" }}`,
  `{{ repeat 2000000 "a" | splitList "" }}`,
  `{{ until 9999999999 }}`,
  `{{ untilStep 0 9999999999 2 }}`,
  `{{ seq -9999999999 }}`,
  `{{ randAlpha 9999999999 }}`,
  `{{ randBytes 9999999999 }}`,
  `{{ $l := list 1 }}{{ range until 40 }}{{ $l = concat $l $l }}{{ end }}`,
  `{{ until 100000 | uniq }}`,
  // Each search reads to the end of the text before it settles for one letter.
  `{{ regexFindAll "a.*z|a" (repeat 20000 "a") -1 }}`,
  `{{ range 50000 }}{{ $_ := fromJson "[" }}{{ end }}`,
  `{{ range 50000 }}{{ $_ := divf 1e308 5e-324 }}{{ end }}`,
  ...WALKS.map((name) => `${CYCLE}{{ ${name} $v }}`),
  `${CYCLE}{{ merge $v $v }}`,
  ...["toYaml", "deepCopy"].map((name) => `${doubling("$v")}{{ ${name} $v }}`),
  `${doubling("$v")}${doubling("$w")}{{ deepEqual $v $w }}`,
  `{{ printf "%s%s" (repeat 999 "[") (repeat 999 "]") | fromJsonArray }}`,
])("refuses %s", async (template) => {
  await expect(renderNearLimit(template, 2_000_000)).rejects.toMatchObject({
    code: "LIMIT_EXCEEDED",
  });
});

it("matches a pattern that would make a backtracking engine hang", async () => {
  expect(await render(`{{ repeat 5000 "a" | printf "%s!" | regexMatch "^(a+)+$" }}`)).toBe("false");
});

it.each([
  [`contains $part $text`, "false"],
  [`print $text $part | replace $part "" | len`, "9000000"],
  [`print $text $part | splitList $part | len`, "2"],
])("searches for a long part without starting over at each byte: %s", async (pipeline, result) => {
  const start = `{{ $part := print "ab" (repeat 900000 "a") }}{{ $text := repeat 9000000 "a" }}`;
  expect(await render(`${start}{{ ${pipeline} }}`)).toBe(result);
});

it.each(["env", "expandenv"])("has no %s", async (name) => {
  await expect(render(`{{ ${name} "HOME" }}`)).rejects.toThrow(name);
});

it.each([
  `mustFromJson .`,
  `semver .`,
  `mustToDate "2006" .`,
  `mustDateModify . now`,
  `mustRegexMatch . ""`,
  `urlParse .`,
  `genCAWithKey "a" 1 .`,
  `decryptAES . .`,
])("does not quote the argument when %s fails", async (pipeline) => {
  const error = await render(`{{ ${pipeline} }}`, "(hunter2:%").catch((thrown) => thrown);
  expect(error.code).toBe("RENDER_FAILED");
  expect(error.message).not.toContain("hunter2");
});
