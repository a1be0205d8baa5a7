apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: resize
spec:
  steps:
    - name: a website gets two servers by default
      try:
        - apply:
            file: ../../../config/samples/web_v1_website.yaml
        - assert:
            resource:
              apiVersion: web.example.com/v1
              kind: Website
              metadata: {name: shop}
              status: {readyReplicas: 2}
    - name: it shrinks
      try:
        - patch:
            resource:
              apiVersion: web.example.com/v1
              kind: Website
              metadata: {name: shop}
              spec: {replicas: 1}
        - assert:
            timeout: 10s
            resource:
              apiVersion: web.example.com/v1
              kind: Website
              metadata: {name: shop}
              status: {readyReplicas: 1}
