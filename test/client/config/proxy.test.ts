import { expect, it } from "vitest";
import { chooseProxy } from "../../../src/client/config/proxy.js";

const proxyFor = (server, env, proxyUrl?) => chooseProxy(new URL(server), proxyUrl, env)?.href;

it.each([
  ["https://a.test", "*", true],
  ["https://a.test", "b.test, A.test", true],
  ["https://x.a.test", "a.test", true],
  ["https://xa.test", "a.test", false],
  ["https://a.test", ".a.test", false],
  ["https://x.a.test", "*.a.test", true],
  ["https://a.test", "a.test:443", true],
  ["https://a.test:6443", "a.test:443", false],
  ["https://10.1.2.3", "10.0.0.0/8", true],
  ["https://11.1.2.3", "10.0.0.0/8,10.0.0.0/99,2.3,,", false],
  ["https://10.1.2.3:6443", "10.1.2.3:6443", true],
  ["https://[fd00::1]", "fd00:0::1", true],
  ["https://[fd00::1]", "[fd00::1]:443", true],
  ["https://[fd00::1]", "fd00::/8", true],
  ["https://localhost", "", true],
  ["https://127.9.9.9", "", true],
  ["https://[::1]", "", true],
])("reaches %s with NO_PROXY=%s directly: %s", (server, NO_PROXY, isDirect) => {
  const proxy = proxyFor(server, { HTTPS_PROXY: "proxy.test:3128", NO_PROXY });
  expect(proxy).toBe(isDirect ? undefined : "http://proxy.test:3128/");
});

it("takes the variable of the server's scheme, in either case", () => {
  expect(proxyFor("https://a.test", { HTTP_PROXY: "p.test" })).toBeUndefined();
  expect(proxyFor("http://a.test", { HTTP_PROXY: "", http_proxy: "p.test" })).toBe(
    "http://p.test/",
  );
});

it("lets proxy-url outrank the variables, even for loopback", () => {
  const env = { HTTPS_PROXY: "p.test", NO_PROXY: "*" };
  expect(proxyFor("https://127.0.0.1", env, "socks5://q.test:1080")).toBe("socks5://q.test:1080");
});
