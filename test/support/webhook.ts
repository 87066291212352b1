import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { createCertificateAuthority } from "../../src/testing/control-plane/certificates.js";
import { freePort, listen, type Listener } from "../../tools/local-cluster/loopback.js";
import type { RawObject } from "../../tools/local-cluster/raw-client.js";

const ANY_WRITE = { apiGroups: ["*"], apiVersions: ["*"], operations: ["*"] };

export interface AdmissionRequest {
  readonly uid: string;
  readonly operation: "CREATE" | "UPDATE" | "DELETE" | "CONNECT";
  readonly name?: string;
  readonly namespace?: string;
  readonly dryRun: boolean;
  readonly object: RawObject | null;
  readonly oldObject: RawObject | null;
}

/** Undefined allows the request. */
export type Admission =
  | { readonly deny: string; readonly code?: number }
  | { readonly warnings?: readonly string[]; readonly jsonPatch?: readonly object[] }
  | undefined;

export interface Webhook {
  /** For a hand-written configuration. Valid before `start`. */
  readonly clientConfig: { readonly url: string; readonly caBundle: string };
  readonly requests: AdmissionRequest[];
  /** A fail-closed configuration for all writes to `resources` in one namespace. Apply it. */
  configuration(scope: {
    namespace: string;
    resources: readonly string[];
    mutating?: boolean;
  }): RawObject;
  /** Until this is called, and after `stop`, connections are refused. */
  start(): Promise<void>;
  stop(): Promise<void>;
}

/**
 * An admission webhook on loopback, not yet listening. The API server takes a moment to notice
 * a new configuration, so wait for a dry run to reach the webhook before relying on it.
 */
export async function createWebhook(
  admit: (request: AdmissionRequest) => Admission | Promise<Admission> = () => undefined,
): Promise<Webhook> {
  const ca = await createCertificateAuthority();
  const port = await freePort();
  const clientConfig = { url: `https://127.0.0.1:${port}/`, caBundle: ca.base64 };
  const requests: AdmissionRequest[] = [];
  const server = createServer(await ca.issueServer(), async (incoming, outgoing) => {
    const review = await json(incoming).catch(() => undefined);
    if (!review) return; // The API server gave up half-way.
    const { request, ...type } = review as { request: AdmissionRequest };
    requests.push(request);
    const response = { uid: request.uid, ...responseOf(await admit(request)) };
    outgoing.setHeader("content-type", "application/json");
    outgoing.end(JSON.stringify({ ...type, response }));
  });
  let listener: Listener | undefined;

  return {
    clientConfig,
    requests,
    configuration: ({ namespace, resources, mutating }) => ({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: `${mutating ? "Mutating" : "Validating"}WebhookConfiguration`,
      metadata: { name: `${namespace}-${port}` },
      webhooks: [
        {
          name: "webhook.example.com",
          clientConfig,
          namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
          // A namespace selector lets every cluster-scoped object through to the webhook.
          rules: [
            {
              ...ANY_WRITE,
              resources,
              scope: resources.includes("namespaces") ? "*" : "Namespaced",
            },
          ],
          failurePolicy: "Fail",
          sideEffects: "None",
          admissionReviewVersions: ["v1"],
        },
      ],
    }),
    async start() {
      listener = await listen(server, port);
    },
    async stop() {
      await listener?.close();
    },
  };
}

function responseOf(admission: Admission = {}): object {
  if ("deny" in admission) {
    return { allowed: false, status: { message: admission.deny, code: admission.code } };
  }
  const { warnings, jsonPatch } = admission;
  const patch = jsonPatch && Buffer.from(JSON.stringify(jsonPatch)).toString("base64");
  return { allowed: true, warnings, patch, patchType: patch && "JSONPatch" };
}
