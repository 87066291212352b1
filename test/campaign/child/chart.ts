import { readFileSync } from "node:fs";
import { Helm, renderChart } from "../../../src/helm/index.js";
import { connect, KubewrightError } from "../../../src/index.js";

// Makes the calls in a JSON file in turn, and prints a line for each: its notes or the refusal.
const calls = JSON.parse(readFileSync(process.argv[2], "utf8"));
for (const { kubeconfigPath, isInstall, ...given } of calls) {
  const cluster = kubeconfigPath && connect({ kubeconfigPath });
  const options = { name: "demo", ...given };
  try {
    const { notes } = await (isInstall
      ? new Helm(cluster).install(options)
      : renderChart({ ...options, cluster }));
    console.log(`done ${notes}`.trim());
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    console.log(`${error.code}: ${error.message}`.replaceAll("\n", " "));
  }
  await cluster?.close();
}
