import { join } from "node:path";
import { Workspace } from "../../src/testing/workspace.js";

/** Runs once, before the workers start; they inherit the environment that it leaves. */
export default function setUp(): () => Promise<void> {
  const workspace = new Workspace();
  process.env.TMPDIR = workspace.folder;
  process.env.KUBECONFIG = join(workspace.folder, "no-kubeconfig");
  return () => workspace.remove();
}
