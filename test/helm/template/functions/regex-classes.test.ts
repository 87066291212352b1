import { expect, it } from "vitest";
import { tempFile } from "../../../support/temp.js";
import { chartFolder, expectBothRefuse, expectSameAsHelm, showing } from "../../render/oracle.js";

const NAMES =
  `Letter letter LOWERCASE_LETTER Uppercase-Letter Cased_Letter LC lc l lu Mark Combining_Mark
  Number Decimal_Number digit Punctuation punct Dash_Punctuation Symbol Math_Symbol Separator
  Space_Separator Other Control cntrl Cn Unassigned Assigned Any any ASCII ascii Greek greek Han Latin
  Old_Italic OldItalic Canadian_Aboriginal SignWriting Nko Alphabetic White_Space Emoji Hex_Digit
  Letters`.split(/\s+/);
const TEXT = "aZé1٣ -+$\u0301\tλ漢\u{10300}\u1401\u0378😀";

it("knows the classes that Go knows, by each of their names", () => {
  const patterns = [
    ...NAMES.flatMap((name) => [`\\p{${name}}`, `\\P{${name}}`, `(?i)[\\p{^${name}}]`]),
    ...["\\pl", "\\PN", "\\p{Lowercase Letter}", "\\\\p{Letter}", "\\Q\\p{Letter}\\E"],
  ];
  const template = patterns.map(
    (pattern) =>
      `# ${pattern} {{ range splitList "" .Values.text }}{{ regexMatch \`${pattern}\` . | int }}{{ end }}\n`,
  );
  const chart = chartFolder({
    "values.yaml": JSON.stringify({ text: TEXT }),
    "templates/a.yaml":
      template.join("") + showing('regexReplaceAll `\\p{Letter}+` .Values.text "x" | b64enc'),
  });
  return expectSameAsHelm(chart);
});

it("knows them in a schema", async () => {
  const schema = { properties: { a: { pattern: "^\\p{Letter}+$" } } };
  const chart = chartFolder({ "values.schema.json": JSON.stringify(schema) });
  const giving = (a) => ({ valuesFiles: [tempFile("a.json", JSON.stringify({ a }))] });
  await expectSameAsHelm(chart, giving("abé"));
  expect((await expectBothRefuse(chart, giving("a1"))).code).toBe("INVALID_VALUES");
});
