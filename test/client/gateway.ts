import { connectForTest } from "./loopback.js";

/** A fault proxy in front of a test cluster, and the way to connect through it. */
export async function startGateway(local, proxyOptions = {}) {
  const proxy = await local.proxy(proxyOptions);
  const endpoint = { server: proxy.server, certificateAuthorityData: local.ca.cert };
  const connect = (options = {}, credentials = { token: local.token }) =>
    connectForTest({ kubeconfig: { ...endpoint, ...credentials }, ...options });
  return Object.assign(proxy, { connect });
}
