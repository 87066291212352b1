import { isDeepStrictEqual } from "node:util";
import { bulletList, KubewrightError } from "../../core/internal.js";
import { fieldAt, formatFieldPath, withField } from "../../manifest/internal.js";
import {
  exposureOf,
  hasMeshBalancer,
  INTERNAL_ANYWHERE,
  MESH_SERVICE,
  PUBLIC_WORDS,
  withoutOverruledAnnotations,
} from "../values/balancer.js";
import { type Leaf, leavesOf, pathOf, settingAt, type Values, wordAt } from "../values/tree.js";
import { settingsOf } from "../workloads/config-map.js";
import { flagsIn, isFalse, isTrue, type Setup } from "./setup.js";

type Test = (setup: Setup) => boolean;

/** A setting that keeps traffic or data safe, and whose loss nobody would notice. */
interface Protection {
  readonly name: string;
  readonly isOn: Test;
  /** The keys of `cilium-config` that switch it. */
  readonly keys: readonly string[];
  /** The values that switch it off, by dotted path and in lower case. Its own switch is first. */
  readonly offBy: Readonly<Record<string, readonly string[]>>;
  /** Whether there is anything to protect. By default there always is. */
  readonly isNeeded?: Test;
  /** Its default differs between charts. Unless the user chose it, a new version may turn it off. */
  readonly followsChart?: boolean;
}

const OFF = ["false"];
const ENCRYPTION = { "encryption.enabled": OFF };
const STRICT = "encryption.strictMode";
const REDACTION = { "hubble.redact.enabled": OFF };
const METRICS_TLS = { "hubble.metrics.tls.enabled": OFF };
const OPERATOR_TLS = { "operator.prometheus.tls.enabled": OFF };
const RELAY_TLS = { "hubble.relay.tls.server.enabled": OFF };
const AUTHENTICATION = { "authentication.enabled": OFF };
const MESH_AUTH = "clustermesh.apiserver.tls.authMode";

const hasHubble: Test = ({ settings }) => isTrue(settings["enable-hubble"]);
const hasHubbleMetrics: Test = ({ settings }) => !!settings["hubble-metrics-server"];
const hasOperatorMetrics: Test = ({ settings }) => !!settings["operator-prometheus-serve-addr"];
const hasRelay = stored("hubble.relay.enabled");

/** At most one of these is on. */
const ENCRYPTIONS: readonly Protection[] = [
  byKey("WireGuard encryption", "enable-wireguard", isTrue, {
    ...ENCRYPTION,
    "encryption.type": ["ipsec", "ztunnel"],
  }),
  byKey("IPsec encryption", "enable-ipsec", isTrue, {
    ...ENCRYPTION,
    "encryption.type": ["wireguard", "ztunnel"],
  }),
  byKey("ztunnel encryption", "enable-ztunnel", isTrue, {
    ...ENCRYPTION,
    "encryption.type": ["ipsec", "wireguard"],
  }),
];

