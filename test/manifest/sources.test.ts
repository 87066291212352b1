import { createHash } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, type Server } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { inspect } from "node:util";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Applier, readManifests } from "kubewright";
import { configMap, failureOf, outline, useHelm } from "../helm/release/support.js";
import { useSharedCluster } from "../support/cluster.js";
import { tempFile, tempFolder } from "../support/temp.js";

const local = useSharedCluster();
const ours = useHelm(local);
const text = (name: string) => JSON.stringify(configMap(name));

describe("a URL", () => {
  const servers: Server[] = [];
  const origins: string[] = [];
  const logins: (string | undefined)[] = [];
  const at = (path: string, more = {}) => ({
    url: origins[0] + path,
    certificateAuthority: local.ca.cert,
    ...more,
  });

  beforeAll(async () => {
    const pair = await local.ca.issueServer(["127.0.0.1"]);
    for (let made = 0; made < 2; made++) {
      const server = createServer(pair, ({ url = "", headers }, response) => {
        logins.push(headers.authorization);
        const moved = `${origins[1]}/TOKEN/install.yaml?sig=TOKEN`;
        if (url.includes("moved")) response.writeHead(302, { location: moved });
        if (url.includes("plain")) response.writeHead(302, { location: moved.replace("s:", ":") });
        if (url.includes("missing")) response.writeHead(404);
        if (url.includes("private")) response.writeHead(401);
        if (url.includes("page")) response.write("\n<!DOCTYPE html>\n");
        response.end(url.includes("empty") ? "" : url.includes("bad") ? "a: [" : text("remote"));
      });
      await once(server.listen(0, "127.0.0.1"), "listening");
      servers.push(server);
      origins.push(`https://127.0.0.1:${(server.address() as AddressInfo).port}`);
    }
  });
  afterAll(() => servers.forEach((server) => server.close()));

  it("is read in its place among files, through a redirect that gets no login", async () => {
    const digest = `sha256:${createHash("sha256").update(text("remote")).digest("hex")}`;
    const url = `${origins[0]!.replace("//", "//me:p%40ss@")}/moved`;
    const objects = await readManifests([at("", { url, digest }), tempFile("a.json", text("a"))]);
    expect(objects.map(({ metadata }) => metadata.name)).toEqual(["remote", "a"]);
    expect(logins).toEqual([`Basic ${btoa("me:p@ss")}`, undefined]);
  });

  it.for([
    ["/TOKEN/a.yaml", { digest: `sha256:${"0".repeat(64)}` }, "/…/a.yaml: Its digest is sha256:"],
    ["/TOKEN/plain", {}, "not HTTPS"],
    ["/TOKEN/missing", {}, "HTTP 404"],
    ["/TOKEN/empty", {}, "an empty file"],
    ["/TOKEN/bad.yaml", {}, "bad.yaml:1: invalid YAML"],
    ["/TOKEN/untrusted", { certificateAuthority: undefined }, "its certificateAuthority."],
    ["/TOKEN/private", {}, "and its login"],
    ["/TOKEN/page", {}, "a web page"],
  ] as const)("such as %s is refused without its token", async ([path, more, words]) => {
    const error = await failureOf(readManifests(at(`${path}?key=TOKEN`, more)));
    expect(error).toMatchObject({
      code: "INVALID_MANIFEST",
      message: expect.stringContaining(words),
    });
    expect(inspect(error, { depth: null })).not.toContain("TOKEN");
  });
});

it("lets an empty file be a placeholder, but not the cause of a prune", async () => {
  const folder = tempFolder({ "a.json": text("a"), "b.json": text("b"), "later.yaml": "" });
  const set = { set: "app", namespace: await local.namespace() };
  const applier = new Applier(ours.cluster);
  await applier.apply(await readManifests(folder), set);

  writeFileSync(join(folder, "b.json"), "");
  const objects = await readManifests(folder);
  await expect(applier.plan(objects, set)).rejects.toThrow("b.json: The file is empty");
  await expect(applier.apply(objects, set)).rejects.toThrow(`ConfigMap ${set.namespace}/b`);
  expect((await applier.apply(objects, { ...set, prune: false })).hasChanges).toBe(false);

  for (const name of ["b.json", "later.yaml"]) writeFileSync(join(folder, name), "# None.\n");
  expect(outline(await applier.apply(await readManifests(folder), set))).toContain(
    "delete ConfigMap b",
  );
});
