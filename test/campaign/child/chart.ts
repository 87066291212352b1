import { readFileSync } from "node:fs";
import { Helm, renderChart } from "../../../src/helm/index.js";
import { connect, KubewrightError } from "../../../src/index.js";

async function outcomeOf({ kubeconfigPath, isInstall, ...given }) {
  const cluster = kubeconfigPath && connect({ kubeconfigPath });
  const options = { name: "demo", ...given };
  try {
    const { notes } = await (isInstall
      ? new Helm(cluster).install(options)
      : renderChart({ ...options, cluster }));
    return `done ${notes}`.trim();
  } catch (error) {
    if (!(error instanceof KubewrightError)) throw error;
    return `${error.code}: ${error.message}`.replaceAll("\n", " ");
  } finally {
    await cluster?.close();
  }
}

// Makes the calls in a JSON file in turn, and prints a line for each: its notes or the refusal.
// The calls of an inner list are made side by side.
for (const calls of JSON.parse(readFileSync(process.argv[2], "utf8"))) {
  console.log((await Promise.all([calls].flat().map(outcomeOf))).join("\n"));
}
