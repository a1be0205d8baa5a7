apiVersion: chainsaw.kyverno.io/v1alpha2
kind: Configuration
metadata:
  name: website
spec:
  timeouts:
    assert: 20s
