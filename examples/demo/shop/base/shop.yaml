apiVersion: v1
kind: Namespace
metadata: { name: shop }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: storefront }
spec:
  replicas: 2
  selector:
    matchLabels: { app: storefront }
  template:
    metadata:
      labels: { app: storefront }
    spec:
      containers:
        - name: storefront
          image: storefront
          readinessProbe:
            httpGet: { port: 8080 }
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: { name: storefront }
spec:
  secretName: storefront-tls
  dnsNames: [shop.example]
  issuerRef: { kind: ClusterIssuer, name: self-signed }
