apiVersion: v1
kind: ServiceAccount
metadata:
  name: reference
  namespace: reference-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: reference
rules:
  # Never requested as such: admission asks for it when a child sets blockOwnerDeletion.
  - apiGroups: [reference.example.com]
    resources: [trainingjobs/finalizers]
    verbs: [update]
  - apiGroups: [reference.example.com]
    resources: [batchjobs, rollouts, trainingjobs, workflows]
    verbs: [get, list, watch]
  - apiGroups: [reference.example.com]
    resources: [batchjobs/status, nodepools/status, rollouts/status, trainingjobs/status, workflows/status]
    verbs: [update]
  - apiGroups: [reference.example.com]
    resources: [nodepools]
    verbs: [get, list, watch, patch]
  - apiGroups: [reference.example.com]
    resources: [nodeconfigs]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [reference.example.com]
    resources: [podgroups]
    verbs: [list, watch, create, delete]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, watch, create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, patch]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch, create]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [events, pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: reference
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: reference
subjects:
  - kind: ServiceAccount
    name: reference
    namespace: reference-system
