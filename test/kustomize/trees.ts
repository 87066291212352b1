import { tempFolder } from "../support/temp.js";

export type Files = Record<string, string | Uint8Array>;

export const configMap = (name: string, rest = "") =>
  `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n${rest}`;

export const plugin = (kind: string, rest = "") =>
  `apiVersion: builtin\nkind: ${kind}\nmetadata: {name: x}\n${rest}`;

/** A folder with this kustomization. Unless `files` says otherwise, a.yaml is the ConfigMap `a`. */
export function treeOf(kustomization: string, files: Files = {}): string {
  return tempFolder({ "kustomization.yaml": kustomization, "a.yaml": configMap("a"), ...files });
}
