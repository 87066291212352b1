import { gzipSync } from "node:zlib";
import { Header } from "tar";
import { chartFiles, type Files } from "../render/oracle.js";

export interface Entry {
  readonly path: string;
  readonly data?: string | Uint8Array;
  readonly type?: string;
  readonly linkpath?: string;
}

export function tarball(entries: readonly Entry[]): Buffer {
  const blocks = entries.flatMap(({ data = "", ...fields }) => {
    const body = Buffer.from(data);
    const header = new Header({ type: "File", mode: 0o644, size: body.length, ...fields });
    header.encode();
    return [header.block, body, Buffer.alloc(-body.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

export function entriesOf(name: string, files: Files = {}, more: object = {}): Entry[] {
  const all = chartFiles(name, files, more, `${name}/`);
  return Object.entries(all).map(([path, data]) => ({ path, data }));
}

export function pack(entries: readonly Entry[]): Buffer {
  return gzipSync(tarball(entries), { level: 1 });
}
