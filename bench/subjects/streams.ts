// What kubectl does, by a user's script. Arguments: exec | logs | port-forward, the pod's name,
// then the command or the port.
import { connect } from "kubewright";

const [verb, name = "", ...rest] = process.argv.slice(2);
const pod = { apiVersion: "v1", kind: "Pod", name, namespace: "default" };
const cluster = connect();

if (verb === "exec") await cluster.exec(pod, rest, { stdout: process.stdout });
else if (verb === "logs") await cluster.logs(pod, { output: process.stdout });
else console.log(`127.0.0.1:${(await cluster.portForward(pod, Number(rest[0]))).port}`);