export const PROTECTIONS: readonly Protection[] = [
  ...ENCRYPTIONS,
  byKey("node encryption", "encrypt-node", isTrue, {
    "encryption.nodeEncryption": OFF,
    ...ENCRYPTION,
  }),
  byKey("encryption of the overlay", "enable-ipsec-encrypted-overlay", isTrue, {
    "encryption.ipsec.encryptedOverlay": OFF,
    "encryption.type": ["wireguard", "ztunnel"],
    ...ENCRYPTION,
  }),
  // Chart 1.19 renamed the key.
  byKey(
    "strict encryption of egress",
    ["enable-encryption-strict-mode-egress", "enable-encryption-strict-mode"],
    isTrue,
    { [`${STRICT}.egress.enabled`]: OFF, [`${STRICT}.enabled`]: OFF, ...ENCRYPTION },
  ),
  byKey("strict encryption of ingress", "enable-encryption-strict-mode-ingress", isTrue, {
    [`${STRICT}.ingress.enabled`]: OFF,
    ...ENCRYPTION,
  }),

  byKey(
    "policy enforcement on every pod",
    "enable-policy",
    (mode) => mode?.toLowerCase() === "always",
    { policyEnforcementMode: ["default", "never"] },
  ),
  byKey("policy enforcement", "enable-policy", (mode) => mode?.toLowerCase() !== "never", {
    policyEnforcementMode: ["never"],
  }),
  byKey(
    "enforcing policies rather than auditing them",
    "policy-audit-mode",
    (audit) => !isTrue(audit),
    { policyAuditMode: ["true"] },
  ),
  byKey("the host firewall", "enable-host-firewall", isTrue, { "hostFirewall.enabled": OFF }),
  byKey("NetworkPolicy objects", "enable-k8s-networkpolicy", (on) => !isFalse(on), {
    "k8sNetworkPolicy.enabled": OFF,
  }),
  byKey("ClusterNetworkPolicy objects", "enable-k8s-cluster-network-policy", isTrue, {
    "k8sClusterNetworkPolicy.enabled": OFF,
  }),
  byKey("default deny in every policy", "enable-non-default-deny-policies", isFalse, {
    enableNonDefaultDenyPolicies: ["true"],
  }),
  byKey("policies on traffic from the node", "allow-localhost", (mode) => mode === "policy", {}),
  byKey(
    "the lockdown of pods with too many policies",
    "enable-endpoint-lockdown-on-policy-overflow",
    isTrue,
    { endpointLockdownOnMapOverflow: OFF },
  ),
  byKey("source address verification", "enable-source-ip-verification", (on) => !isFalse(on), {
    "daemon.enableSourceIPVerification": OFF,
  }),
  byKey("mutual authentication", "mesh-auth-mutual-enabled", isTrue, {
    "authentication.mutual.spire.enabled": OFF,
    ...AUTHENTICATION,
  }),
  ...[
    byKey("authentication", "mesh-auth-enabled", isTrue, AUTHENTICATION),
    byKey("the limit of policies to this cluster", "policy-default-local-cluster", isTrue, {
      "clustermesh.policyDefaultLocalCluster": OFF,
    }),
    byKey(
      "the limit on the Secrets that agents read",
      "policy-secrets-only-from-secrets-namespace",
      isTrue,
      {
        "tls.readSecretsOnlyFromSecretsNamespace": OFF,
        "tls.secretsBackend": ["k8s"],
        upgradeCompatibility: ["1.14", "1.15", "1.16"],
      },
    ),
  ].map((protection) => ({ ...protection, followsChart: true })),

  ...onlyWith(hasHubble, [
    byKey("Hubble's TLS", "hubble-disable-tls", (off) => !isTrue(off), {
      "hubble.tls.enabled": OFF,
    }),
    byKey("Hubble's redaction", "hubble-redact-enabled", isTrue, REDACTION),
    byKey("the redaction of URL queries", "hubble-redact-http-urlquery", isTrue, {
      "hubble.redact.http.urlQuery": OFF,
      ...REDACTION,
    }),
    byKey("the redaction of URL logins", "hubble-redact-http-userinfo", isTrue, {
      "hubble.redact.http.userInfo": OFF,
      ...REDACTION,
    }),
  ]),
  ...onlyWith(hasHubbleMetrics, [
    byKey("TLS of Hubble's metrics", "hubble-metrics-server-enable-tls", isTrue, METRICS_TLS),
    byKey("mutual TLS of Hubble's metrics", "hubble-metrics-server-tls-client-ca-files", Boolean, {
      "hubble.metrics.tls.server.mtls.enabled": OFF,
      ...METRICS_TLS,
    }),
  ]),
  ...onlyWith(hasOperatorMetrics, [
    byKey("TLS of the operator's metrics", "operator-prometheus-enable-tls", isTrue, OPERATOR_TLS),
    byKey(
      "mutual TLS of the operator's metrics",
      "operator-prometheus-tls-client-ca-files",
      Boolean,
      { "operator.prometheus.tls.server.mtls.enabled": OFF, ...OPERATOR_TLS },
    ),
  ]),
  ...onlyWith(hasRelay, [
    byValue("TLS of Hubble's relay", stored("hubble.relay.tls.server.enabled"), RELAY_TLS),
    byValue("mutual TLS of Hubble's relay", stored("hubble.relay.tls.server.mtls"), {
      "hubble.relay.tls.server.mtls": OFF,
      ...RELAY_TLS,
    }),
  ]),
  ...onlyWith(stored("etcd.enabled"), [
    byValue("TLS to etcd", stored("etcd.ssl"), { "etcd.ssl": OFF }),
  ]),
  ...onlyWith(stored("clustermesh.useAPIServer"), [
    byValue("a mesh login for each cluster", stored(MESH_AUTH, "cluster"), {
      [MESH_AUTH]: ["migration", "legacy"],
    }),
  ]),
  ...onlyWith(
    ({ values }) => hasMeshBalancer(values),
    [
      byValue(
        "the mesh's internal load balancer",
        ({ values }) => exposureOf(values) === "internal",
        Object.fromEntries(
          Object.keys(INTERNAL_ANYWHERE).map((key) => [
            `${MESH_SERVICE}.annotations.${key}`,
            PUBLIC_WORDS,
          ]),
        ),
      ),
    ],
  ),
];

