import { randomBytes, randomInt, randomUUID } from "node:crypto";
import { decodeText, encodeText } from "../bytes.js";
import { func, TemplateError, type FunctionTable, type TemplateFunction } from "../function.js";
import { checkBytes, checkItems } from "../limits.js";

const PRINTABLE = Buffer.from(Array.from({ length: 95 }, (_, at) => 32 + at)).toString();

/** Charts make passwords with these, so they draw from the system's secure source. */
function randomText(allowed: RegExp): TemplateFunction {
  return func(["int"], (length, budget) => {
    if (length <= 0) return "";
    checkBytes(length);
    budget.spend(50 + length);
    const alphabet = PRINTABLE.match(allowed)?.join("") ?? "";
    const text = Buffer.alloc(length);
    for (const at of text.keys()) text[at] = alphabet.charCodeAt(randomInt(alphabet.length));
    return text.toString();
  });
}

export const randomFunctions: FunctionTable = {
  randAlpha: randomText(/[a-z]/gi),
  randAlphaNum: randomText(/[a-z\d]/gi),
  randNumeric: randomText(/\d/g),
  randAscii: randomText(/./g),
  randBytes: func(["int"], (length, budget) => {
    if (length < 0) throw new TemplateError("the length is negative");
    checkBytes((length * 4) / 3);
    budget.spend(30);
    return randomBytes(length).toString("base64");
  }),
  randInt: func(["int", "int"], (low, high, budget) => {
    if (high <= low) throw new TemplateError("the upper bound must be above the lower");
    budget.spend(30);
    // `randomInt` stops at 48 bits. With 128, the remainder's bias is negligible.
    const random = BigInt(`0x${randomBytes(16).toString("hex")}`);
    return BigInt(low) + (random % (BigInt(high) - BigInt(low)));
  }),
  shuffle: func(["string"], (text, budget) => {
    checkItems(text.length);
    budget.spend(5 * text.length);
    const ranked = Array.from(decodeText(text), (rune) => ({ rune, rank: randomInt(2 ** 47) }));
    ranked.sort((a, b) => a.rank - b.rank);
    return encodeText(ranked.map(({ rune }) => rune).join(""));
  }),
  uuidv4: func([], () => randomUUID()),
};
