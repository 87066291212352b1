import { readFileSync } from "node:fs";
import { expect } from "vitest";
import { decodeStack, encodeStack } from "../../src/stack/record.js";
import { fuzz, generated } from "../support/fuzz/fuzz.js";
import { mutateJson, mutateText } from "../support/fuzz/mutate.js";

const records = ["record-1", "record-1-strays"].map((name) =>
  JSON.parse(readFileSync(new URL(`fixtures/${name}.json`, import.meta.url), "utf8")),
);

fuzz("a damaged record gives entries that can be stored again", {
  inputs: generated((random) => {
    const record = random.pick(records);
    const text = record.data["parts.json"];
    const parts = random.chance(0.2)
      ? mutateText(random, text)
      : mutateJson(random, JSON.parse(text));
    return { ...record, data: { ...record.data, "parts.json": parts } };
  }),
  runs: 200,
  codes: ["UNREADABLE_RECORD"],
  take(record) {
    const entries = decodeStack(record);
    expect(decodeStack(encodeStack({ name: "a", namespace: "b" }, entries))).toEqual(entries);
  },
});
