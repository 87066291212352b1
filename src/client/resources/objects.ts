import {
  boolean,
  CALL_OPTIONS,
  type CallOptions,
  didYouMean,
  hasCode,
  isRecord,
  type KubeObject,
  nonEmptyString,
  type ObjectRef,
  oneOf,
  type Table,
} from "../../core/internal.js";
import { isSecret, secretValues } from "../../manifest/internal.js";
import { ApiError } from "../api-error.js";
import { type JsonRequest, withQuery } from "../request.js";
import { type ApiResource, collectionPath, segment } from "./paths.js";

/** Options for reading one object. */
export interface GetOptions extends CallOptions {
  /** @internal Skips the queue of requests. */
  readonly urgent?: boolean;
}

/** Options for changing one object. */
export interface PatchOptions extends CallOptions {
  /** How the server reads the patch. The default is `merge`; `apply` is server-side apply. */
  readonly type?: "merge" | "json" | "strategic" | "apply";
  /** The name under which the server records the fields. The default is `kubewright`. */
  readonly fieldManager?: string;
  /** With `apply`, takes over fields that another manager owns. */
  readonly force?: boolean;
  /** Has the server check the change and return the result without storing it. */
  readonly dryRun?: boolean;
  /** Such as `status` or `scale`. */
  readonly subresource?: string;
  /** @internal Values to redact from errors and warnings, beside those of a Secret body. */
  readonly secrets?: readonly string[];
  /** @internal Asks for no more of the result than its metadata. */
  readonly metadataOnly?: boolean;
  /** @internal Skips the queue of requests. */
  readonly urgent?: boolean;
}

export type CreateOptions = Omit<PatchOptions, "type" | "force" | "subresource">;

/** Options for deleting one object. */
export interface DeleteObjectOptions extends CallOptions {
  /** Fails with `CONFLICT` unless the object has this UID. It also makes the call safe to retry. */
  readonly uid?: string;
  /** Fails with `CONFLICT` unless the object is still at this version. */
  readonly resourceVersion?: string;
  /** What becomes of the object's dependents. The default is `Background`. */
  readonly propagation?: "Background" | "Foreground" | "Orphan";
  /** Has the server check the deletion without carrying it out. */
  readonly dryRun?: boolean;
}

export const PATCH_OPTIONS: Table<Omit<PatchOptions, "secrets" | "metadataOnly" | "urgent">> = {
  ...CALL_OPTIONS,
  type: oneOf(["merge", "json", "strategic", "apply"]),
  fieldManager: nonEmptyString,
  force: boolean,
  dryRun: boolean,
  subresource: nonEmptyString,
};

export const DELETE_OBJECT_OPTIONS: Table<DeleteObjectOptions> = {
  ...CALL_OPTIONS,
  uid: nonEmptyString,
  resourceVersion: nonEmptyString,
  propagation: oneOf(["Background", "Foreground", "Orphan"]),
  dryRun: boolean,
};

export const OBJECT_HINTS: Readonly<Record<string, string>> = {
  namespace: "Put namespace in the first argument.",
  cascade: didYouMean("propagation"),
};

/** An object whose kind is resolved, and which has a namespace exactly if its kind does. */
export interface ResolvedRef {
  readonly resource: ApiResource;
  readonly ref: ObjectRef;
}

const JSON_BODY = { "content-type": "application/json" };
const PATCH_CONTENT_TYPES = {
  merge: "application/merge-patch+json",
  json: "application/json-patch+json",
  strategic: "application/strategic-merge-patch+json",
  apply: "application/apply-patch+yaml",
};

const METADATA_ONLY = {
  accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
};

export function getRequest(target: ResolvedRef, { urgent }: GetOptions): JsonRequest<KubeObject> {
  return {
    method: "GET",
    path: objectPath(target),
    action: "read",
    ref: target.ref,
    repeatable: true,
    urgent,
    expects: isKubeObject,
  };
}

/** Asks for the object as kubectl prints it. A server that cannot answers with the object. */
export function tableRequest(target: ResolvedRef): JsonRequest<unknown> {
  const headers = { accept: "application/json;as=Table;g=meta.k8s.io;v=v1,application/json" };
  return { ...getRequest(target, {}), headers, expects: isRecord };
}

