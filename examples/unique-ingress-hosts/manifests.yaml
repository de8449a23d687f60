apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: marketing
spec:
  rules:
    - host: shop.example.com
      http:
        paths:
          - path: /offers
            pathType: Prefix
            backend:
              service: {name: web, port: {number: 80}}
