// As much of DER as a certificate needs. asn1js has no CommonJS build, so Jest could not load it.

const TAGS = {
  boolean: 0x01,
  integer: 0x02,
  bitString: 0x03,
  octetString: 0x04,
  oid: 0x06,
  utf8String: 0x0c,
  utcTime: 0x17,
  sequence: 0x30,
  set: 0x31,
  // The tags that X.509 gives its own fields.
  dnsName: 0x82,
  ipAddress: 0x87,
  version: 0xa0,
  extensions: 0xa3,
};

/** A tag, a length and the content, which must be under 64 KiB. */
export function der(type: keyof typeof TAGS, ...parts: readonly Uint8Array[]): Buffer {
  const content = Buffer.concat(parts);
  const size = content.length;
  const length =
    size < 0x80 ? [size] : size < 0x100 ? [0x81, size] : [0x82, size >> 8, size & 0xff];
  return Buffer.concat([Uint8Array.of(TAGS[type], ...length), content]);
}

export function sequence(...parts: readonly Uint8Array[]): Buffer {
  return der("sequence", ...parts);
}

/** Each arc must be under 2^14. */
export function oid(dotted: string): Buffer {
  const [first = 0, second = 0, ...arcs] = dotted.split(".").map(Number);
  const bytes = arcs.flatMap((arc) => (arc < 0x80 ? [arc] : [0x80 | (arc >> 7), arc & 0x7f]));
  return der("oid", Uint8Array.of(40 * first + second, ...bytes));
}

/** YYMMDDhhmmssZ. */
export function utcTime(ms: number): Buffer {
  const digits = new Date(ms).toISOString().replace(/\D/g, "");
  return der("utcTime", Buffer.from(`${digits.slice(2, 14)}Z`));
}
