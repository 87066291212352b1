import type { KindRef, ObjectRef } from "./object.js";
import { nonEmptyString, type Parser, required, shape, type Table } from "./options.js";

export const KIND_REF: Table<KindRef> = {
  apiVersion: required(nonEmptyString),
  kind: required(nonEmptyString),
};

export const objectRef: Parser<ObjectRef> = shape<ObjectRef>(
  { ...KIND_REF, name: required(nonEmptyString), namespace: nonEmptyString },
  { hints: { metadata: "A reference is { apiVersion, kind, name, namespace }, not an object." } },
);
