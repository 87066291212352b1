// The little of DER that a certificate needs. An ASN.1 library would take a sixth of a first
// render to load and run. All that is read here has come out of OpenSSL.

export const TAG = {
  boolean: 0x01,
  integer: 0x02,
  bitString: 0x03,
  octetString: 0x04,
  null: 0x05,
  oid: 0x06,
  utf8String: 0x0c,
  printableString: 0x13,
  utcTime: 0x17,
  generalizedTime: 0x18,
  sequence: 0x30,
  set: 0x31,
  /** A field's number is added to these two. */
  implicit: 0x80,
  explicit: 0xa0,
} as const;

/** A tag, a length and the content. */
export function element(tag: number, ...parts: readonly Uint8Array[]): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const digits = digitsOf(length, 256);
  const header = length < 0x80 ? [tag, length] : [tag, 0x80 + digits.length, ...digits];
  return Buffer.concat([Uint8Array.from(header), ...parts]);
}

export function sequence(...parts: readonly Uint8Array[]): Buffer {
  return element(TAG.sequence, ...parts);
}

export function oid(dotted: string): Buffer {
  const [first = 0, second = 0, ...rest] = dotted.split(".").map(Number);
  const bytes = [40 * first + second, ...rest].flatMap((arc) =>
    digitsOf(arc, 128).map((digit, at, all) => (at < all.length - 1 ? 0x80 + digit : digit)),
  );
  return element(TAG.oid, Uint8Array.from(bytes));
}

/** In the form that X.509 asks for in that year. */
export function time(milliseconds: number): Buffer {
  const date = new Date(milliseconds);
  const text = date.toISOString().replace(/[-:T]|\.\d+/g, "");
  const year = date.getUTCFullYear();
  return year >= 1950 && year < 2050
    ? element(TAG.utcTime, Buffer.from(text.slice(2)))
    : element(TAG.generalizedTime, Buffer.from(text));
}

function digitsOf(value: number, base: number): number[] {
  return value < base ? [value] : [...digitsOf(Math.floor(value / base), base), value % base];
}

/** The content of the element that `bytes` start with. */
export function contentOf(bytes: Buffer = Buffer.alloc(0)): Buffer {
  return bytes.subarray(...extentOf(bytes));
}

/** The elements inside a constructed one, each whole. */
export function childrenOf(parent: Buffer | undefined): Buffer[] {
  const children: Buffer[] = [];
  for (let rest = contentOf(parent); rest.length > 0;) {
    const [, end] = extentOf(rest);
    children.push(rest.subarray(0, end));
    rest = rest.subarray(end);
  }
  return children;
}

function extentOf(bytes: Buffer): [start: number, end: number] {
  const first = bytes[1] ?? 0;
  if (first < 0x80) return [2, 2 + first];
  const start = 2 + first - 0x80;
  return [start, start + bytes.subarray(2, start).reduce((sum, byte) => sum * 256 + byte, 0)];
}
