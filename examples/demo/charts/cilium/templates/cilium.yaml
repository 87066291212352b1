apiVersion: v1
kind: ConfigMap
metadata: { name: cilium-config }
data:
  routing-mode: {{ .Values.routingMode | default "tunnel" }}
{{- range $name, $kind := dict "cilium" "DaemonSet" "cilium-operator" "Deployment" }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata: { name: {{ $name }} }
spec:
  selector:
    matchLabels: { k8s-app: {{ $name }} }
  template:
    metadata:
      labels: { k8s-app: {{ $name }} }
    spec:
      containers:
        - name: {{ $name }}
          image: registry.example/{{ $name }}:{{ $.Chart.Version }}
          readinessProbe:
            httpGet: { path: /healthz, port: 9879 }
{{- end }}
