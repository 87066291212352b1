import { chmodSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, vi } from "vitest";
import { findProgram } from "../../tools/local-cluster/programs.js";
import { tempFolder } from "../support/temp.js";

function folderOf(scripts) {
  const folder = tempFolder(
    Object.fromEntries(
      Object.entries(scripts).map(([name, body]) => [name, `#!/bin/sh\n${body}\n`]),
    ),
  );
  for (const name of Object.keys(scripts)) chmodSync(join(folder, name), 0o755);
  return folder;
}

const kubernetes = (version) =>
  folderOf({
    "kube-apiserver": `echo Kubernetes v${version}`,
    "kube-controller-manager": "",
    "kube-scheduler": "",
    kubectl: "",
  });

it("prefers KUBEBUILDER_ASSETS to PATH", async () => {
  const env = { KUBEBUILDER_ASSETS: kubernetes("1.30.0"), PATH: kubernetes("1.34.3") };
  expect(await findProgram("kubectl", env)).toBe(join(env.KUBEBUILDER_ASSETS, "kubectl"));
});

it("passes over programs of another minor version than the one asked for", async () => {
  const [old, wanted] = [kubernetes("1.25.3"), kubernetes("1.29.9")];
  const [helm4, helm3] = [folderOf({ helm: "echo v4.2.1" }), folderOf({ helm: "echo v3.19.0" })];
  const env = {
    KUBEWRIGHT_KUBERNETES_VERSION: "1.29.4",
    PATH: [old, wanted, helm4, helm3].join(":"),
  };
  expect(await findProgram("kubectl", env)).toBe(join(wanted, "kubectl"));
  expect(await findProgram("helm", env)).toBe(join(helm4, "helm"));
  expect(await findProgram("helm3", env)).toBe(join(helm3, "helm"));
});

it("says what to install when there is no installer", async () => {
  await expect(findProgram("helmfile", { KUBEWRIGHT_PROGRAMS: tempFolder() })).rejects.toThrow(
    /micromamba, mamba or conda.*helmfile=1\.5\.2/,
  );
});

it("installs from conda-forge alone, keeps no failure, and lets installs race", async () => {
  vi.spyOn(process.stderr, "write").mockReturnValue(true);
  const cache = tempFolder();
  const broken = folderOf({ conda: "echo offline >&2; exit 1" });
  await expect(findProgram("etcd", { KUBEWRIGHT_PROGRAMS: cache, PATH: broken })).rejects.toThrow(
    "offline",
  );
  expect(readdirSync(cache)).toEqual([]);

  const PATH = folderOf({ conda: '/bin/mkdir -p "$4/bin"; echo "$@" > "$4/bin/etcd"' });
  const env = { KUBEWRIGHT_PROGRAMS: cache, PATH };
  const [first, second] = await Promise.all([findProgram("etcd", env), findProgram("etcd", env)]);
  expect(first).toBe(second);
  expect(readFileSync(first, "utf8")).toContain("--override-channels -c conda-forge etcd");
  expect(readdirSync(cache)).toEqual(["etcd"]);
});
