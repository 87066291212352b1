import { createServer, request as forward } from "node:https";
import { connectForTest, listen } from "./loopback.js";

/**
 * An HTTP/1.1 gateway in front of a real API server. `intercept` sees each request first, and keeps
 * it by returning true. It may call `pass` to send it on, and take the answer for itself.
 */
export async function startGateway(local) {
  const gateway = {
    requests: [],
    intercept: () => false,
    connect: (options = {}, config = { token: local.token }) =>
      connectForTest({
        kubeconfig: { server: gateway.url, certificateAuthorityData: local.ca.cert, ...config },
        ...options,
      }),
  };
  const server = createServer(await local.ca.issueServer(), (request, response) => {
    const relay = (answer) => {
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.on("error", () => response.destroy()).pipe(response);
    };
    const pass = (onAnswer = relay) => {
      const { method, url: path, headers } = request;
      const upstream = forward(
        local.server,
        { method, path, headers, ca: local.ca.cert },
        onAnswer,
      );
      request.pipe(upstream).on("error", () => response.destroy());
      response.on("close", () => upstream.destroy());
    };
    gateway.requests.push(`${request.method} ${request.url}`);
    if (gateway.intercept(request, response, pass) !== true) pass();
  });
  const listening = await listen(server);
  return Object.assign(gateway, listening, { url: `https://127.0.0.1:${listening.port}` });
}

/** A cluster-scoped CRD that accepts any content. */
export const crd = (group, kind, versions = ["v1"]) => ({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  metadata: { name: `${kind.toLowerCase()}s.${group}` },
  spec: {
    group,
    scope: "Cluster",
    names: { kind, plural: `${kind.toLowerCase()}s` },
    versions: versions.map((name, index) => ({
      name,
      served: true,
      storage: index === 0,
      schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
    })),
  },
});
