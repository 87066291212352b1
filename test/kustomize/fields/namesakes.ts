import type { Fields } from "../generated/objects.js";
import { Random } from "../../support/random.js";
import { toYaml } from "../generated/yaml.js";

const RBAC = "rbac.authorization.k8s.io";
const NAMESPACES = ["east", "west", "default"];

/** Referents are all called `app`, and referrers after their layer. */
function objectsOf(random: Random, layer: string): Fields[] {
  const somewhere = (): Fields => random.someOf({ namespace: random.pick(NAMESPACES) }, 0.4);
  const home = somewhere();
  const object = (apiVersion: string, kind: string, body?: Fields): Fields => ({
    apiVersion,
    kind,
    metadata: { name: body ? layer : "app", ...(!/^Cluster|Webhook/.test(kind) && home) },
    ...body,
  });
  const binding = (): Fields => ({
    roleRef: {
      ...random.someOf({ apiGroup: RBAC }, 0.8),
      kind: random.pick(["Role", "ClusterRole"]),
      name: "app",
    },
    subjects: random.several(2, () => ({ kind: "ServiceAccount", name: "app", ...somewhere() })),
  });
  const referents = [
    ...["ConfigMap", "Secret", "ServiceAccount", "Service"].map((kind) => object("v1", kind)),
    ...["Role", "ClusterRole"].map((kind) => object(`${RBAC}/v1`, kind)),
  ];
  const referrers = [
    object("v1", "Pod", {
      spec: { serviceAccountName: "app", volumes: [{ configMap: { name: "app" } }] },
    }),
    object(`${RBAC}/v1`, "RoleBinding", binding()),
    object(`${RBAC}/v1`, "ClusterRoleBinding", binding()),
    object(`${RBAC}/v1`, random.pick(["Role", "ClusterRole"]), {
      rules: [{ resourceNames: ["app"] }],
    }),
    object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", {
      webhooks: [{ clientConfig: { service: { name: "app", ...somewhere() } } }],
    }),
  ];
  return [...random.some(referents), random.pick(referrers)];
}

export function namesakesTree(seed: number): Record<string, string> {
  const random = new Random(seed);
  const tree: Record<string, string> = {};
  let layers = 0;
  const layer = (name: string, height: number): string => {
    const bases =
      height > 0 ? [0, 1].map(() => layer(`layer${++layers}`, random.below(height))) : [];
    const affix = (): string => random.pick([name, name, name, "x"]);
    const edits = random.pick([
      { namePrefix: `${affix()}-` },
      { nameSuffix: `-${affix()}` },
      { namePrefix: `${affix()}-`, nameSuffix: `-${affix()}` },
      { namespace: name },
    ]);
    tree[`${name}/objects.yaml`] = toYaml(...objectsOf(random, name));
    tree[`${name}/kustomization.yaml`] = toYaml({
      resources: [...bases, ...(height === 0 || random.chance(0.4) ? ["objects.yaml"] : [])],
      ...random.someOf({ namespace: random.pick(NAMESPACES) }, 0.25),
      ...((height === 0 || random.chance(0.5)) && edits),
    });
    return `../${name}`;
  };
  layer("top", 2);
  return tree;
}
