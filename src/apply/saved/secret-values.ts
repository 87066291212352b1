// The hash of a step's input says only that something differs. These say in which Secret.
import type { KubeObject } from "../../core/internal.js";
import { foldStringData, formatRef, refOf } from "../../manifest/internal.js";
import { isAlike, nameSome } from "./compare.js";
import { inBatches, type SlowHasher } from "./digest.js";
import type { PlannedWork, SealedSecrets } from "./format.js";

/** One that the plan leaves unchanged needs no hash, since a new value would show as an update. */
export function sealSecrets(
  secrets: readonly KubeObject[],
  { changes, hookChanges = [] }: PlannedWork,
  hasher: SlowHasher,
): Promise<SealedSecrets[]> {
  const written = [...changes.filter(({ after }) => after !== undefined), ...hookChanges];
  const sealed = secrets.filter((one) => written.some(({ ref }) => isAlike(ref, refOf(one))));
  return Promise.all(
    inBatches(sealed).map(async (batch) => ({
      names: batch.map(nameOf),
      hash: await hasher.hash(batch.map(contentOf)),
    })),
  );
}

export async function differingSecrets(
  sealed: readonly SealedSecrets[],
  secrets: readonly KubeObject[],
  hasher: SlowHasher,
): Promise<string[]> {
  const byName = new Map(secrets.map((secret) => [nameOf(secret), secret]));
  const compare = async ({ names, hash }: SealedSecrets): Promise<string[]> => {
    const batch = names.flatMap((name) => byName.get(name) ?? []);
    if (batch.length < names.length || (await hasher.hash(batch.map(contentOf))) === hash)
      return [];
    return [`a Secret's value differs, in ${names.length > 1 ? "one of " : ""}${nameSome(names)}`];
  };
  return (await Promise.all(sealed.map(compare))).flat();
}

function nameOf(secret: KubeObject): string {
  return formatRef(refOf(secret));
}

/** With the name, so that equal hashes do not show which Secrets are equal. */
function contentOf(secret: KubeObject): unknown {
  return [nameOf(secret), foldStringData(secret).data];
}
