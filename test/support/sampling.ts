/** What a generator is run with. KUBEWRIGHT_SEED and KUBEWRIGHT_RUNS replace the defaults. */
export function sampling(numRuns: number) {
  const { KUBEWRIGHT_SEED = 1, KUBEWRIGHT_RUNS = numRuns } = process.env;
  return { seed: Number(KUBEWRIGHT_SEED), numRuns: Number(KUBEWRIGHT_RUNS) };
}
