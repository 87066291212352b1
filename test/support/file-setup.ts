// Runs before each test file. A worker runs many files, so none may leave its stubs to the next.
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, vi } from "vitest";

for (const name of Object.keys(process.env)) {
  if (/^((https?|all|no)_proxy$|KUBERNETES_|HELM_)/i.test(name)) delete process.env[name];
}
// No test may use the logins or the cache of whoever runs it.
process.env.HELM_CONFIG_HOME = join(tmpdir(), "no-helm-config");
process.env.DOCKER_CONFIG = join(tmpdir(), "no-docker-config");
process.env.KUBEWRIGHT_CACHE_DIR = join(tmpdir(), "cache");

afterAll(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
});