function byKey(
  name: string,
  key: string | readonly string[],
  holds: (value: string | undefined) => boolean,
  offBy: Protection["offBy"],
): Protection {
  const keys = [key].flat();
  return { name, keys, offBy, isOn: ({ settings }) => keys.some((each) => holds(settings[each])) };
}

/** For what `cilium-config` does not show. */
function byValue(name: string, isOn: Test, offBy: Protection["offBy"]): Protection {
  return { name, keys: [], offBy, isOn };
}

function onlyWith(isNeeded: Test, protections: readonly Protection[]): Protection[] {
  return protections.map((protection) => ({ ...protection, isNeeded }));
}

function stored(path: string, value: unknown = true): Test {
  return ({ values }) => settingAt(values, path) === value;
}

/** What one call does to the agents' setup. */
export interface Transition {
  readonly before: Setup;
  readonly after: Setup;
  /** The values that this very call gives. */
  readonly stated: Values;
  readonly isNewVersion?: boolean;
}

/** A line for each protection that would go although the call does not say so. */
export function protectionRisks({ before, after, stated, isNewVersion }: Transition): string[] {
  const leaves = leavesOf(stated);
  return PROTECTIONS.filter(
    (protection) =>
      protects(protection, before) &&
      (protection.isNeeded?.(after) ?? true) &&
      !protection.isOn(after) &&
      !protection.keys.some((key) => namesKey(stated, key)) &&
      !leaves.some((leaf) => switchesOff(protection, leaf)) &&
      !(protection.followsChart && isNewVersion && !wasChosen(protection, before.values)),
  ).map((protection) => describeLoss(protection, before));
}

/** Refuses values that ask for a protection which the chart then does not give. */
export function checkFulfilled(rendered: Setup, stated: Values): void {
  const leaves = leavesOf(stated);
  const isUnmet = (protection: Protection): boolean =>
    (protection.isNeeded?.(rendered) ?? true) &&
    !protection.isOn(rendered) &&
    !protection.keys.some((key) => namesKey(rendered.values, key)) &&
    !leaves.some((leaf) => switchesOff(protection, leaf));
  const lines = PROTECTIONS.flatMap((protection) => {
    const [ownSwitch = "", ...others] = Object.keys(protection.offBy);
    const mainSwitch = others.at(-1);
    const isDependent = mainSwitch?.endsWith(".enabled") && settingAt(stated, ownSwitch) === true;
    return isDependent && isUnmet(protection) ? `${ownSwitch} needs ${mainSwitch}: true.` : [];
  });
  // IPsec is the default type, so stating it does not ask for encryption.
  const namesType = (wordAt(stated, "encryption.type") ?? "ipsec") !== "ipsec";
  const isEncryptionAsked = settingAt(stated, "encryption.enabled") ?? namesType;
  const isEncryptionUnmet = ENCRYPTIONS.every(
    ({ isOn, keys }) => !isOn(rendered) && !keys.some((key) => namesKey(rendered.values, key)),
  );
  if (isEncryptionAsked === true && isEncryptionUnmet) {
    lines.push(
      "Encryption needs encryption.enabled: true, and a type that the chart has, such as wireguard.",
    );
  }
  if (lines.length === 0) return;
  throw new KubewrightError(
    "INVALID_VALUES",
    `The values ask for protections that they would leave off. Complete them, or state them off:\n${bulletList(lines)}`,
  );
}

