apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
  namespace: shop
spec:
  selector:
    matchLabels: {app: web}
  strategy:
    canary:
      steps: [{setWeight: 20}, {pause: {duration: 10m}}]
  template:
    metadata:
      labels: {app: web}
    spec:
      securityContext: {runAsNonRoot: true}
      containers:
        - name: web
          image: registry.example.com/shop/web:1.4.2
          resources:
            limits: {cpu: 500m, memory: 256Mi}
