import { promisify } from "node:util";
import { constants, deflateRaw, gzip, type ZlibOptions } from "node:zlib";
import { MIB, stringifyJson } from "../../../manifest/internal.js";

/** Helm's level takes half as long again and saves little. One chunk lets zlib finish unattended. */
const QUICKLY: ZlibOptions = { level: 6, chunkSize: MIB };
/** As in RFC 1952. */
const GZIP_HEADER_BYTES = 10;
const GZIP_TRAILER_BYTES = 8;

/** The fields that are nearly all of a record, and that stay as its status changes. */
interface Bulk {
  readonly chart: unknown;
  readonly manifest?: string | undefined;
}

/** A record as JSON, and the way to its compressed form. */
export interface Serialised {
  readonly json: Buffer;
  readonly gzip: () => Promise<Buffer>;
}

/**
 * Packs the states of one revision, as it is checked, pending and deployed. Its chart and manifest
 * come first in the JSON, so that they are serialised and compressed only once.
 */
export class Packer {
  #head: (Bulk & { readonly json: Buffer; deflated?: Promise<Buffer> }) | undefined;

  serialise({ chart, manifest, ...rest }: Bulk & { readonly name: string }): Serialised {
    if (!this.#head || this.#head.chart !== chart || this.#head.manifest !== manifest) {
      const json = Buffer.from(stringifyJson({ chart, manifest })).subarray(0, -"}".length);
      this.#head = { chart, manifest, json };
    }
    const head = this.#head;
    const tail = Buffer.from(`,${stringifyJson(rest).slice("{".length)}`);
    const json = Buffer.concat([head.json, tail]);
    const compress = async (): Promise<Buffer> => {
      // A flush leaves the deflate stream open and at a byte's edge, so another may go on from it.
      const unfinished = { ...QUICKLY, finishFlush: constants.Z_SYNC_FLUSH };
      const [frame, ...blocks] = await Promise.all([
        // Only for its header and checksum.
        promisify(gzip)(json, { ...QUICKLY, level: 0 }),
        (head.deflated ??= promisify(deflateRaw)(head.json, unfinished)),
        promisify(deflateRaw)(tail, QUICKLY),
      ]);
      return Buffer.concat([
        frame.subarray(0, GZIP_HEADER_BYTES),
        ...blocks,
        frame.subarray(-GZIP_TRAILER_BYTES),
      ]);
    };
    return { json, gzip: compress };
  }
}
