import { createHash, randomUUID } from "node:crypto";
import { lutimesSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { ChartCache } from "../../../src/helm/chart/remote/cache.js";
import { draftName } from "../../../src/helm/chart/remote/eviction.js";
import { tempFile, tempFolder } from "../../support/temp.js";

const archive = (label: string) => Buffer.alloc(1000, label);
const hex = (data: Buffer | string) => createHash("sha256").update(data).digest("hex");
const digest = (label: string) => `sha256:${hex(archive(label))}`;
const nameOf = (label: string) => `sha256-${hex(archive(label))}.tgz`;

function scene(bound: { bytes?: number; files?: number }) {
  const root = tempFolder();
  const folder = join(root, "charts");
  mkdirSync(folder);
  const open = () => new ChartCache(root, { bytes: Infinity, files: Infinity, ...bound });
  const age = (name: string, days: number) => {
    const time = new Date(Date.now() - days * 86_400_000);
    lutimesSync(join(folder, name), time, time);
  };
  return { folder, open, cache: open(), age, names: () => readdirSync(folder).sort() };
}

it.for([{ bytes: 3000 }, { files: 3 }])("drops the least recently used past %o", async (bound) => {
  const { cache, age, names } = scene(bound);
  for (const [index, label] of ["a", "b", "c"].entries()) {
    await cache.store(archive(label), []);
    age(nameOf(label), 9 - index);
  }
  await cache.archive(digest("a"));
  await cache.store(archive("d"), []);
  expect(names()).toEqual(["a", "c", "d"].map(nameOf).sort());
});

it("removes its own archives, pins and abandoned drafts, and nothing else", async () => {
  const { cache, folder, age, names } = scene({ bytes: 0 });
  const [abandoned, inUse] = [draftName(), draftName()];
  const others = ["web-1.0.0.tgz", `${randomUUID()}.tmp`, nameOf("x"), `sha256-${hex("")}.pin`];
  for (const name of [...others, abandoned, inUse]) writeFileSync(join(folder, name), "mine");
  mkdirSync(join(folder, nameOf("folder")));
  symlinkSync(tempFile("linked.tgz", archive("link")), join(folder, nameOf("link")));
  for (const name of names()) age(name, name === inUse ? 0.5 : 2);
  await cache.store(archive("a"), ["web 1.0.0"]);
  expect(names()).toEqual([...others, inUse, nameOf("folder"), nameOf("link")].sort());
});

it("gives whole archives or none, while others store and trim", async () => {
  const { open, names } = scene({ bytes: 3000 });
  const work = async (_: unknown, worker: number) => {
    const cache = open();
    for (let round = 0; round < 10; round++) {
      const label = String((worker + round) % 8);
      await cache.store(archive(label), []);
      expect([undefined, archive(label)]).toContainEqual(await cache.archive(digest(label)));
    }
  };
  await Promise.all(Array.from({ length: 6 }, work));
  expect(names().length).toBeLessThanOrEqual(3);
});
