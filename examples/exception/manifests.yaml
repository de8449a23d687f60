apiVersion: v1
kind: Pod
metadata:
  name: tracing
  namespace: monitoring
spec:
  containers:
    - name: agent
      image: registry.example.com/vendor/agent:7.2
      securityContext: {privileged: true}
    - name: uploader
      image: registry.example.com/monitoring/uploader:1.0
      securityContext: {privileged: true}
