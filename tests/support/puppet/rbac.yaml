apiVersion: v1
kind: ServiceAccount
metadata: {name: puppet}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: puppet}
rules:
  - {apiGroups: [""], resources: [configmaps, pods, pods/log, pods/exec, pods/portforward], verbs: ["*"]}
  - {apiGroups: [test.example], resources: ["*"], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: puppet}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: puppet}
subjects: [{kind: ServiceAccount, name: puppet, namespace: default}]
