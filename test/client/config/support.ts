import { join } from "node:path";
import { inspect } from "node:util";
import { stringify } from "yaml";
import { loadConnection } from "../../../src/client/config/load.js";
import { openScope } from "../../../src/core/deadline.js";
import { tempFolder } from "../../support/temp.js";

export const never = openScope([]).signal;
export const server = "https://127.0.0.1:6443";

/** Loads on a made-up machine, so that nothing of the real one is read. */
export function load(options, { env = {}, home = tempFolder(), signal = never } = {}) {
  return loadConnection(options, signal, {
    env,
    home: () => home,
    serviceAccountFolder: join(home, "serviceaccount"),
    hasTerminal: () => false,
  });
}

export function kubeconfig({ name = "main", cluster = {}, user = {}, context = {}, ...rest } = {}) {
  return stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    clusters: [{ name, cluster: { server, ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name, ...context } }],
    ...rest,
  });
}

export async function credentialsOf(options, machine?) {
  return (await load(options, machine)).credentials.current(never);
}

export function failureOf(promise) {
  return promise.then(
    () => Promise.reject(new Error("It did not fail.")),
    (error) => error,
  );
}

export const logged = (value) => inspect(value, { depth: null }) + JSON.stringify(value);
export const base64 = (text) => Buffer.from(text).toString("base64");
