import fc from "fast-check";
import { layerToObject } from "../../../src/helm/values/layer.js";
import { readValues } from "../../../src/helm/values/supplied.js";
import { fuzz } from "../../support/fuzz/fuzz.js";
import { OPTIONS, scrambled, wellFormed } from "./set-generators.js";

const { signal } = new AbortController();
const option = fc.constantFrom(...OPTIONS);
const codes = ["INVALID_VALUES", "INVALID_OPTION", "LIMIT_EXCEEDED"] as const;
const take = async ([name, texts]) =>
  layerToObject((await readValues({ [name]: texts }, signal)).layer);

const assignments = fc
  .array(fc.oneof(scrambled, wellFormed, fc.string({ unit: "binary" })), { maxLength: 3 })
  .map((texts) => [...texts, "__proto__.x=1,constructor.prototype.x=1"]);

fuzz("assignments are read", { inputs: fc.tuple(option, assignments), runs: 1000, codes, take });

const piece = fc
  .array(fc.constantFrom(...'a1-.=,[]{}":\\ é', "[0]", "a=", '{"a":'), { maxLength: 3 })
  .map((parts) => parts.join(""));
const pumped = fc
  .tuple(fc.constantFrom("", "a", "a=", 'a="', "a={"), piece, piece)
  .map(([head, repeated, tail]) => [head + repeated.repeat(10_000) + tail]);

fuzz("assignments are read, however often a piece is repeated", {
  inputs: fc.tuple(option, pumped),
  runs: 100,
  codes,
  take,
});
