import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createInterface } from "node:readline";

// The protocol's generated code, from the same copies that the host loads.
const require = createRequire(createRequire(import.meta.url).resolve("@pulumi/pulumi"));
const grpc = require("@grpc/grpc-js");
const { Struct } = require("google-protobuf/google/protobuf/struct_pb");
const messages = require("./proto/provider_pb");
const { ResourceProviderClient } = require("./proto/provider_grpc_pb");
const { Status } = require("./proto/status_pb");

export type Properties = Record<string, unknown>;

/** What the tests read of the responses, for which the generated code brings no types. */
interface Response {
  getId(): string;
  getInputs(): { toJavaScript(): Properties };
  getProperties(): { toJavaScript(): Properties };
  getChanges(): number;
  getReplacesList(): string[];
  toObject(): { failuresList: { property: string; reason: string }[] };
}

interface ServiceError {
  details: string;
  metadata: { get(key: string): Buffer[] };
}

/** A failed call. With `partial`, the engine records the resource all the same. */
export class HostError extends Error {
  partial?: { id: string; properties: Properties; reasons: string[] };
}

export type Host = Awaited<ReturnType<typeof startHost>>;

/** Starts Pulumi's own dynamic provider host in a project's folder, as the engine does. */
export async function startHost(project: string) {
  const script = join(project, "node_modules/@pulumi/pulumi/cmd/dynamic-provider/index.js");
  // The argument is the engine's address, which the host requires and never uses.
  const child = spawn(process.execPath, [script, "unused"], { cwd: project });
  const exited = once(child, "exit");
  let stderr = "";
  child.stderr.on("data", (chunk) => (stderr += chunk));
  const [port] = await Promise.race([
    once(createInterface(child.stdout), "line"),
    exited.then(() => Promise.reject(new Error(`The host exited:\n${stderr}`))),
  ]);
  const client = new ResourceProviderClient(`127.0.0.1:${port}`, grpc.credentials.createInsecure());

  function call(method: string, fields: Record<string, string | Properties>): Promise<Response> {
    const request = new messages[`${method}Request`]();
    for (const [name, value] of Object.entries(fields)) {
      request[`set${name}`](typeof value === "string" ? value : Struct.fromJavaScript(value));
    }
    return new Promise((resolve, reject) => {
      client[method.toLowerCase()](request, (error: ServiceError | null, response: Response) =>
        error ? reject(toHostError(error)) : resolve(response),
      );
    });
  }

  await call("Configure", { Args: {} });
  return {
    /** What the engine would show as diagnostics. */
    get stderr() {
      return stderr;
    },
    async check(olds: Properties, news: Properties) {
      const response = await call("Check", { Olds: olds, News: news });
      const failures = response.toObject().failuresList;
      return { inputs: response.getInputs().toJavaScript(), failures };
    },
    async diff(id: string, olds: Properties, news: Properties) {
      const response = await call("Diff", { Id: id, Olds: olds, News: news });
      const changes = response.getChanges() !== messages.DiffResponse.DiffChanges.DIFF_NONE;
      return { changes, replaces: response.getReplacesList() };
    },
    async create(inputs: Properties) {
      const response = await call("Create", { Properties: inputs });
      const outputs = response.getProperties().toJavaScript();
      return { id: response.getId(), outputs };
    },
    /** Undefined if the resource is gone. */
    async read(id: string, outputs: Properties): Promise<Properties | undefined> {
      const response = await call("Read", { Id: id, Properties: outputs });
      return response.getId() ? response.getProperties().toJavaScript() : undefined;
    },
    async update(id: string, olds: Properties, news: Properties): Promise<Properties> {
      const response = await call("Update", { Id: id, Olds: olds, News: news });
      return response.getProperties().toJavaScript();
    },
    async delete(id: string, outputs: Properties): Promise<void> {
      await call("Delete", { Id: id, Properties: outputs });
    },
    async stop(): Promise<void> {
      client.close();
      child.kill();
      await exited;
    },
  };
}

function toHostError({ details, metadata }: ServiceError): HostError {
  const error = new HostError(details);
  const [status] = metadata.get("grpc-status-details-bin");
  if (status) {
    const [packed] = Status.deserializeBinary(new Uint8Array(status)).getDetailsList();
    const detail = messages.ErrorResourceInitFailed.deserializeBinary(packed.getValue_asU8());
    error.partial = {
      id: detail.getId(),
      properties: detail.getProperties().toJavaScript(),
      reasons: detail.getReasonsList(),
    };
  }
  return error;
}
