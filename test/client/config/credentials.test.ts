import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { KubeConfig } from "@kubernetes/client-node";
import { afterEach, describe, expect, it, vi } from "vitest";
import { createCertificateAuthority } from "../../../src/testing/control-plane/certificates.js";
import { tempFile, tempFolder } from "../../support/temp.js";
import {
  base64,
  credentialsOf,
  failureOf,
  kubeconfig,
  load,
  logged,
  never,
  server,
} from "./support.js";

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

const headerOf = async (source) => (await source.current(never)).authorization;
const refuse = async (source) => source.reject(await source.current(never));

it("reads a token file again after a minute and after a 401, and outlives its replacement", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  const folder = tempFolder({
    config: kubeconfig({ user: { tokenFile: "token" } }),
    token: "one\r\n",
  });
  const { credentials } = await load({ kubeconfigPath: join(folder, "config") });
  expect(await headerOf(credentials)).toBe("Bearer one");
  writeFileSync(join(folder, "token"), "two");
  expect(await headerOf(credentials)).toBe("Bearer one");
  vi.advanceTimersByTime(60_000);
  expect(await headerOf(credentials)).toBe("Bearer two");
  for (const content of ["three", ""]) {
    writeFileSync(join(folder, "token"), content);
    await refuse(credentials);
    expect(await headerOf(credentials)).toBe("Bearer three");
  }
});

it("sends a user name and password as basic authentication", async () => {
  const { authorization } = await credentialsOf({
    kubeconfig: { server, username: "me", password: "pä" },
  });
  expect(authorization).toBe(`Basic ${base64("me:pä")}`);
});

it("refuses a key that belongs to another certificate", async () => {
  const ca = await createCertificateAuthority();
  const [a, b] = [await ca.issueClient("a"), await ca.issueClient("b")];
  const source = { server, clientCertificateData: a.cert, clientKeyData: b.key };
  await expect(credentialsOf({ kubeconfig: source })).rejects.toThrow("does not belong");
});

it("withholds a kubeconfig's credentials from an http server, with a warning", async () => {
  const text = kubeconfig({ cluster: { server: "http://127.0.0.1:8001" }, user: { token: "t" } });
  const { credentials, warnings } = await load({ kubeconfig: text });
  expect(await headerOf(credentials)).toBeUndefined();
  expect(warnings).toEqual([expect.stringContaining("is not https")]);
});

it("impersonates as the kubeconfig says, unless the option replaces it", async () => {
  const user = {
    as: "dev",
    "as-uid": "7",
    "as-groups": ["a", "b"],
    "as-user-extra": { "x.io/y": ["z"] },
  };
  const text = kubeconfig({ user });
  expect((await load({ kubeconfig: text })).headers).toEqual({
    "impersonate-user": "dev",
    "impersonate-uid": "7",
    "impersonate-group": ["a", "b"],
    "impersonate-extra-x.io%2fy": ["z"],
  });
  const { headers } = await load({ kubeconfig: text, impersonate: { user: "ops" } });
  expect(headers).toEqual({ "impersonate-user": "ops" });
});

describe("a function's token", () => {
  it("is asked for again after a 401, and a failure to answer is not kept", async () => {
    const provider = vi
      .fn()
      .mockResolvedValueOnce({ server, token: "one" })
      .mockRejectedValueOnce(new Error("throttled"))
      .mockResolvedValueOnce({ server, token: "two" });
    const { credentials } = await load({ kubeconfig: provider });
    await refuse(credentials);
    await expect(headerOf(credentials)).rejects.toMatchObject({ code: "CREDENTIALS_FAILED" });
    expect(await Promise.all([headerOf(credentials), headerOf(credentials)])).toEqual([
      "Bearer two",
      "Bearer two",
    ]);
    expect(provider).toHaveBeenCalledTimes(3);
  });

  it("is never taken from an answer about another server", async () => {
    let calls = 0;
    const { credentials } = await load({
      kubeconfig: () => ({ server: `https://${++calls}.test`, token: "t" }),
    });
    await refuse(credentials);
    await expect(headerOf(credentials)).rejects.toThrow("another server");
  });
});

describe("a KubeConfig", () => {
  it("has its custom authenticator asked each time", async () => {
    let calls = 0;
    const config = new KubeConfig();
    config.addAuthenticator({
      isAuthProvider: (user) => user.authProvider?.name === "vault",
      async applyAuthentication(_user, request) {
        request.headers.Authorization = `Bearer ${++calls}`;
      },
    });
    config.loadFromString(kubeconfig({ user: { "auth-provider": { name: "vault" } } }));
    const { credentials } = await load({ kubeconfig: config });
    expect([await headerOf(credentials), await headerOf(credentials)]).toEqual([
      "Bearer 1",
      "Bearer 2",
    ]);
  });

  it("has its token file read", async () => {
    const config = new KubeConfig();
    config.loadFromClusterAndUser(
      { name: "pod", server, skipTLSVerify: false },
      {
        name: "pod",
        authProvider: { name: "tokenFile", config: { tokenFile: tempFile("token", "t") } },
      },
    );
    expect((await credentialsOf({ kubeconfig: config })).authorization).toBe("Bearer t");
  });
});

describe("the OIDC provider", () => {
  const issuer = "https://issuer.test";
  const part = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
  const jwt = (seconds) => {
    const now = Math.floor(Date.now() / 1000);
    const claims = { iss: issuer, aud: "cli", sub: "dev", iat: now, exp: now + seconds };
    return `${part({ alg: "RS256" })}.${part(claims)}.c2ln`;
  };
  const withToken = (idToken) => {
    const config = {
      "id-token": idToken,
      "refresh-token": "hunter2",
      "client-id": "cli",
      "idp-issuer-url": issuer,
    };
    return { kubeconfig: kubeconfig({ user: { "auth-provider": { name: "oidc", config } } }) };
  };
  const mockIssuer = (grant) => {
    const fetch = vi.fn(async (url) =>
      String(url).endsWith("/token")
        ? grant()
        : Response.json({ issuer, token_endpoint: `${issuer}/token` }),
    );
    vi.stubGlobal("fetch", fetch);
    return fetch;
  };

  it("uses a valid token as it is, and refreshes an expired one", async () => {
    const [valid, fresh] = [jwt(600), jwt(3600)];
    const fetch = mockIssuer(() =>
      Response.json({ access_token: "a", token_type: "Bearer", id_token: fresh }),
    );
    expect((await credentialsOf(withToken(valid))).authorization).toBe(`Bearer ${valid}`);
    expect(fetch).not.toHaveBeenCalled();
    expect((await credentialsOf(withToken(jwt(-5)))).authorization).toBe(`Bearer ${fresh}`);
  });

  it("says to log in again when the refresh is refused", async () => {
    mockIssuer(() =>
      Response.json({ error: "invalid_grant", error_description: "hunter2" }, { status: 400 }),
    );
    const error = await failureOf(credentialsOf(withToken(jwt(-5))));
    expect(error.message).toContain("Log in again");
    expect(logged(error)).not.toContain("hunter2");
  });
});
