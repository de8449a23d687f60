apiVersion: admit.dev/v1
kind: Test
metadata:
  name: limit-request-ratio
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
          resources: {requests: {cpu: 70m, memory: 256Mi}, limits: {cpu: 700m, memory: 1Gi}}
  cases:
    - name: exactly at the ratios
      expect: pass
    - name: just above
      set: {spec.containers.0.resources.limits.memory: 1025Mi}
      expect: {ratio: {message: over 4 times its request of 256Mi, count: 1}}
    - name: a request of zero
      set: {spec.containers.0.resources.requests.cpu: 0}
      expect: fail
    - name: no limits
      set: {spec.containers.0.resources.limits: null}
      expect: pass
    - name: a template with no requests
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: shop}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: app, image: "nginx:1.29"}]}
      set: {spec.template.spec.containers.0.resources.limits.cpu: 8}
      expect: pass
    - name: a ratio with a fraction
      params: {maxRatios: {memory: 1.5}}
      set: {spec.containers.0.resources.limits.memory: 384Mi}
      expect: pass
    - name: the pod's resources
      set: {spec.resources: {requests: {memory: 1Gi}, limits: {memory: 8Gi}}}
      expect: {pod-ratio: fail}
