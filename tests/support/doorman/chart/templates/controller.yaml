apiVersion: v1
kind: ServiceAccount
metadata: {name: doorman}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: doorman}
rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, watch, create, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: doorman}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: doorman}
subjects: [{kind: ServiceAccount, name: doorman}]
---
apiVersion: v1
kind: Secret
metadata: {name: doorman}
stringData: {WORD: swordfish}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  selector: {matchLabels: {app: doorman}}
  template:
    metadata: {labels: {app: doorman}}
    spec:
      serviceAccountName: doorman
      volumes: [{name: tls, secret: {secretName: doorman-tls}}]
      containers:
        - name: main
          image: doorman
          ports: [{name: https, containerPort: {{ .Values.port }}}]
          volumeMounts: [{name: tls, mountPath: /etc/doorman}]
          envFrom: [{prefix: DOORMAN_, secretRef: {name: doorman}}]
          env:
            - {name: DOORMAN_HOME, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: DOORMAN_GREETING, value: "{{ .Values.greeting }} from $(DOORMAN_HOME)"}
            - {name: DOORMAN_ABSENT, valueFrom: {configMapKeyRef: {name: absent, key: a, optional: true}}}
            - {name: DOORMAN_MOOD, value: stern}
            - {name: PYTHONHOME, value: /only/in/the/image}
