apiVersion: web.example.com/v1
kind: Website
metadata: {name: shop}
spec: {image: "shop:1"}