/**
 * The stored values without the overrides that would hide a protection's new value. Otherwise an
 * old `config.set` would leave encryption off although the call has just switched it on.
 */
export function withoutOverruled(stored: Values, stated: Values): Values {
  const overrides = { settings: settingsOf({ data: stored.extraConfig }), values: stored };
  const changed = changedLeaves(stored, stated);
  const isOverruled = (protection: Protection): boolean =>
    changed.some((leaf) =>
      protection.isOn(overrides) ? switchesOff(protection, leaf) : switchesOn(protection, leaf),
    );
  return PROTECTIONS.filter(isOverruled)
    .flatMap(({ keys }) => keys)
    .reduce(
      (all, key) => withField(all, ["extraConfig", key], undefined),
      withoutOverruledAnnotations(stored, stated),
    );
}

/** The keys that would keep a protection on although the call has just switched it off. */
export function keysLeftOn({ before, after, stated }: Transition): string[] {
  const changed = changedLeaves(before.values, stated);
  return PROTECTIONS.filter(
    (protection) => protection.isOn(after) && changed.some((leaf) => switchesOff(protection, leaf)),
  ).flatMap(({ keys }) => keys);
}

function protects({ isOn, isNeeded }: Protection, setup: Setup): boolean {
  return isOn(setup) && (isNeeded?.(setup) ?? true);
}

function changedLeaves(stored: Values, stated: Values): Leaf[] {
  return leavesOf(stated).filter(
    ({ path, value }) => !isDeepStrictEqual(fieldAt(stored, path) ?? null, value),
  );
}

function namesKey(values: Values, key: string): boolean {
  return fieldAt(values, ["extraConfig", key]) !== undefined || key in flagsIn(values);
}

/** A null removes the value, so it counts as switching off. */
function switchesOff({ offBy }: Protection, { path, value }: Leaf): boolean {
  const dotted = path.join(".");
  const words = Object.hasOwn(offBy, dotted) ? offBy[dotted] : undefined;
  const isWord = typeof value === "string" || typeof value === "boolean";
  return !!words && (value === null || (isWord && words.includes(String(value).toLowerCase())));
}

function switchesOn(protection: Protection, leaf: Leaf): boolean {
  const [ownSwitch] = Object.keys(protection.offBy);
  return leaf.path.join(".") === ownSwitch && !switchesOff(protection, leaf);
}

function wasChosen({ keys, offBy }: Protection, values: Values): boolean {
  const [ownSwitch = ""] = Object.keys(offBy);
  return settingAt(values, ownSwitch) !== undefined || keys.some((key) => namesKey(values, key));
}

function describeLoss({ name, keys, offBy }: Protection, before: Setup): string {
  const key = keys.find((each) => before.settings[each]);
  const annotation = leavesOf(before.values).find(
    ({ path }) => path.includes("annotations") && Object.hasOwn(offBy, path.join(".")),
  );
  const [ownSwitch = `extraConfig.${keys[0] ?? ""}`] = Object.keys(offBy);
  const path = annotation?.path ?? pathOf(ownSwitch);
  const off = (annotation ? undefined : offBy[ownSwitch]?.[0]) ?? "null";
  const keep = key
    ? `state its values, or call config.set("${key}", "${before.settings[key] ?? ""}")`
    : "state its values";
  return `It switches off ${name}, which the call does not ask for. To keep it, ${keep}. To let it go, state ${formatFieldPath(path)}: ${off}.`;
}
