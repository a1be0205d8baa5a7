apiVersion: v1
kind: ServiceAccount
metadata: {name: buckets, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: buckets}
rules:
  - {apiGroups: [cloud.example.com], resources: [buckets], verbs: [list, watch, patch]}
  - {apiGroups: [cloud.example.com], resources: [buckets/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: buckets}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: buckets}
subjects:
  - {kind: ServiceAccount, name: buckets, namespace: default}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: buckets, namespace: default}
spec:
  selector:
    matchLabels: {app: buckets}
  template:
    metadata:
      labels: {app: buckets}
    spec:
      serviceAccountName: buckets
      containers:
        - {name: operator, image: "buckets:dev", command: [python, buckets.py]}
