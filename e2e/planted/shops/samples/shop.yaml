apiVersion: test.example/v1
kind: Shop
metadata:
  name: corner
  namespace: high-street
spec:
  image: shop:1.0
  prices:
    tea: "3"
  cache:
    size: 1Gi
