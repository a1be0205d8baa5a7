resources:
  - manager.yaml
