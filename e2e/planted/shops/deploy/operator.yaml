apiVersion: v1
kind: ServiceAccount
metadata: {name: shops, namespace: shops-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: shops}
rules:
  - {apiGroups: [test.example], resources: [shops, shops/status, shops/finalizers], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
  - {apiGroups: ["", apps], resources: [configmaps, deployments], verbs: [get, list, watch, create, update]}
  - {apiGroups: ["", batch], resources: [pods, persistentvolumeclaims, jobs], verbs: [list, watch, create, update]}
  - {apiGroups: [""], resources: [configmaps, pods, persistentvolumeclaims], verbs: [delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: shops}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: shops}
subjects: [{kind: ServiceAccount, name: shops, namespace: shops-system}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shops, namespace: shops-system}
spec:
  selector: {matchLabels: {app: shops}}
  template:
    metadata: {labels: {app: shops}}
    spec:
      serviceAccountName: shops
      containers:
        - {name: operator, image: "shops:dev", command: [python, main.py]}
