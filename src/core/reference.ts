import { isRecord, type KindRef, type ObjectRef } from "./object.js";
import { asGiven, nonEmptyString, type Parser, required, shape, type Table } from "./options.js";

export const KIND_REF: Table<KindRef> = {
  apiVersion: required(nonEmptyString),
  kind: required(nonEmptyString),
};

export const objectRef: Parser<ObjectRef> = shape<ObjectRef>(
  { ...KIND_REF, name: required(nonEmptyString), namespace: nonEmptyString },
  { hints: { metadata: "A reference is { apiVersion, kind, name, namespace }, not an object." } },
);

const kindAlone = shape<KindRef>(KIND_REF, { siblings: { name: asGiven(), namespace: asGiven() } });

/** A reference or a whole object names its kind as well. */
export const kindRef: Parser<KindRef> = (value, name) =>
  isRecord(value) && "metadata" in value
    ? kindAlone({ apiVersion: value.apiVersion, kind: value.kind }, name)
    : kindAlone(value, name);
