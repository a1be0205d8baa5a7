apiVersion: v1
kind: Service
metadata: {name: doorman}
spec:
  selector: {app: {{ .Values.serviceSelects }}}
  ports: [{port: 443, targetPort: https}]
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: doorman}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: doorman}
spec: {secretName: doorman-tls, dnsNames: [doorman.default.svc], issuerRef: {name: doorman}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: doorman
  annotations: {cert-manager.io/inject-ca-from: default/doorman}
webhooks:
  - name: doorman.test.example
    clientConfig: {service: {namespace: default, name: doorman, path: /door}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, DELETE]}]
    failurePolicy: {{ .Values.failurePolicy }}
    admissionReviewVersions: [v1]
    sideEffects: None
