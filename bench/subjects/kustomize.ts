// Builds the kustomization whose path it is given, and prints its objects as kustomize would.
import { buildKustomization } from "kubewright/kustomize";

const objects = await buildKustomization(process.argv[2] ?? ".");
const asText = (_: string, value: unknown): unknown =>
  typeof value === "bigint" ? String(value) : value;
process.stdout.write(objects.map((object) => JSON.stringify(object, asText)).join("\n---\n"));
