apiVersion: kuttl.dev/v1beta1
kind: TestAssert
timeout: 10
---
apiVersion: web.example.com/v1
kind: Website
metadata:
  name: shop
status:
  readyReplicas: 1
