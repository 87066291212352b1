apiVersion: apps/v1
kind: Deployment
metadata:
  name: "{{ .Release.Name }}"
spec:
  selector:
    matchLabels: { app: "{{ .Release.Name }}" }
  template:
    metadata:
      labels: { app: "{{ .Release.Name }}" }
    spec:
      containers:
        - name: cache
          image: example.com/cache:7.4
          readinessProbe:
            tcpSocket: { port: 6379 }
