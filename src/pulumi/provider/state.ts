import { KubewrightError } from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import { type AnyForms, formOf, type Properties } from "../inputs/wire.js";
import type { ClusterId } from "./session.js";

const FORMAT_VERSION = 1;

/** What the lifecycle knows of a resource. It is stored as the output `state`. */
export interface State<T = unknown> {
  /** Anything but `ready` makes the next diff ask for an update. */
  readonly status: "ready" | "drifted" | "failed";
  readonly clusters: readonly ClusterId[];
  readonly target: T;
}

export function stateOf<T>(outputs: Properties): State<T> {
  const { formatVersion, ...state } = (outputs.state ?? {}) as State<T> & {
    formatVersion?: unknown;
  };
  if (formatVersion === FORMAT_VERSION) return state;
  throw new KubewrightError(
    "UNREADABLE_RECORD",
    `The resource's state has format ${String(formatVersion)}, and this kubewright reads ` +
      `${FORMAT_VERSION}. Upgrade kubewright.`,
  );
}

/**
 * A refresh and a destroy are given only the outputs, so these repeat the inputs. They keep their
 * names, by which Pulumi knows which are secret.
 */
export function toOutputs(properties: Properties, state: State): Properties {
  const outputs = { drift: [], ...properties, state: { formatVersion: FORMAT_VERSION, ...state } };
  // Pulumi fails the call, after its work is done, if any output holds an `undefined`.
  return Object.fromEntries(
    Object.entries(outputs).flatMap(([key, value]: [string, unknown]) =>
      value === undefined
        ? []
        : [[key, typeof value === "object" ? withoutUndefined(value) : value]],
    ),
  );
}

function withoutUndefined(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value));
}

/** An error that makes Pulumi record the resource as created but not yet working. */
export function partialFailure(
  failure: Error,
  id: string,
  outputs: Properties,
  forms: AnyForms,
): Error {
  // Leaves out manifests and values, since these travel in an HTTP/2 trailer, which is small.
  const properties = Object.fromEntries(
    Object.entries(outputs).filter(([key]) => !formOf(forms, key).isContent),
  );
  const error = failure instanceof KubewrightError ? failure.amend({}) : failure;
  return Object.assign(error, { id, properties, reasons: [publicReason(failure)] });
}

/** For what Pulumi stores unencrypted. A message from a server or a chart may quote a secret. */
export function publicReason(error: Error): string {
  if (!(error instanceof KubewrightError)) return error.name;
  return error.ref ? `${error.code} ${formatRef(error.ref)}` : error.code;
}
