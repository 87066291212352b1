namespace: staging
resources:
  - namespace.yaml
  - ../../base
images:
  - name: example.com/web
    newTag: 1.5.0
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - LOG_LEVEL=debug
