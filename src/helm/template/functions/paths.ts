import { posix } from "node:path";
import { func, type FunctionTable } from "../function.js";

function cleanPath(path: string): string {
  const normal = posix.normalize(path);
  return normal.length > 1 && normal.endsWith("/") ? normal.slice(0, -1) : normal;
}

const base = func(["string"], (path) => (path === "" ? "." : posix.basename(path) || "/"));
const isAbs = func(["string"], (path) => path.startsWith("/"));
const clean = func(["string"], (path, budget) => {
  budget.spendOnPieces(path.length);
  return cleanPath(path);
});
const dir = func(["string"], (path, budget) => {
  budget.spendOnPieces(path.length);
  return cleanPath(path.slice(0, path.lastIndexOf("/") + 1));
});
const ext = func(["string"], (path) => {
  const dot = path.lastIndexOf(".");
  return dot > path.lastIndexOf("/") ? path.slice(dot) : "";
});

/** The `os` forms use `/` on every system, so that a chart renders the same everywhere. */
export const pathFunctions: FunctionTable = {
  base,
  clean,
  dir,
  ext,
  isAbs,
  osBase: base,
  osClean: clean,
  osDir: dir,
  osExt: ext,
  osIsAbs: isAbs,
};
