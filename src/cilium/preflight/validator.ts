// A validator that rejects a policy exits and is restarted, which a rollout would wait out.
import { Diagnostician, formatFindings, type Run } from "../../apply/internal.js";
import { bulletList, type KubeObject, KubewrightError, printable } from "../../core/internal.js";
import { listAt, numberAt, refOf, withField } from "../../manifest/internal.js";

/** Tells this run's validator from one that an earlier run left, whose verdict is out of date. */
const RUN_LABEL = "kubewright.dev/preflight-run";

export function isValidator({ kind }: KubeObject): boolean {
  return kind === "Deployment";
}

export function labelled(validator: KubeObject, id: string): KubeObject {
  return withField(validator, ["spec", "template", "metadata", "labels", RUN_LABEL], id);
}

/** Gives the error to throw, once the validator of this run has failed. */
export async function validatorFailure(
  { cluster, signal, secrets }: Run,
  { namespace, id }: { readonly namespace: string; readonly id: string },
): Promise<KubewrightError | undefined> {
  const query = { apiVersion: "v1", kind: "Pod", namespace, labelSelector: `${RUN_LABEL}=${id}` };
  for await (const event of cluster.watch(query, { signal })) {
    if (event.type === "synced" || event.type === "deleted" || !hasFailed(event.object)) continue;
    const ref = refOf(event.object);
    const discretion = { mask: secrets.mask, isSensitive: () => false };
    const findings = await new Diagnostician(cluster, signal, discretion).explain(event.object);
    const reason = "the validator of network policies failed";
    const lines = formatFindings(ref, findings).map((finding) =>
      finding.split("\n").map(printable).join("\n"),
    );
    const message = [
      `Cilium's pre-flight check did not pass: ${reason}.`,
      bulletList(lines),
      "Remove the cause and check again before you upgrade.",
    ].join("\n");
    return new KubewrightError("WAIT_FAILED", message, { ref, diagnosis: { reason, ...findings } });
  }
  return undefined;
}

function hasFailed(pod: KubeObject): boolean {
  if (pod.metadata.deletionTimestamp) return false;
  return listAt(pod, "status", "containerStatuses").some((container) =>
    ["state", "lastState"].some((run) => numberAt(container, run, "terminated", "exitCode")),
  );
}
