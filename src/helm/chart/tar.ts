// Reads a tar file that is whole in memory: ustar, with the long names of pax and GNU. The `tar`
// package is made for streams, and takes longer to load than a chart takes to read.

/** Bytes that are no tar file. */
export class TarError extends Error {}

export interface TarEntry {
  readonly path: string;
  readonly type: "file" | "folder" | "other";
  /** A view of the tar file, not a copy. */
  readonly data: Buffer;
}

/** What the headers before an entry put in the place of its own fields. */
interface Overrides {
  path?: string;
  size?: number;
}

const BLOCK = 512;
const EMPTY_BLOCK = Buffer.alloc(BLOCK);
const MAX_EXTENSION_BYTES = 2 ** 20;

/** Where each field of a header starts and ends. */
const NAME = [0, 100] as const;
const SIZE = [124, 136] as const;
const CHECKSUM = [148, 156] as const;
const TYPE = [156, 157] as const;
const MAGIC = [257, 263] as const;
const PREFIX = [345, 500] as const;

const FILE_TYPES = ["", "0", "7"];
const FOLDER_TYPE = "5";
const PAX_TYPES = ["x", "X"];
const LONG_NAME_TYPES = ["L", "N"];
/** The last two, a global header and a link's long target, say nothing that a chart needs. */
const EXTENSION_TYPES = [...PAX_TYPES, ...LONG_NAME_TYPES, "g", "K"];

export function* readTar(tar: Buffer): Generator<TarEntry> {
  if (tar.length < BLOCK) throw new TarError("it is not a tar file");
  let overrides: Overrides = {};
  for (let offset = 0; offset < tar.length;) {
    const header = take(tar, offset, BLOCK);
    offset += BLOCK;
    if (header.equals(EMPTY_BLOCK)) {
      if (tar.subarray(offset, offset + BLOCK).every((byte) => byte === 0)) return;
      throw new TarError("it goes on after its end");
    }
    if (checksumOf(header) !== numberIn(header, CHECKSUM))
      throw new TarError("a checksum is wrong");
    const flag = textIn(header, TYPE);
    if (EXTENSION_TYPES.includes(flag)) {
      const data = take(tar, offset, numberIn(header, SIZE));
      if (data.length > MAX_EXTENSION_BYTES) throw new TarError("a header is too long");
      if (PAX_TYPES.includes(flag)) overrides = { ...overrides, ...readPax(data) };
      if (LONG_NAME_TYPES.includes(flag)) overrides.path = textIn(data, [0, data.length]);
      offset += padded(data.length);
      continue;
    }
    const path = overrides.path ?? pathIn(header);
    if (path === "") throw new TarError("an entry has no name");
    const type = typeOf(flag, path);
    const size = type === "folder" ? 0 : (overrides.size ?? numberIn(header, SIZE));
    yield { path, type, data: take(tar, offset, size) };
    offset += padded(size);
    overrides = {};
  }
}

function take(tar: Buffer, offset: number, size: number): Buffer {
  if (offset + padded(size) > tar.length) throw new TarError("it is cut short");
  return tar.subarray(offset, offset + size);
}

function padded(size: number): number {
  return Math.ceil(size / BLOCK) * BLOCK;
}

function typeOf(flag: string, path: string): TarEntry["type"] {
  if (!FILE_TYPES.includes(flag)) return flag === FOLDER_TYPE ? "folder" : "other";
  return path.endsWith("/") ? "folder" : "file";
}

/** GNU's format has another magic, and keeps times in the place of the prefix. */
function pathIn(header: Buffer): string {
  const prefix = textIn(header, MAGIC) === "ustar" ? textIn(header, PREFIX) : "";
  return prefix === "" ? textIn(header, NAME) : `${prefix}/${textIn(header, NAME)}`;
}

/** The field of the checksum counts as spaces. */
function checksumOf(header: Buffer): number {
  const [start, end] = CHECKSUM;
  let sum = 0;
  for (let at = 0; at < BLOCK; at++) sum += at >= start && at < end ? 0x20 : (header[at] ?? 0);
  return sum;
}

function textIn(bytes: Buffer, [start, end]: readonly [number, number]): string {
  const text = bytes.toString("utf8", start, end);
  const length = text.indexOf("\0");
  return length === -1 ? text : text.slice(0, length);
}

function numberIn(header: Buffer, field: readonly [number, number]): number {
  const digits = textIn(header, field).trim();
  if (!/^[0-7]*$/.test(digits)) throw new TarError("a header is malformed");
  return Number(`0o0${digits}`);
}

/** Each record is `LENGTH KEY=VALUE\n`, where the length counts all of its bytes. */
function readPax(data: Buffer): Overrides {
  const overrides: Overrides = {};
  for (let rest = data.toString("latin1"); rest !== "";) {
    const [head = "", digits, key] = /^(\d+) ([^=]+)=/.exec(rest) ?? [];
    const length = Number(digits);
    if (!(length > head.length) || rest[length - 1] !== "\n") {
      throw new TarError("a header is malformed");
    }
    const value = rest.slice(head.length, length - 1);
    if (key === "path") overrides.path = Buffer.from(value, "latin1").toString();
    if (key === "size" && /^\d+$/.test(value)) overrides.size = Number(value);
    rest = rest.slice(length);
  }
  return overrides;
}
