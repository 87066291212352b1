import { checkPrimeSync, createPrivateKey, X509Certificate } from "node:crypto";
import { fromBER } from "asn1js";
import { compareSync } from "bcryptjs";
import { beforeAll, expect, it } from "vitest";
import { parseTemplate, startRender } from "../../../../src/helm/template/engine.js";
import { createHelmFunctions } from "../../../../src/helm/template/functions/index.js";
import { helmOutputs, helmOutputsFor } from "../oracle.js";
import { call, loadLibraries, render } from "../ours.js";

beforeAll(loadLibraries);

interface Pair {
  Cert: string;
  Key: string;
}

/** The signed fields in hexadecimal, with the two that differ each time reduced to their gist. */
function fieldsOf({ Cert }: Pair) {
  const certificate = new X509Certificate(Cert);
  const [body] = fromBER(certificate.raw).result.valueBlock.value;
  const [version, , algorithm, issuer, validity, ...rest] = body.valueBlock.value.map((field) =>
    Buffer.from(field.valueBeforeDecodeView).toString("hex"),
  );
  const lifetime = Date.parse(certificate.validTo) - Date.parse(certificate.validFrom);
  // Helm reads the clock twice, so its lifetime can be a second longer.
  const days = Math.round(lifetime / 86_400_000);
  return { version, algorithm, issuer, validityLength: validity.length, days, rest };
}

function expectIssued(leaf: Pair, authority: Pair) {
  const [certificate, issuer] = [leaf, authority].map(({ Cert }) => new X509Certificate(Cert));
  expect(certificate.checkIssued(issuer)).toBe(true);
  expect(certificate.verify(issuer.publicKey)).toBe(true);
  expect(certificate.checkPrivateKey(createPrivateKey(leaf.Key))).toBe(true);
}

it.each(["rsa", "ecdsa", "ed25519"])("issues what helm does for the same %s key", async (type) => {
  const key = await render(
    type === "rsa" ? `{{ (genCA "a" 1).Key }}` : `{{ genPrivateKey . }}`,
    type,
  );
  const template = `{{ $ca := genCAWithKey "Cilium CA" 36500 . }}
    {{ $ips := list "10.0.0.1" "::" "::1" "2001:db8::" "1:2:3:4:5:6:7:8" "::ffff:1.2.3.4" }}
    {{ list $ca
      (genSignedCertWithKey "*.hubble.é" $ips (list "*.a" "b") 1095 $ca .)
      (genSignedCertWithKey "Cilium CA" nil nil -1 $ca .)
      (genSelfSignedCertWithKey "" nil (list "a") 0 .)
      (genCAWithKey "a_b" 200000 .) | toJson }}`;
  const ours: Pair[] = JSON.parse(await render(template, key));
  const theirs: Pair[] = JSON.parse((await helmOutputsFor(template, [key]))[0]);
  expect(ours.map(fieldsOf)).toEqual(theirs.map(fieldsOf));
  expect(ours.map(({ Key }) => Key)).toEqual(theirs.map(({ Key }) => Key));
  expectIssued(ours[1], ours[0]);
});

it("signs with an authority that helm made, and helm with ours", async () => {
  const create = `{{ genCA "root" 9 | toJson }}`;
  const sign = `{{ buildCustomCert (b64enc .Cert) (b64enc .Key) | genSignedCert "web" nil (list "web.test") 2 | toJson }}`;
  const ourAuthority = JSON.parse(await render(create));
  const theirAuthority = JSON.parse((await helmOutputs([create]))[0]);
  const ourLeaf = JSON.parse(await render(sign, theirAuthority));
  expectIssued(ourLeaf, theirAuthority);
  expectIssued(JSON.parse((await helmOutputsFor(sign, [ourAuthority]))[0]), ourAuthority);

  const certificate = new X509Certificate(ourLeaf.Cert);
  expect(certificate.checkHost("web.test")).toBe("web.test");
  expect(certificate.publicKey.asymmetricKeyDetails).toEqual({
    modulusLength: 2048,
    publicExponent: 65537n,
  });
  expect(ourLeaf.Key).not.toBe(ourAuthority.Key);
});

it.each([
  ["rsa", "RSA", 4096],
  ["dsa", "DSA", 2048],
])("generates a %s key in its traditional form", async (type, label, bits) => {
  const pem = await render("{{ genPrivateKey . }}", type);
  expect(pem).toContain(`-----BEGIN ${label} PRIVATE KEY-----\n`);
  expect(createPrivateKey(pem).asymmetricKeyDetails?.modulusLength).toBe(bits);
});

it("gives each certificate its own key, and the same keys to another pass of the render", async () => {
  const files = [parseTemplate("keys", `{{ range until 3 }}{{ (genCA "a" 1).Key }},{{ end }}`)];
  const functions = createHelmFunctions();
  const pass = async () => (await startRender({ files, functions }))("keys", null);
  const output = await pass();
  expect(new Set(output.split(",", 3)).size).toBe(3);
  expect(await pass()).toBe(output);
});

it("makes an RSA key whose numbers fit together, with the least private exponent", async () => {
  const jwk = createPrivateKey(await render(`{{ (genCA "a" 1).Key }}`)).export({ format: "jwk" });
  const [n, e, d, p, q, dp, dq, qi] = ["n", "e", "d", "p", "q", "dp", "dq", "qi"].map((name) =>
    BigInt(`0x${Buffer.from(jwk[name], "base64url").toString("hex")}`),
  );
  const gcd = (a: bigint, b: bigint) => (b === 0n ? a : gcd(b, a % b));
  const order = ((p - 1n) * (q - 1n)) / gcd(p - 1n, q - 1n);
  expect([checkPrimeSync(p), checkPrimeSync(q), p * q === n, d < order]).not.toContain(false);
  expect([(e * d) % order, (e * dp) % (p - 1n), (e * dq) % (q - 1n), (q * qi) % p]).toEqual([
    1n,
    1n,
    1n,
    1n,
  ]);
});

it("refuses a key that is too short to sign with", async () => {
  // 3233 = 61 × 53.
  const der = Buffer.from("MB0CAQACAgyhAgERAgIBnQIBPQIBNQIBNQIBMQIBJg==", "base64");
  const key = createPrivateKey({ key: der, format: "der", type: "pkcs1" });
  const pem = key.export({ format: "pem", type: "pkcs1" });
  await expect(render(`{{ genCAWithKey "a" 1 . }}`, pem)).rejects.toMatchObject({
    code: "RENDER_FAILED",
  });
});

it("hashes a password that then verifies", async () => {
  expect(compareSync("pässword", (await call("bcrypt", "pässword")) as string)).toBe(true);
});

it("encrypts what helm decrypts", async () => {
  const sealed = call("encryptAES", "key", "a secret of two blocks");
  expect(await helmOutputsFor(`{{ decryptAES "key" . }}`, [sealed])).toEqual([
    "a secret of two blocks",
  ]);
});

it("derives every kind of password as helm does", async () => {
  const template = `{{ range list "medium" "short" "basic" "pin" }}{{ derivePassword 7 . "p" "u" "s" }} {{ end }}`;
  expect([await render(template)]).toEqual(await helmOutputs([template]));
});
