apiVersion: tutorial.example.com/v1
kind: Database
metadata:
  name: orders
spec:
  user: shop
