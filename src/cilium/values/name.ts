import { createHash } from "node:crypto";
import type { Flavor } from "./flavor.js";

const LONGEST_NAME = 32;
const DIGEST_LENGTH = 8;

/**
 * A name that the chart accepts, from the kubeconfig's name for the cluster. `id` is the cluster's
 * number in a mesh. Undefined leaves the chart's default.
 */
export function deriveName(clusterName: string, flavor: Flavor, id: unknown): string | undefined {
  const name = (flavor === "EKS" ? withoutAwsWrapping(clusterName) : clusterName)
    .toLowerCase()
    .replace(/[^a-z0-9]/g, "-")
    .replace(/^-+|(?<!-)-+$/g, "");
  // The chart refuses its default name once the cluster has a number.
  if (["", "default"].includes(name) && Number(id) > 0) return `cluster-${Number(id)}`;
  if (name.length <= LONGEST_NAME) return name || undefined;
  // Long names tend to differ at the end, so cutting alone would give two clusters one name.
  const digest = createHash("sha256").update(clusterName).digest("hex").slice(0, DIGEST_LENGTH);
  return `${name.slice(0, LONGEST_NAME - DIGEST_LENGTH - 1).replace(/-+$/, "")}-${digest}`;
}

function withoutAwsWrapping(name: string): string {
  if (name.includes(":cluster/")) return name.split(":cluster/").at(-1) ?? name;
  return name.includes(".eksctl.io") ? name.slice(0, name.indexOf(".")) : name;
}
