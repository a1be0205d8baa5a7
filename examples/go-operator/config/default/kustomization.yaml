namespace: website-system
namePrefix: website-
resources:
  - ../crd
  - ../rbac
  - ../manager
  - ../webhook
  - ../certmanager
patches:
  - target:
      kind: (Mutating|Validating)WebhookConfiguration|CustomResourceDefinition
    patch: |
      kind: any
      metadata:
        name: any
        annotations:
          cert-manager.io/inject-ca-from: website-system/website-serving-cert
