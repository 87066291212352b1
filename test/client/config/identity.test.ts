import { beforeEach, expect, it } from "vitest";
import { connect } from "../../../src/cluster.js";
import { useSharedCluster } from "../../support/cluster.js";

const local = useSharedCluster();
// SelfSubjectReview is how these tests ask who they are.
beforeEach((context) => local.skipBefore(28, context));

async function whoAmI(credentials, options = {}) {
  const kubeconfig = {
    server: local.server,
    certificateAuthorityData: local.ca.base64,
    ...credentials,
  };
  const cluster = connect({ kubeconfig, ...options });
  try {
    const review = {
      apiVersion: "authentication.k8s.io/v1",
      kind: "SelfSubjectReview",
      metadata: { name: "me" },
    };
    return (await cluster.create(review)).status.userInfo;
  } finally {
    await cluster.close();
  }
}

it("is known to the server by a client certificate", async () => {
  const { cert, key } = await local.ca.issueClient("dev");
  expect((await whoAmI({ clientCertificateData: cert, clientKeyData: key })).username).toBe("dev");
});

it("is seen by the server as the impersonated user, in any script", async () => {
  const extra = { "example.com/scope": ["read", "a, b"] };
  const impersonate = { user: "zoë-李", uid: "7", groups: ["a", "b"], extra };
  expect(await whoAmI({ token: local.token }, { impersonate })).toEqual({
    username: "zoë-李",
    uid: "7",
    groups: ["a", "b", "system:authenticated"],
    extra,
  });
});
