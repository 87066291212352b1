import { Helm } from "../../../src/helm/index.js";
import { connect, KubewrightError } from "../../../src/index.js";

// Makes the named calls on one release, and prints a line for each: a count, "done" or a code.
const [kubeconfigPath, namespace, chart, ...calls] = process.argv.slice(2);
const cluster = connect({ kubeconfigPath });
const helm = new Helm(cluster);
for (const call of calls) {
  try {
    const result = await helm[call](
      call === "list" ? { namespace } : { name: "demo", namespace, chart },
    );
    console.log(Array.isArray(result) ? result.length : "done");
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    console.log(error.code);
  }
}
await cluster.close();