export function patchRequest(
  target: ResolvedRef,
  patch: unknown,
  options: PatchOptions,
): JsonRequest<KubeObject> {
  const { type = "merge", subresource, force, dryRun = false, urgent } = options;
  const contentType = PATCH_CONTENT_TYPES[type];
  const suffix = subresource === undefined ? "" : `/${segment("subresource", subresource)}`;
  return {
    method: "PATCH",
    path: withQuery(objectPath(target) + suffix, { ...writeParameters(options), force }),
    headers: { "content-type": contentType, ...(options.metadataOnly && METADATA_ONLY) },
    body: patch,
    action: type === "apply" ? "apply" : "patch",
    ref: target.ref,
    // A JSON patch may append to a list, or test for what it has just changed.
    repeatable: type !== "json" || dryRun,
    urgent,
    secrets: () => secretsIn(target.ref, patch, options),
    expects: isKubeObject,
  };
}

export function createRequest(
  { resource, ref }: ResolvedRef,
  object: KubeObject,
  options: CreateOptions,
): JsonRequest<KubeObject> {
  return {
    method: "POST",
    path: withQuery(collectionPath(resource, ref.namespace), writeParameters(options)),
    headers: { ...JSON_BODY, ...(options.metadataOnly && METADATA_ONLY) },
    body: object,
    action: "create",
    ref,
    repeatable: options.dryRun ?? false,
    urgent: options.urgent,
    secrets: () => secretsIn(ref, object, options),
    expects: isKubeObject,
  };
}

export function deleteRequest(
  target: ResolvedRef,
  { uid, resourceVersion, propagation = "Background", dryRun = false }: DeleteObjectOptions,
): JsonRequest<KubeObject> {
  return {
    method: "DELETE",
    path: objectPath(target),
    headers: JSON_BODY,
    body: {
      propagationPolicy: propagation,
      preconditions: { uid, resourceVersion },
      ...(dryRun && { dryRun: ["All"] }),
    },
    action: "delete",
    ref: target.ref,
    // Without a precondition, a repeat could delete an object that has since taken the name.
    repeatable: Boolean(uid ?? resourceVersion) || dryRun,
    expects: isKubeObject,
  };
}

/** Reads the answer to a delete, which is a Status or the object, whether or not it has gone. */
export function outlivesDeletion({ metadata }: KubeObject): boolean {
  if (!metadata.deletionTimestamp) return false;
  const isDue = "deletionGracePeriodSeconds" in metadata && !metadata.deletionGracePeriodSeconds;
  return !isDue || Boolean(metadata.finalizers?.length);
}

/** Rethrows the error, unless it says that this very object does not exist. */
export function throwUnlessAbsent(error: unknown, { resource, ref }: ResolvedRef): void {
  if (!(error instanceof ApiError && hasCode(error, "NOT_FOUND"))) throw error;
  const kinds = [resource.plural, resource.kind.toLowerCase()];
  const { subject } = error;
  if (subject?.name === ref.name && kinds.includes(subject.kind.toLowerCase())) return;
  throw error.amend({ code: "SERVER_ERROR" });
}

export function isKubeObject(body: unknown): body is KubeObject {
  return isRecord(body) && typeof body.kind === "string" && isRecord(body.metadata);
}

function objectPath({ resource, ref }: ResolvedRef): string {
  return `${collectionPath(resource, ref.namespace)}/${segment("name", ref.name)}`;
}

function writeParameters(options: CreateOptions): Record<string, string | undefined> {
  return {
    fieldManager: options.fieldManager ?? "kubewright",
    fieldValidation: "Strict",
    dryRun: options.dryRun ? "All" : undefined,
  };
}

function secretsIn(ref: ObjectRef, body: unknown, { secrets = [] }: CreateOptions): string[] {
  if (!isSecret(ref)) return [...secrets];
  const fragments: unknown[] = Array.isArray(body) ? body.map(writtenByOperation) : [body];
  const header = { apiVersion: ref.apiVersion, kind: ref.kind };
  return fragments
    .filter(isRecord)
    .flatMap((fragment) => secretValues({ metadata: { name: ref.name }, ...fragment, ...header }))
    .concat(secrets);
}

/** The value of a JSON patch operation on a Secret's content, in the shape of a Secret. */
function writtenByOperation(operation: unknown): unknown {
  if (!isRecord(operation) || !/^\/(data|stringData)/.test(String(operation.path))) return {};
  const { value } = operation;
  const entries = isRecord(value) ? value : { value };
  return { data: entries, stringData: entries };
}
