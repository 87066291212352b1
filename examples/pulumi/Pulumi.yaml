name: kubewright-example
description: Cilium, cert-manager and a ClusterIssuer on a cluster that another stack made
runtime: nodejs
