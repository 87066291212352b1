import { loadConnection } from "../../../src/client/config/load.js";
import { messageOf } from "../../../src/core/error.js";

// Runs a line of shell as a credential plugin, and prints the header that it gives or the failure.
const exec = { command: "sh", args: ["-c", process.argv[2] ?? ""] };
const { signal } = new AbortController();
const { credentials } = await loadConnection({ kubeconfig: { server: "a.test", exec } }, signal);
console.log(await credentials.current(signal).then((given) => given.authorization, messageOf));
