import { parseAllDocuments } from "yaml";

/** The objects in kustomize's output, read by a parser that shares nothing with ours. */
export function objectsPrinted(output: string): unknown[] {
  // Kubernetes reads an integer past int64 as a float.
  const isNumber = (value: bigint): boolean =>
    Number.isSafeInteger(Number(value)) || BigInt.asIntN(64, value) !== value;
  const reviver = (_: unknown, value: unknown): unknown =>
    typeof value === "bigint" && isNumber(value) ? Number(value) : value;
  return parseAllDocuments(output, { intAsBigInt: true, uniqueKeys: false }).map((document) => {
    if (document.errors[0]) throw document.errors[0];
    return document.toJS({ reviver }) as unknown;
  });
}
