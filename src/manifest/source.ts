import { type KubeObject, printable, type SourceLocation } from "../core/internal.js";
import type { FieldPath } from "./field-path.js";

/** What an object remembers of the text that it was read from. */
export interface Origin {
  locate(path: FieldPath): SourceLocation;
  /** Whole messages, with their file and line. */
  readonly warnings: readonly string[];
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
