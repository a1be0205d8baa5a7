apiVersion: v1
kind: Namespace
metadata:
  name: reference-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reference
  namespace: reference-system
spec:
  # There is no leader election, so two must never run at once.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: reference
  template:
    metadata:
      labels:
        app.kubernetes.io/name: reference
    spec:
      serviceAccountName: reference
      terminationGracePeriodSeconds: 5
      # It has to keep running while the workers that it manages are down.
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: kube-harness/reference:dev
          imagePullPolicy: IfNotPresent
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
