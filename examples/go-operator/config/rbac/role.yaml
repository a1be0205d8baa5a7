---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: manager-role
rules:
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - get
  - list
  - update
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingressclasses
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - web.example.com
  resources:
  - websites
  verbs:
  - get
  - list
  - update
  - watch
- apiGroups:
  - web.example.com
  resources:
  - websites/finalizers
  - websites/status
  verbs:
  - update
