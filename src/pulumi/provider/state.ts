import { KubewrightError, messageOf } from "../../core/internal.js";
import { formatRef } from "../../manifest/internal.js";
import { formOf, type Properties, type Signature } from "../inputs/wire.js";
import { type ClusterId, warn } from "./session.js";

const FORMAT_VERSION = 1;

/** What the lifecycle knows of a resource. It is stored as the output `state`. */
export interface State {
  /** Anything but `ready` makes the next diff ask for an update. */
  readonly status: "ready" | "drifted" | "failed";
  readonly clusters: readonly ClusterId[];
  readonly target: unknown;
}

export function stateOf(outputs: Properties): State {
  const { formatVersion, ...state } = (outputs.state ?? {}) as State & { formatVersion?: unknown };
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
  return JSON.parse(JSON.stringify(outputs)) as Properties;
}

/** An error that makes Pulumi record the resource as created but not yet working. */
export function partialFailure(
  { forms }: Signature,
  cause: unknown,
  { id, inputs, ...place }: Omit<State, "status"> & { id: string; inputs: Properties },
): Error {
  // Leaves out manifests and values, since these travel in an HTTP/2 trailer, which is small.
  const small = Object.entries(inputs).filter(([key]) => !formOf(forms, key).isContent);
  const properties = toOutputs(Object.fromEntries(small), { status: "failed", ...place });
  // Pulumi shows only the error's `reasons`, which hold no more than a code.
  warn(messageOf(cause));
  const error = cause instanceof KubewrightError ? cause.amend({}) : (cause as Error);
  return Object.assign(error, { id, properties, reasons: [publicReason(error)] });
}

/** For what Pulumi stores unencrypted. A message from a server or a chart may quote a secret. */
export function publicReason(error: Error): string {
  if (!(error instanceof KubewrightError)) return error.name;
  return error.ref ? `${error.code} ${formatRef(error.ref)}` : error.code;
}
