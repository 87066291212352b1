import {
  type KindRef,
  type KubeObject,
  type ObjectRef,
  printable,
  type SourceLocation,
} from "../core/internal.js";
import { fieldAt, type FieldPath } from "./field-path.js";
import { parseJson } from "./json.js";

export function refOf({ apiVersion, kind, metadata }: KubeObject): ObjectRef {
  const { name, namespace } = metadata;
  return namespace ? { apiVersion, kind, name, namespace } : { apiVersion, kind, name };
}

/** The core group is the empty string. */
export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

/** A kind whatever its version, as kubectl spells it: `ConfigMap`, `Deployment.apps`. */
export function groupKind({ apiVersion, kind }: KindRef): string {
  const group = groupOf(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

/** Equal for two references to one object, through whichever version of its API. */
export function identityOf(ref: ObjectRef): string {
  return `${groupKind(ref)}/${ref.namespace ?? ""}/${ref.name}`;
}

/** Equal for the objects that one list or watch gives. */
export function collectionOf({ apiVersion, kind, namespace = "" }: ObjectRef): string {
  return `${apiVersion}/${kind}/${namespace}`;
}

/** For people: `Deployment shop/web`, `Namespace shop`. */
export function formatRef({ kind, name, namespace }: ObjectRef): string {
  return printable(`${kind} ${namespace ? `${namespace}/` : ""}${name}`);
}

/** What an object remembers of the text that it was read from. */
export interface Origin {
  locate(path: FieldPath): SourceLocation;
  /** Whole messages, with their file and line. */
  readonly warnings: readonly string[];
  /** The files with nothing in them that were read along with it. They may have lost objects. */
  readonly emptyFiles?: readonly string[];
}

/** Registered, so that the ESM and CommonJS builds understand each other's objects. */
const ORIGIN = Symbol.for("kubewright.origin");

export function originOf(object: object): Origin | undefined {
  return (object as { [ORIGIN]?: Origin })[ORIGIN];
}

export function setOrigin(object: object, origin: Origin | undefined): void {
  if (origin) Object.defineProperty(object, ORIGIN, { value: origin, configurable: true });
}

/** Where an object was written or, with a path, that field or its nearest ancestor. */
export function sourceOf(object: KubeObject, path: FieldPath = []): SourceLocation | undefined {
  return originOf(object)?.locate(path);
}

/** `deploy/web.yaml:12`, or `line 12` for text. */
export function formatSource({ file, line }: SourceLocation): string {
  return file === undefined ? `line ${line}` : `${printable(file)}:${line}`;
}

export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

/** The manifest that client-side kubectl stored on the object, if there is one and it is JSON. */
export function lastAppliedOf(object: KubeObject): unknown {
  const text = fieldAt(object, ["metadata", "annotations", LAST_APPLIED]);
  try {
    return typeof text === "string" ? parseJson(text) : undefined;
  } catch {
    return undefined;
  }
}
