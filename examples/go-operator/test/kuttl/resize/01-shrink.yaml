apiVersion: web.example.com/v1
kind: Website
metadata:
  name: shop
spec:
  replicas: 1
