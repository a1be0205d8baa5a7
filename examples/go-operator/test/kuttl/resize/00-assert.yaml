apiVersion: web.example.com/v1
kind: Website
metadata:
  name: shop
status:
  readyReplicas: 2
