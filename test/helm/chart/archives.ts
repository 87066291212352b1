import { gzipSync } from "node:zlib";
import { Header } from "tar";
import { chartFiles, type Files } from "../render/oracle.js";

const MIB = 2 ** 20;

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

/** Gzip members may follow one another, which makes a large stream of little work. */
export function gzipPadded(head: string | Buffer, size: number, fill: string | number): Buffer {
  const rest = size - Buffer.byteLength(head);
  const member = (length) => gzipSync(Buffer.alloc(length, fill));
  const whole = Array(Math.floor(rest / MIB)).fill(member(MIB));
  return Buffer.concat([gzipSync(head), ...whole, member(rest % MIB)]);
}
