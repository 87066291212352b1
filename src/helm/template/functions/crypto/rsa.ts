import { createPrivateKey, generatePrime, type KeyObject } from "node:crypto";

const PUBLIC_EXPONENT = 65_537n;

/**
 * A key from two random primes of OpenSSL's, which is also how Go makes one. `generateKeyPair`
 * builds its primes on auxiliary ones, one after the other, and takes several times as long.
 */
export async function generateRsaKey(bits: number): Promise<KeyObject> {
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
