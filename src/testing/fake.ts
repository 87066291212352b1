/**
 * Lets an object stand for a `Cluster`, an `Applier` or another class with private members. The
 * compiler checks each member that you give; the others are absent. It is for your own code:
 * kubewright's classes need a real `Cluster`.
 */
export function fake<T extends object>(members: NoInfer<Partial<T>>): T {
  return members as T;
}
