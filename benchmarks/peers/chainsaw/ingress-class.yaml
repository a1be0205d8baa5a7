apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: (join('.', [$namespace, 'shop']))
spec: {controller: web.example.com/ingress}
