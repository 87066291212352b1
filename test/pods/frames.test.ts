// What no real node sends, but a proxy or a broken runtime may.
import { connect as connectTcp } from "node:net";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, it, onTestFinished } from "vitest";
import { Output } from "../../src/pods/output.js";
import { frame, GOODBYE, message, POD, startScriptedNode, TEXT } from "./scripted-node.js";

async function sending(...frames: Buffer[]) {
  const node = await startScriptedNode();
  onTestFinished(node.stop);
  node.bytes = Buffer.concat([...frames, GOODBYE]);
  return node.cluster;
}

it("exec says that a frame was text", async () => {
  const cluster = await sending(frame(TEXT, Buffer.from("1aGk=")));
  await expect(cluster.exec(POD, ["true"])).rejects.toThrow("a frame was text");
});

it.each(["", "0"])("exec fails for a failure whose exit code is %j", async (code) => {
  const details = { causes: [{ reason: "ExitCode", message: code }] };
  const cluster = await sending(message(3, JSON.stringify({ status: "Failure", details })));
  await expect(cluster.exec(POD, ["true"])).rejects.toMatchObject({ code: "EXEC_FAILED" });
});

it("a forward relays no other channel than the port's", async () => {
  const cluster = await sending(message(0, "P\0a"), message(2, "P\0other"), message(0, "b"));
  const { port } = await cluster.portForward(POD, 80);
  expect(await text(connectTcp(port, "127.0.0.1"))).toBe("ab");
});

it("exec hears of a stream that fails before the code for pods has loaded", async () => {
  const [cluster, stdout] = [await sending(), new PassThrough()];
  const call = cluster.exec(POD, ["true"], { stdout });
  stdout.emit("error", new Error("no room"));
  await expect(call).rejects.toThrow("given as stdout failed: no room");
});

it("kept output holds on to no frame", async () => {
  const output = new Output("stdout", undefined);
  const piece = Buffer.alloc(1);
  for (const byte of Buffer.from("héllo"))
    await output.write(piece.fill(byte), new AbortController().signal);
  expect(output.text).toBe("héllo");
});
