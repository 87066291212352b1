export const KUSTOMIZE_ADVICE =
  "build it with `kubectl kustomize` and pass the output to parseManifests";

/** Whether a document is Kustomize's own, which no cluster serves. Its `apiVersion` is optional. */
export function isKustomization({ apiVersion, kind }: Record<string, unknown>): boolean {
  if (apiVersion === undefined) return kind === "Kustomization";
  return typeof apiVersion === "string" && apiVersion.startsWith("kustomize.config.k8s.io/");
}
