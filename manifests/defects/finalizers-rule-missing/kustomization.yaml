# The new release, with a role that lacks `update` on `trainingjobs/finalizers`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../new
patches:
  - target: {kind: ClusterRole, name: reference}
    patch: |
      - {op: test, path: /rules/0/resources, value: [trainingjobs/finalizers]}
      - {op: remove, path: /rules/0}
