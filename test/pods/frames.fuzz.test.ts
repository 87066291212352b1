import { connect as connectTcp } from "node:net";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { afterAll, beforeAll, expect } from "vitest";
import { fuzz, generated } from "../support/fuzz/fuzz.js";
import { mutateJson, mutateText } from "../support/fuzz/mutate.js";
import {
  BINARY,
  CLOSE,
  frame,
  GOODBYE,
  message,
  PING,
  POD,
  startScriptedNode,
  TEXT,
} from "./scripted-node.js";

let node, forward;
beforeAll(async () => {
  node = await startScriptedNode();
  forward = await node.cluster.portForward(POD, 80);
});
afterAll(() => node.stop());

/** A message on a channel, or bytes as they go on the wire. */
type Piece = { channel: number; text: string } | { hex: string };

const wire = (bytes: Buffer): Piece => ({ hex: bytes.toString("hex") });
const bytesOf = (pieces: Piece[]): Buffer =>
  Buffer.concat(
    pieces.map((piece) =>
      "hex" in piece ? Buffer.from(piece.hex, "hex") : message(piece.channel, piece.text),
    ),
  );
const textOn = (channel: number, pieces: Piece[]): string =>
  pieces.map((piece) => ("text" in piece && piece.channel === channel ? piece.text : "")).join("");
const isWellFramed = (pieces: Piece[]): boolean => pieces.every((piece) => "text" in piece);

const messages = (...channels: number[]) =>
  fc.record({ channel: fc.constantFrom(...channels), text: fc.string({ size: "+1" }) });
const bytes = fc.uint8Array().map((array) => Buffer.from(array));
/** Frames of every type, fragments, reserved bits, lengths that are too great, and noise. */
const oddFrames = fc
  .oneof(
    fc
      .tuple(fc.constantFrom(TEXT, BINARY, CLOSE, PING, 0x02, 0x00, 0x80, 0x83, 0xc2), bytes)
      .map(([head, payload]) => frame(head, payload)),
    fc.string().map((content) => frame(TEXT, Buffer.from(`\x01${content}`))),
    fc
      .constantFrom("827f7fffffffffffffff", "827f0000000010000000", "827effff")
      .map((hex) => Buffer.from(hex, "hex")),
    bytes,
  )
  .map(wire);
const streamOf = (...channels: number[]) =>
  fc.array(fc.oneof({ arbitrary: messages(...channels), weight: 9 }, oddFrames));

const FAILURE = {
  status: "Failure",
  message: "no",
  details: { causes: [{ reason: "ExitCode", message: "3" }] },
};
const statuses = generated((random) =>
  random.pick([
    '{"status":"Success"}',
    mutateJson(random, FAILURE),
    mutateJson(random, FAILURE),
    mutateText(random, JSON.stringify(FAILURE)),
  ]),
);

fuzz("exec gives each channel's text, and takes no failure for a success", {
  inputs: fc.record({ pieces: streamOf(1, 1, 2, 0, 4, 255), status: statuses }),
  runs: 60,
  codes: ["UNREACHABLE", "EXEC_FAILED"],
  async take({ pieces, status }) {
    node.bytes = Buffer.concat([bytesOf(pieces), message(3, status), GOODBYE]);
    const { exitCode, ...output } = await node.cluster.exec(POD, ["true"]);
    if (!isWellFramed(pieces)) return;
    expect(output).toEqual({ stdout: textOn(1, pieces), stderr: textOn(2, pieces) });
    expect(exitCode === 0).toBe(status.includes("Success"));
  },
});

fuzz("a forward relays the data channel whole, or resets the connection", {
  inputs: fc.record({ pieces: streamOf(0, 0, 0, 0, 0, 0, 0, 1, 2, 255), isEnded: fc.boolean() }),
  runs: 60,
  codes: [],
  async take({ pieces, isEnded }) {
    const greetings = [message(0, "P\0"), message(1, "P\0")];
    node.bytes = Buffer.concat([...greetings, bytesOf(pieces), ...(isEnded ? [GOODBYE] : [])]);
    const socket = connectTcp(forward.port, "127.0.0.1");
    const outcome = await text(socket).catch(({ code }) => ({ code }));
    if (!isWellFramed(pieces)) return;
    if (isEnded && textOn(1, pieces) === "") expect(outcome).toBe(textOn(0, pieces));
    else expect(outcome).toEqual({ code: "ECONNRESET" });
  },
});
