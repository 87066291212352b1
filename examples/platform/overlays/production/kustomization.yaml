namespace: production
resources:
  - namespace.yaml
  - ../../base
replicas:
  - name: web
    count: 2
