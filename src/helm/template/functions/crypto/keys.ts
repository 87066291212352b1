import {
  createPrivateKey,
  generateKeyPairSync,
  generatePrimeSync,
  type KeyObject,
} from "node:crypto";
import { TemplateError } from "../../function.js";
import type { Budget } from "../../limits.js";

const PUBLIC_EXPONENT = 65_537n;
const STEPS_FOR_2048_BITS = 150_000;

/** A prime whose product with another has exactly `2 * bits` bits, and that suits the exponent. */
function rsaPrime(bits: number): bigint {
  while (true) {
    const prime = generatePrimeSync(bits, { bigint: true });
    if ((prime ** 2n) >> BigInt(2 * bits - 1) === 1n && prime % PUBLIC_EXPONENT !== 1n)
      return prime;
  }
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

/**
 * A key from two random primes of OpenSSL's, which is also how Go makes one. `generateKeyPairSync`
 * builds its primes on auxiliary ones and takes several times as long, most of a whole render.
 */
export function generateRsaKey(bits: 2048 | 4096, budget: Budget): KeyObject {
  budget.spend(STEPS_FOR_2048_BITS * (bits / 2048) ** 3);
  const [p, q] = [rsaPrime(bits / 2), rsaPrime(bits / 2)];
  const d = modularInverse(PUBLIC_EXPONENT, (p - 1n) * (q - 1n));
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

/** Undefined for a type that Helm does not know. */
export function generateKey(type: string, budget: Budget): KeyObject | undefined {
  budget.spend(2000);
  switch (type) {
    case "":
    case "rsa":
      return generateRsaKey(4096, budget);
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
  // Pays for the signature too.
  budget.spend(Math.ceil(10_000 * (bits / 2048) ** 3));
  return key;
}
