import {
  isRecord,
  KIND_REF,
  type KindRef,
  type KubeObject,
  nonEmptyString,
  printable,
  string,
  type Table,
} from "../../core/internal.js";
import { hasStatus } from "../api-error.js";
import { type JsonRequest, withQuery } from "../request.js";
import { type ApiResource, collectionPath } from "./paths.js";

/** Selects objects of one kind. */
export interface ListQuery extends KindRef {
  /** Without it, all namespaces. */
  readonly namespace?: string;
  /** As kubectl takes it: `app=web,tier!=cache`. */
  readonly labelSelector?: string;
  /** As kubectl takes it: `status.phase=Running`. */
  readonly fieldSelector?: string;
}

export const LIST_QUERY: Table<ListQuery> = {
  ...KIND_REF,
  namespace: nonEmptyString,
  labelSelector: string,
  fieldSelector: string,
};

export interface PageOptions {
  readonly limit?: number;
  readonly metadataOnly?: boolean;
}

interface ListBody {
  readonly metadata: { readonly resourceVersion?: string; readonly continue?: string };
  readonly items: KubeObject[] | null;
}

/** Sends the request for one page, once the kind is resolved. */
type FetchPage = (build: (resource: ApiResource) => JsonRequest<ListBody>) => Promise<ListBody>;

export interface Listing {
  readonly items: KubeObject[];
  readonly resourceVersion: string;
}

const PAGE_SIZE = 500;
const GONE = 410;
const METADATA_ONLY = {
  accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
};

/** All the objects, as they were at one moment. */
export async function listAll(fetchPage: FetchPage, query: ListQuery): Promise<Listing> {
  let items: KubeObject[] = [];
  let resourceVersion = "";
  for await (const page of readPages(fetchPage, query, {})) {
    items = page.isFirst ? page.items : items.concat(page.items);
    resourceVersion = page.resourceVersion;
  }
  return { items, resourceVersion };
}

/** Each object once, even if the listing has to start again. */
export async function* listPages(
  fetchPage: FetchPage,
  query: ListQuery,
  options: PageOptions,
): AsyncGenerator<KubeObject[]> {
  const seen = new Set<string>();
  for await (const { items } of readPages(fetchPage, query, options)) {
    const unseen = items.filter((item) => !seen.has(keyOf(item)));
    for (const item of unseen) seen.add(keyOf(item));
    yield unseen;
  }
}

/** Tells apart the objects of one kind. */
export function keyOf({ metadata }: KubeObject): string {
  return `${metadata.namespace ?? ""}/${metadata.name}`;
}

async function* readPages(
  fetchPage: FetchPage,
  query: ListQuery,
  options: PageOptions,
): AsyncGenerator<Listing & { isFirst: boolean }> {
  const { apiVersion, kind, namespace, labelSelector, fieldSelector } = query;
  let limit: number | undefined = options.limit ?? PAGE_SIZE;
  let token: string | undefined;
  for (;;) {
    const parameters = { labelSelector, fieldSelector, limit, continue: token };
    let body: ListBody;
    try {
      body = await fetchPage((resource) => ({
        method: "GET",
        path: withQuery(collectionPath(resource, namespace), parameters),
        headers: options.metadataOnly ? METADATA_ONLY : undefined,
        action: `list ${describeQuery(query)}`,
        repeatable: true,
        expects: isListBody,
      }));
    } catch (error) {
      if (!token || !hasStatus(error, GONE)) throw error;
      // The snapshot has expired. Asking for everything at once cannot expire again.
      token = limit = undefined;
      continue;
    }
    // The items of a built-in kind come without these two fields.
    const items = (body.items ?? []).map((item) => Object.assign(item, { apiVersion, kind }));
    yield { items, resourceVersion: body.metadata.resourceVersion ?? "", isFirst: !token };
    token = body.metadata.continue;
    if (!token) return;
  }
}

export function describeQuery({ kind, namespace }: ListQuery): string {
  return printable(`${kind} objects${namespace ? ` in ${namespace}` : ""}`);
}

function isListBody(body: unknown): body is ListBody {
  return (
    isRecord(body) && isRecord(body.metadata) && (body.items === null || Array.isArray(body.items))
  );
}
