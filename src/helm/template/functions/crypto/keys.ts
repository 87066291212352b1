import { createPrivateKey, generateKeyPairSync, generatePrime, type KeyObject } from "node:crypto";
import { Need, TemplateError } from "../../function.js";
import type { Budget } from "../../limits.js";
import { asn1Library } from "./x509.js";

const STEPS_FOR_2048_BITS = 150_000;
const LARGEST_BATCH = 8;

export interface KeySupply {
  take(budget: Budget): KeyObject;
}

/** For certificates that are only looked at. Such a key takes no time to make. */
export const throwawayKeys: KeySupply = { take: () => generateKeyPairSync("ed25519").privateKey };

/**
 * The new RSA keys of one size for one render. Finding their primes is most of its work, so that
 * happens in the thread pool while the render waits. Each attempt at the render starts again from
 * the first key, since the output of only one is kept.
 */
export class RsaSupply implements KeySupply {
  readonly #keys: KeyObject[] = [];
  /** How many keys each attempt has taken. Each attempt has its own budget, which serves as the key. */
  readonly #taken = new WeakMap<Budget, number>();

  constructor(
    private readonly bits: 2048 | 4096,
    private readonly firstBatch: number,
  ) {}

  take(budget: Budget): KeyObject {
    budget.spend(STEPS_FOR_2048_BITS * (this.bits / 2048) ** 3);
    const taken = this.#taken.get(budget) ?? 0;
    const key = this.#keys[taken];
    // The library that will write the certificate loads in the meantime.
    if (!key) throw new Need(Promise.all([this.#addBatch(), asn1Library.load()]));
    this.#taken.set(budget, taken + 1);
    return key;
  }

  /** Makes more keys each time, because every wait restarts the render. */
  async #addBatch(): Promise<void> {
    const length = Math.min(this.#keys.length || this.firstBatch, LARGEST_BATCH);
    const batch = Array.from({ length }, () => generateRsaKey(this.bits));
    this.#keys.push(...(await Promise.all(batch)));
  }
}

/** Undefined for a type that Helm does not know. */
export function generateKey(type: string, rsa: RsaSupply, budget: Budget): KeyObject | undefined {
  budget.spend(2000);
  switch (type) {
    case "":
    case "rsa":
      return rsa.take(budget);
    case "dsa":
      budget.spend(8 * STEPS_FOR_2048_BITS);
      return generateKeyPairSync("dsa", { modulusLength: 2048, divisorLength: 256 }).privateKey;
    case "ecdsa":
      return generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey;
    case "ed25519":
      return generateKeyPairSync("ed25519").privateKey;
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
