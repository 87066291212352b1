import { createHash } from "node:crypto";
import {
  func,
  type FunctionTable,
  observed,
  type TemplateFunction,
} from "../../template/function.js";
import { fixedZone, UTC } from "../../template/functions/time/calendar.js";
import { formatCharged, TimeValue } from "../../template/functions/time/index.js";
import { type Budget, checkBytes } from "../../template/limits.js";
import { isList, Struct, typeOf, type Value } from "../../template/value.js";

/** The two sets of stand-ins never give the same value, so their renderings differ just there. */
export type Variant = 0 | 1;

const DIGITS = "0123456789";
const HEX = `${DIGITS}abcdef`;
const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const ALPHANUMERIC = LETTERS + DIGITS;
const OPAQUE_LENGTH = 32;

/** They differ in every part, from the weekday to the zone. */
const CLOCKS = [
  { nanoseconds: 981_173_106_111_111_111n, zone: UTC },
  { nanoseconds: 4_067_689_129_999_999_999n, zone: fixedZone(20_700, "NPT") },
] as const;

/** Gives the next word of one call. */
type Draw = (length: number, alphabet?: string) => string;
type Generator = (draw: Draw, args: readonly Value[], variant: Variant) => Value;

const text =
  (alphabet: string): Generator =>
  (draw, [length]) =>
    draw(Number(length), alphabet);
const opaque: Generator = (draw) => draw(OPAQUE_LENGTH);
const certificate: Generator = (draw) => pair(draw(OPAQUE_LENGTH), draw(OPAQUE_LENGTH));

/** The template functions whose result does not follow from their arguments. */
const GENERATORS: Readonly<Record<string, Generator>> = {
  randAlpha: text(LETTERS),
  randAlphaNum: text(ALPHANUMERIC),
  randAscii: text(ALPHANUMERIC),
  randNumeric: text(DIGITS),
  randBytes: (draw, [length]) => btoa(draw(Number(length))),
  randInt: (_, [low, high], variant) => BigInt(variant === 0 ? Number(low) : Number(high) - 1),
  shuffle: (draw, [given]) => draw(bytesOf(given).length),
  uuidv4: (draw) => [8, 4, 4, 4, 12].map((length) => draw(length, HEX)).join("-"),
  bcrypt: opaque,
  htpasswd: (draw, [user]) => `${bytesOf(user)}:${draw(OPAQUE_LENGTH)}`,
  encryptAES: (draw, [, plain]) => (plain === "" ? "" : draw(OPAQUE_LENGTH)),
  genPrivateKey: opaque,
  genCA: certificate,
  genCAWithKey: certificate,
  genSelfSignedCert: certificate,
  genSelfSignedCertWithKey: certificate,
  genSignedCert: certificate,
  genSignedCertWithKey: certificate,
  now: (_, __, variant) => new TimeValue(CLOCKS[variant]),
  ago: (_, __, variant) => `${variant + 1}s`,
};

/** These read the clock if they are given no time, and some of them the machine's zone. */
const DATE_FUNCTIONS = ["date", "dateInZone", "date_in_zone", "htmlDate", "htmlDateInZone"];

/** The same functions, which also say when the chart generates something. */
export function watchGenerators(
  functions: FunctionTable,
  onCall: (name: string, args: readonly unknown[], result: Value) => void,
): FunctionTable {
  const names = [...Object.keys(GENERATORS), ...DATE_FUNCTIONS];
  return replaced(
    functions,
    names,
    (name, original) => observed(original, (result, args) => onCall(name, args, result)).run,
  );
}

/**
 * Replaces all that is random or reads the clock by values that follow from the arguments. They
 * are only compared, and never reach a cluster. Stored digests depend on them.
 */
export function withStandIns(functions: FunctionTable, variant: Variant): FunctionTable {
  // Each pass of a render has its own budget, which therefore identifies it.
  const passes = new WeakMap<Budget, Map<string, number>>();
  return standingIn(functions, variant, (call, budget) => {
    const draws = passes.get(budget) ?? new Map<string, number>();
    const turn = draws.get(call) ?? 0;
    passes.set(budget, draws.set(call, turn + 1));
    return `${call}${turn}`;
  });
}

/**
 * Stand-ins that follow from the arguments alone, and not from the calls before. Two renderings
 * with them agree on all that is generated in the same way. A `salt` sets certificates apart.
 */
export function withRecipes(functions: FunctionTable, salt = ""): FunctionTable {
  return standingIn(functions, 0, (call, _, name) =>
    GENERATORS[name] === certificate ? call + salt : call,
  );
}

function standingIn(
  functions: FunctionTable,
  variant: Variant,
  seedOf: (call: string, budget: Budget, name: string) => string,
): FunctionTable {
  const generators = replaced(functions, Object.keys(GENERATORS), (name) => (...received) => {
    const budget = received.at(-1) as Budget;
    const args = received.slice(0, -1) as Value[];
    const call = JSON.stringify([name, args.map(describe)]);
    const draw: Draw = (length, alphabet = ALPHANUMERIC) =>
      wordFor(seedOf(call, budget, name), length, alphabet, variant);
    return GENERATORS[name]?.(draw, args, variant);
  });
  return {
    ...withClock(generators, variant),
    // The real one would refuse a stand-in, which is no certificate.
    buildCustomCert: func(["string", "string"], (cert, key) => pair(decode(cert), decode(key))),
  };
}

function withClock(functions: FunctionTable, variant: Variant): FunctionTable {
  const clock = CLOCKS[variant];
  const dates = replaced(functions, DATE_FUNCTIONS, (name, { run }) => (...args) => {
    const isHtml = name.startsWith("html");
    const at = isHtml ? 0 : 1;
    const given = args[at] as Value;
    if (/^int\d*$/.test(typeOf(given))) return run(...args);
    const { time } = given instanceof TimeValue ? given : { time: clock };
    if (/zone$/i.test(name)) return run(...args.with(at, new TimeValue(time)));
    const layout = isHtml ? "2006-01-02" : bytesOf(args[0]);
    return formatCharged({ ...time, zone: clock.zone }, layout, args.at(-1) as Budget);
  });
  return replaced(dates, ["durationRound"], (_, { run }) => (value, budget) => {
    return value instanceof TimeValue ? `${variant + 1}s` : run(value, budget);
  });
}

function replaced(
  functions: FunctionTable,
  names: readonly string[],
  runOf: (name: string, original: TemplateFunction) => TemplateFunction["run"],
): FunctionTable {
  const entries = Object.entries(functions).map(([name, original]) => {
    const changed = names.includes(name) ? { ...original, run: runOf(name, original) } : original;
    return [name, changed] as const;
  });
  return Object.fromEntries(entries);
}

function wordFor(call: string, length: number, alphabet: string, variant: Variant): string {
  if (length <= 0) return "";
  checkBytes(length);
  const bytes = createHash("shake256", { outputLength: length }).update(call).digest();
  return Array.from(bytes, (byte) => alphabet.charAt((byte + variant) % alphabet.length)).join("");
}

function pair(cert: string, key: string): Struct {
  const fields = new Map(Object.entries({ Cert: cert, Key: key }));
  return new Struct({ name: "sprig.certificate" }, fields);
}

function describe(value: Value): unknown {
  if (value instanceof Struct) return Array.from(value.fields.values(), describe);
  if (isList(value)) return value.map(describe);
  return typeof value === "string" || typeof value === "number" ? value : typeOf(value);
}

function bytesOf(value: unknown): string {
  return typeof value === "string" ? value : "";
}

function decode(base64: string): string {
  return Buffer.from(base64, "base64").toString("latin1");
}
