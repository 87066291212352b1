apiVersion: apps/v1
kind: Deployment
metadata: { name: cert-manager }
spec:
  selector:
    matchLabels: { app: cert-manager }
  template:
    metadata:
      labels: { app: cert-manager }
    spec:
      containers:
        - name: controller
          image: registry.example/cert-manager:{{ .Chart.Version }}
          readinessProbe:
            httpGet: { path: /healthz, port: 9403 }
