import fc from "fast-check";

export const OPTIONS = ["setValues", "setStringValues", "setJsonValues", "setLiteralValues"];

const key = fc.constantFrom("a", "a", "b", "é", "x\\.y", "__proto__", "a b");
const step = fc.oneof(
  key.map((name) => `.${name}`),
  fc.constantFrom("[0]", "[1]", "[2]"),
);
const value = fc.constantFrom(
  ...["", "1", "0", "-5", "+5", "007", "-007", "1.5", "1e3", "0x10", "9223372036854775807"],
  ...["9223372036854775808", "true", "FALSE", "Null", "yes", "a\\,b", "a=b", "\\n", " x ", "[]"],
  ...["{}", "{1,a,null}", "{a\\},b}", '"q"', '{"k":[1,"}"]}', "[1, 2]", "null"],
);
export const wellFormed = fc
  .array(fc.tuple(key, fc.array(step, { maxLength: 3 }), value), { minLength: 1, maxLength: 3 })
  .map((parts) => parts.map(([head, steps, end]) => `${head}${steps.join("")}=${end}`).join(","));
export const scrambled = fc
  .array(fc.constantFrom(..."ab1..==,[]{}\\ ", "[0]", "[1]", "a=", "null"), { maxLength: 7 })
  .map((pieces) => pieces.join(""));
