import fc from "fast-check";
import { expect, it } from "vitest";
import { SecretIndex } from "../../src/manifest/secrets.js";
import { TextIndex } from "../../src/manifest/text-index.js";

it("finds what a search for each string would", () => {
  const text = (maxLength: number) =>
    fc.string({ unit: fc.constantFrom("a", "é", "\0"), minLength: 1, maxLength, size: "max" });
  const property = fc.property(fc.uniqueArray(text(12)), text(30), (forms, filler) => {
    const whole = forms.join(filler);
    const index = new TextIndex();
    for (const form of forms) index.add(form, form);
    const expected = forms.flatMap((form) =>
      [...whole].flatMap((_, at) => (whole.startsWith(form, at) ? `${at} ${form}` : [])),
    );
    const found = index.find(whole).map(({ start, end }) => `${start} ${whole.slice(start, end)}`);
    expect(found.sort()).toEqual(expected.sort());
  });
  fc.assert(property, { seed: 1 });
});

it("places a secret that was indented", () => {
  const index = new SecretIndex();
  index.add("line one\nline two");
  const text = "a:\n  b: |\n    line one\n    line two\n  c: 1";
  const found = index.find(text).map(({ start, end }) => text.slice(start, end));
  expect(found).toEqual(["line one\n    line two"]);
});
