// A client that does the least it can: ready-made bodies over one connection, 64 in flight.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, type IncomingHttpHeaders } from "node:http2";
import { setTimeout } from "node:timers/promises";
import type { FloorJob, FloorRequest } from "../floor.js";

const { server, ca, token, stages } = JSON.parse(
  readFileSync(process.argv[2] ?? "", "utf8"),
) as FloorJob;
const WINDOW_BYTES = 16 * 1024 * 1024;
const session = connect(server, { ca, settings: { initialWindowSize: WINDOW_BYTES } });
session.once("connect", () => session.setLocalWindowSize(WINDOW_BYTES));

async function send({ path, body }: FloorRequest): Promise<void> {
  const stream = session.request({
    ":method": "PATCH",
    ":path": path,
    authorization: `Bearer ${token}`,
    "content-type": "application/apply-patch+yaml",
  });
  const [headers] = (await once(stream.end(body), "response")) as [IncomingHttpHeaders];
  await once(stream.resume(), "end");
  const status = Number(headers[":status"]);
  // A new CRD is served a moment after it is stored.
  if (status === 404) await setTimeout(20).then(() => send({ path, body }));
  else if (status >= 300) throw new Error(`${path} answered ${status}`);
}

for (const stage of stages) {
  const queue = stage.values();
  const worker = async (): Promise<void> => {
    for (const request of queue) await send(request);
  };
  await Promise.all(Array.from({ length: 64 }, worker));
}
session.close();
