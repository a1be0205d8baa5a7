apiVersion: v1
kind: Namespace
metadata:
  name: workload-controllers
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: workload-controllers
  namespace: workload-controllers
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: workload-controllers
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, update]
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources:
      - deployments/status
      - deployments/finalizers
      - replicasets/status
      - replicasets/finalizers
      - statefulsets/status
      - statefulsets/finalizers
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs/status, jobs/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, update]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: workload-controllers
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: workload-controllers
subjects:
  - kind: ServiceAccount
    name: workload-controllers
    namespace: workload-controllers
