// Runs before each test file. A worker runs many files, so none may leave its stubs to the next.
import { afterAll, vi } from "vitest";

for (const name of Object.keys(process.env)) {
  if (/^((https?|all|no)_proxy$|KUBERNETES_|HELM_)/i.test(name)) delete process.env[name];
}

afterAll(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
});
