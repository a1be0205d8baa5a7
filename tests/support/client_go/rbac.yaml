apiVersion: v1
kind: ServiceAccount
metadata: {name: client-go}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: client-go}
rules:
  - {apiGroups: [""], resources: [replicationcontrollers], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [replicationcontrollers/status, replicationcontrollers/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: client-go}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: client-go}
subjects: [{kind: ServiceAccount, name: client-go, namespace: default}]
