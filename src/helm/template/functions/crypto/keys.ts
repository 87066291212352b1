import { createPrivateKey, generateKeyPair, generatePrime, type KeyObject } from "node:crypto";
import { promisify } from "node:util";
import { TemplateError } from "../../function.js";
import type { Budget } from "../../limits.js";

const STEPS_FOR_2048_BITS = 150_000;

const generatePair = promisify(generateKeyPair);

export interface KeySupply {
  take(budget: Budget): Promise<KeyObject>;
}

/** For certificates that are only looked at. Such a key takes no time to make. */
export const throwawayKeys: KeySupply = {
  take: async () => (await generatePair("ed25519")).privateKey,
};

/**
 * The new RSA keys of one size for one render. Finding their primes is most of its work, so that
 * happens in the thread pool, a batch at a time. Each pass of the render starts again from the
 * first key, since the output of only one is kept.
 */
export class RsaSupply implements KeySupply {
  readonly #keys: KeyObject[] = [];
  /** How many keys each pass has taken. Each pass has its own budget, which identifies it. */
  readonly #taken = new WeakMap<Budget, number>();

  constructor(
    private readonly bits: 2048 | 4096,
    private readonly batch: number,
  ) {}

  async take(budget: Budget): Promise<KeyObject> {
    const taken = this.#taken.get(budget) ?? 0;
    this.#taken.set(budget, taken + 1);
    budget.spend(STEPS_FOR_2048_BITS * (this.bits / 2048) ** 3);
    let key: KeyObject | undefined;
    while (!(key = this.#keys[taken])) {
      const batch = Array.from({ length: this.batch }, () => generateRsaKey(this.bits));
      this.#keys.push(...(await Promise.all(batch)));
    }
    return key;
  }
}

/** Undefined for a type that Helm does not know. */
export async function generateKey(
  type: string,
  rsa: RsaSupply,
  budget: Budget,
): Promise<KeyObject | undefined> {
  budget.spend(2000);
  switch (type) {
    case "":
    case "rsa":
      return rsa.take(budget);
    case "dsa":
      budget.spend(8 * STEPS_FOR_2048_BITS);
      return (await generatePair("dsa", { modulusLength: 2048, divisorLength: 256 })).privateKey;
    case "ecdsa":
      return (await generatePair("ec", { namedCurve: "P-256" })).privateKey;
    case "ed25519":
      return (await generatePair("ed25519")).privateKey;
    default:
      return undefined;
  }
}

const LARGEST_RSA_KEY = 16_384;

export function readKey(pem: string, budget: Budget): KeyObject {
  let key: KeyObject;
  try {
    key = createPrivateKey(pem);
  } catch {
    throw new TemplateError("error parsing private key: expected an unencrypted key in PEM form");
  }
  const bits = key.asymmetricKeyDetails?.modulusLength ?? 2048;
  if (bits > LARGEST_RSA_KEY) throw new TemplateError(`the key has over ${LARGEST_RSA_KEY} bits`);
  // Also charges the budget for signing with the key.
  budget.spend(Math.ceil(10_000 * (bits / 2048) ** 3));
  return key;
}

const PUBLIC_EXPONENT = 65_537n;

/**
 * A key from two random primes of OpenSSL's, which is also how Go makes one. `generateKeyPair`
 * builds its primes on auxiliary ones, one after the other, and takes several times as long.
 */
async function generateRsaKey(bits: number): Promise<KeyObject> {
  const [p, q] = await Promise.all([rsaPrime(bits / 2), rsaPrime(bits / 2)]);
  // The product would serve too, but FIPS 186 asks for the least exponent that works.
  const d = modularInverse(PUBLIC_EXPONENT, leastCommonMultiple(p - 1n, q - 1n));
  const numbers = {
    n: p * q,
    e: PUBLIC_EXPONENT,
    d,
    p,
    q,
    dp: d % (p - 1n),
    dq: d % (q - 1n),
    qi: modularInverse(q, p),
  };
  const fields = Object.entries(numbers).map(([name, value]) => [name, base64url(value)] as const);
  return createPrivateKey({ format: "jwk", key: { kty: "RSA", ...Object.fromEntries(fields) } });
}

/** A prime whose product with another has exactly `2 * bits` bits, and that suits the exponent. */
async function rsaPrime(bits: number): Promise<bigint> {
  while (true) {
    const prime = await new Promise<bigint>((resolve, reject) => {
      generatePrime(bits, { bigint: true }, (error, found) =>
        error ? reject(error) : resolve(found),
      );
    });
    if ((prime ** 2n) >> BigInt(2 * bits - 1) === 1n && prime % PUBLIC_EXPONENT !== 1n)
      return prime;
  }
}

function leastCommonMultiple(a: bigint, b: bigint): bigint {
  let [divisor, remainder] = [a, b];
  while (remainder !== 0n) [divisor, remainder] = [remainder, divisor % remainder];
  return (a / divisor) * b;
}

function modularInverse(value: bigint, modulus: bigint): bigint {
  let [remainder, nextRemainder, factor, nextFactor] = [modulus, value, 0n, 1n];
  while (nextRemainder !== 0n) {
    const quotient = remainder / nextRemainder;
    [remainder, nextRemainder] = [nextRemainder, remainder - quotient * nextRemainder];
    [factor, nextFactor] = [nextFactor, factor - quotient * nextFactor];
  }
  return (factor + modulus) % modulus;
}

function base64url(value: bigint): string {
  const digits = value.toString(16);
  return Buffer.from(digits.length % 2 === 0 ? digits : `0${digits}`, "hex").toString("base64url");
}
