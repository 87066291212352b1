import { readFileSync } from "node:fs";
import { KubewrightError, parseManifests, readManifests } from "../../../src/index.js";

// Reads a manifest, as a `file` or as `text`, and prints the number of objects or the refusal.
const [how, path = ""] = process.argv.slice(2);
try {
  const objects =
    how === "file" ? await readManifests(path) : parseManifests(readFileSync(path, "utf8"));
  console.log(`read ${objects.length}`);
} catch (error) {
  if (!(error instanceof KubewrightError)) throw error;
  console.log(`${error.code}: ${error.message}`);
}
