apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: web
          image: example.com/web:1.4.0
          envFrom:
            - configMapRef: { name: settings }
            - secretRef: { name: database }
          readinessProbe:
            httpGet: { path: /ready, port: 8080 }
