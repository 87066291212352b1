// Keeps what a pod knows in secret out of the quotes of its output.
import { unescape } from "node:querystring";
import { stripVTControlCharacters } from "node:util";
import type { Cluster } from "../../cluster.js";
import { isRecord, type KubeObject, type ObjectRef } from "../../core/internal.js";
import {
  fieldAt,
  formatRef,
  listAt,
  plainSecretValues,
  redactor,
  REDACTED,
  refOf,
  textAt,
  withPasswords,
} from "../../manifest/internal.js";
import { entriesOf } from "../fields/managed-fields.js";

/** What the call knows to be secret, beyond the pod's own Secrets. */
export interface Discretion {
  readonly mask: (text: string) => string;
  /** Whether the object has fields that no message may quote. */
  readonly isSensitive: (ref: ObjectRef) => boolean;
}

/** What makes a container's output fit to show, or else why nothing can. */
export type Masking =
  | { readonly hide: (output: string) => string; readonly obstacle?: undefined }
  | { readonly hide?: undefined; readonly obstacle: string };

/** Such as the pod's service account token, which is in no Secret. */
const JWT = /\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/g;
const SETTING = /[\w"'][=:][ \t]*["']?([^\s"',;&]{8,})/g;
/** A setting that is secret by its name, so that a short value or one with spaces counts too. */
const CREDENTIAL =
  /(?:password|passwd|passphrase|pwd|secret|token)["']? ?[=:] *["']?([^\r\n"';]+)/gi;
/** Shorter runs of base64 occur by chance. */
const SHORTEST_BASE64 = 7;

/** For the output of a container that started at `startedAt`. Never fails. */
export async function readMasking(
  cluster: Cluster,
  pod: KubeObject,
  startedAt: number,
  { signal, mask, isSensitive }: Discretion & { readonly signal: AbortSignal },
): Promise<Masking> {
  const sources = sourcesOf(pod);
  const sensitive = [refOf(pod), ...sources.map(({ ref }) => ref)]
    .filter(({ kind }) => kind !== "Secret")
    .find(isSensitive);
  if (sensitive) return { obstacle: `it may show the sensitive fields of ${formatRef(sensitive)}` };
  const secrets = await Promise.all(
    sources
      .filter(({ ref }) => ref.kind === "Secret")
      .map((source) => readSecret(cluster, source, startedAt, signal)),
  );
  const unknown = secrets.find((secret) => typeof secret === "string");
  if (unknown !== undefined) return { obstacle: `it may show the values of ${unknown}` };
  const redact = redactor(secrets.flat().flatMap(formsInOutput));
  const maskAll = (text: string): string => mask(redact(text)).replace(JWT, REDACTED);
  // Control codes may lie in a secret or break one up, so it masks before and after they go.
  return { hide: (output) => maskAll(withoutControlCodes(maskAll(output))) };
}

function withoutControlCodes(text: string): string {
  return stripVTControlCharacters(text).replace(/(?![\t\n\r])\p{Cc}/gu, "");
}

/** A Secret is often a whole file, of which a program prints one line or one setting. */
function formsInOutput(secret: string): string[] {
  const lines = secret.includes("\n") ? secret.split("\n").map((line) => line.trim()) : [];
  const settings = [SETTING, CREDENTIAL].flatMap((pattern) =>
    [...secret.matchAll(pattern)].map(([, value = ""]) => value),
  );
  return [secret, ...lines.filter((line) => /[\p{L}\p{N}]/u.test(line)), ...settings]
    .flatMap(withPasswords)
    .flatMap((value) => [value, unescape(value), encodeURIComponent(value), ...inBase64(value)]);
}

/** By itself, and at each of the three offsets that it can have in longer text, such as a login. */
function inBase64(value: string): string[] {
  const bytes = Buffer.from(value);
  const inside = [0, 1, 2].map((offset) =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString("base64")
      .slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3)),
  );
  return [bytes.toString("base64"), ...inside.filter(({ length }) => length >= SHORTEST_BASE64)];
}

/** A Secret or a ConfigMap that a pod's containers can read. */
interface Source {
  readonly ref: ObjectRef;
  readonly isOptional: boolean;
}

const KIND_BY_KEY: Readonly<Record<string, string>> = {
  secretKeyRef: "Secret",
  secretRef: "Secret",
  secret: "Secret",
  configMapKeyRef: "ConfigMap",
  configMapRef: "ConfigMap",
  configMap: "ConfigMap",
};

/** Those of every container, since one may pass a secret to another through a volume. */
function sourcesOf(pod: KubeObject): Source[] {
  const containers = [
    ...listAt(pod, "spec", "initContainers"),
    ...listAt(pod, "spec", "containers"),
  ];
  const holders = [
    ...containers.flatMap((each) =>
      listAt(each, "env").map((entry) => fieldAt(entry, ["valueFrom"])),
    ),
    ...containers.flatMap((each) => listAt(each, "envFrom")),
    ...listAt(pod, "spec", "volumes").flatMap((volume) => [
      volume,
      ...listAt(volume, "projected", "sources"),
    ]),
  ];
  const sources = new Map<string, Source>();
  for (const [key, kind] of Object.entries(KIND_BY_KEY)) {
    for (const reference of holders.map((holder) => fieldAt(holder, [key])).filter(isRecord)) {
      const name = String(reference.secretName ?? reference.name);
      const isOptional =
        reference.optional === true && sources.get(`${kind} ${name}`)?.isOptional !== false;
      const ref = { apiVersion: "v1", kind, name, namespace: pod.metadata.namespace };
      sources.set(`${kind} ${name}`, { ref, isOptional });
    }
  }
  return [...sources.values()];
}

/** The values that the container saw or, as a string, why they cannot be known. */
async function readSecret(
  cluster: Cluster,
  { ref, isOptional }: Source,
  startedAt: number,
  signal: AbortSignal,
): Promise<string[] | string> {
  try {
    const secret = await cluster.get(ref, { signal });
    if (!secret) return isOptional ? [] : `${formatRef(ref)}, which has been deleted`;
    const writes = entriesOf(secret)
      .filter(
        (entry) =>
          fieldAt(entry, ["fieldsV1", "f:data"]) ?? fieldAt(entry, ["fieldsV1", "f:stringData"]),
      )
      .map((entry) => Date.parse(textAt(entry, "time") ?? ""));
    if (writes.some((time) => time > startedAt))
      return `${formatRef(ref)} from before its last change`;
    return plainSecretValues(secret);
  } catch {
    return `${formatRef(ref)}, which could not be read`;
  }
}
