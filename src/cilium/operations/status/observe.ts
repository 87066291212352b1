import type { Run } from "../../../apply/internal.js";
import { fieldAt, formatRef, withField } from "../../../manifest/internal.js";
import type { Installation } from "../../lifecycle/current.js";
import {
  COMPONENT_NAMES,
  type ComponentName,
  configRef,
  workloadRef,
} from "../../workloads/components.js";
import { type Installed, learnDecrypted, readInstalled } from "../installed.js";
import { maskValues } from "../mask-values.js";
import { warningIfForbidden } from "./allowed.js";
import { absentComponent, type Component, readComponent } from "./component.js";
import type { CiliumStatus } from "./result.js";

/** What the API server alone can tell. */
export type Observed = Omit<CiliumStatus, "healthy" | "unchecked">;

export async function observe(
  run: Run,
  installation: Installation,
): Promise<{ observed: Observed; agents: Component["pods"] }> {
  const { signal } = run;
  const { cluster, namespace } = installation;
  const warnings: string[] = [];
  const ifAllowed = warningIfForbidden(warnings);
  const reading = readInstalled(installation, signal);
  const [read, configMap, found] = await Promise.all([
    // Wrapped, to tell a release that is absent from one that may not be read.
    ifAllowed(
      "the release",
      reading.then((release) => ({ release })),
    ),
    cluster.get(configRef(namespace), { signal }),
    Promise.all(
      COMPONENT_NAMES.map((name) => readComponent(installation, name, signal, ifAllowed)),
    ),
  ]);
  const release = read?.release;
  if (release) learnDecrypted(run, release);
  const agent = found[COMPONENT_NAMES.indexOf("agent")];
  const hasAgents = agent !== undefined;
  // Without agents, a forbidden read of the release throws here: it must not count as absent.
  const installed = hasAgents || (await reading) !== undefined;
  const components = Object.fromEntries(
    COMPONENT_NAMES.map((name, index) => [
      name,
      found[index]?.status ??
        absentComponent(workloadRef(name, namespace), isExpected(name, release)),
    ]),
  ) as CiliumStatus["components"];

  const errors: string[] = [];
  if (hasAgents && !configMap) errors.push(`${formatRef(configRef(namespace))} does not exist`);
  for (const [key, text] of Object.entries(configMap?.metadata.annotations ?? {})) {
    if (key.startsWith("config.cilium.io")) warnings.push(text);
  }
  if (hasAgents && installation.isNamed && read && !release) {
    warnings.push(
      `no release ${installation.release} was found in the namespace ${namespace}, so this is the status of the Cilium that runs there`,
    );
  }
  if (release && release.status !== "deployed") {
    // The pods of a revision that timed out may have come up since.
    const findings = release.status === "failed" ? warnings : errors;
    findings.push(`revision ${release.revision} of the release is ${release.status}`);
  }
  const hasFault = Object.values(components).some(({ state }) => state === "error");
  const observed: Observed = {
    installed,
    ready: installed && !hasFault && errors.length === 0,
    ...(release && {
      version: release.version,
      release: { name: installation.release, revision: release.revision, status: release.status },
      values: maskValues(
        release.decrypted.reduce((all, path) => withField(all, path, "***"), release.config),
      ),
    }),
    components,
    errors,
    warnings: [...new Set(warnings)].sort(),
  };
  return { observed, agents: agent ? agent.pods : [] };
}

/** Envoy is on by default in some charts and off in others, so only a stated value counts. */
function isExpected(name: ComponentName, release: Installed | undefined): boolean {
  if (!release) return false;
  const stated = (...path: string[]): unknown => fieldAt(release.config, path);
  switch (name) {
    case "agent":
      return stated("agent") !== false;
    case "operator":
      return stated("operator", "enabled") !== false;
    case "envoy":
      return stated("envoy", "enabled") === true && stated("l7Proxy") !== false;
    case "relay":
    case "ui":
      return stated("hubble", name, "enabled") === true && stated("hubble", "enabled") !== false;
    case "mesh":
      return stated("clustermesh", "useAPIServer") === true;
  }
}
