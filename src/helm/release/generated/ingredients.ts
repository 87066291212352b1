import { X509Certificate } from "node:crypto";
import { isRecord, type KubeObject } from "../../../core/internal.js";
import { decodeText } from "../../template/bytes.js";
import type { FunctionTable } from "../../template/function.js";
import { decodedText } from "./pattern.js";
import type { Probe } from "./probe.js";
import { watchGenerators } from "./stand-ins.js";

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
const BCRYPT_HASH = /\$2[aby]\$10\$[./A-Za-z\d]{53}/g;

/** What the certificates and password hashes of one rendering were made from. */
interface Ingredients {
  readonly subjects: readonly string[];
  readonly passwords: readonly string[];
}

/**
 * Whether a stored certificate has other names than a new one would, or a stored hash is of another
 * password. A record with no digest shows a changed lookup inside those in no other way.
 */
export async function hasOtherIngredients(
  probe: Probe,
  stored: readonly KubeObject[],
): Promise<boolean> {
  const subjects = certificatesIn(stored).map(subjectOf);
  const hashes = [...new Set(matchesIn(stored, BCRYPT_HASH))];
  if (subjects.length + hashes.length === 0) return false;
  const [first, second] = await Promise.all([ingredientsOf(probe), ingredientsOf(probe)]);
  // One that differs between two renderings is itself generated.
  const fixed = (key: keyof Ingredients): string[] =>
    first[key].filter((text) => second[key].includes(text));
  if (fixed("subjects").some((subject) => !subjects.includes(subject))) return true;
  for (const password of fixed("passwords")) {
    const { compare } = await import("bcryptjs");
    const verdicts = await Promise.all(hashes.map((hash) => compare(password, hash)));
    if (!verdicts.includes(true)) return true;
  }
  return false;
}

async function ingredientsOf(probe: Probe): Promise<Ingredients> {
  const hashed = new Map<string, string>();
  const watch = (functions: FunctionTable): FunctionTable =>
    watchGenerators(functions, (name, args, result) => {
      const password = name === "bcrypt" ? args[0] : name === "htpasswd" && args[1];
      const [hash] = (typeof result === "string" && result.match(BCRYPT_HASH)) || [];
      if (hash && typeof password === "string") hashed.set(hash, decodeText(password));
    });
  const objects = await probe.sample(watch);
  return {
    subjects: certificatesIn(objects).map(subjectOf),
    passwords: matchesIn(objects, BCRYPT_HASH).flatMap((hash) => hashed.get(hash) ?? []),
  };
}

export function certificatesIn(objects: readonly KubeObject[]): X509Certificate[] {
  return [...new Set(matchesIn(objects, CERTIFICATE))].flatMap((pem) => {
    try {
      return new X509Certificate(pem);
    } catch {
      // Charts hold examples and placeholders too.
      return [];
    }
  });
}

function subjectOf({ subject, subjectAltName = "" }: X509Certificate): string {
  return [subject, ...subjectAltName.split(", ").sort()].join();
}

function matchesIn(value: unknown, pattern: RegExp): string[] {
  if (typeof value === "string") return (decodedText(value) ?? value).match(pattern) ?? [];
  const children: unknown[] = Array.isArray(value) || isRecord(value) ? Object.values(value) : [];
  return children.flatMap((child) => matchesIn(child, pattern));
}
