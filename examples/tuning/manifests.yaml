apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {environment: production}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
spec:
  containers:
    - name: web
      image: nginx:1.29
