apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: pinned
spec:
  steps:
    - name: an image that is not pinned is refused
      try:
        - apply:
            resource:
              apiVersion: web.example.com/v1
              kind: Website
              metadata: {name: shop}
              spec: {image: "shop:latest"}
            expect:
              - check:
                  (contains($error, 'must be pinned')): true
