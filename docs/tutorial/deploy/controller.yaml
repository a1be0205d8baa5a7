apiVersion: v1
kind: ServiceAccount
metadata: {name: databases, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: databases}
rules:
  - {apiGroups: [tutorial.example.com], resources: [databases], verbs: [list, watch]}
  - {apiGroups: [tutorial.example.com], resources: [databases/status], verbs: [patch]}
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: databases}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: databases}
subjects:
  - {kind: ServiceAccount, name: databases, namespace: default}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: databases, namespace: default}
spec:
  selector:
    matchLabels: {app: databases}
  template:
    metadata:
      labels: {app: databases}
    spec:
      serviceAccountName: databases
      containers:
        - {name: controller, image: "databases:dev", command: [python, controller.py]}
