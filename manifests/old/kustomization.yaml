# The release that named a PodGroup `<job>`, with no UID.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../new
patches:
  - target: {kind: Deployment, name: reference}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env
        value: [{name: REFERENCE_RELEASE, value: old}]
