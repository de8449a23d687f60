apiVersion: admit.dev/v1
kind: Test
metadata:
  name: require-resource-requests
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
          resources: {requests: {cpu: 100m, memory: 64Mi}}
  cases:
    - name: both requests
      expect: pass
    - name: no cpu request
      set: {spec.containers.0.resources.requests.cpu: null}
      expect:
        resource-requests: {message: has no cpu request, field: "spec.containers[0].resources.requests.cpu"}
    - name: a request of zero beside a limit
      set: {spec.containers.0.resources.requests.cpu: 0, spec.containers.0.resources.limits.cpu: 1}
      expect: fail
    - name: a template's limits will be copied
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: shop}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: app, image: "nginx:1.29"}]}
      set: {spec.template.spec.containers.0.resources.limits: {cpu: 1, memory: 1Gi}}
      expect: pass
    - name: the pod's requests
      set: {spec.containers.0.resources: null, spec.resources.requests: {cpu: 1, memory: 1Gi}}
      expect: pass
    - name: an init container
      set: {spec.initContainers.0: {name: setup, image: "busybox:1.37"}}
      expect: {resource-requests: {message: container "setup", count: 2}}
    - name: an ephemeral container cannot have requests
      subresource: ephemeralcontainers
      set: {spec.ephemeralContainers.0: {name: debug, image: "busybox:1.37"}}
      expect: pass
    - name: another resource
      params: {requests: [ephemeral-storage]}
      expect: fail
    - name: the default requests fill in what is absent
      params: {defaultRequests: {cpu: 100m, memory: 128Mi}}
      set: {spec.containers.0.resources: {limits: {cpu: 1}}}
      expect: fail
      fixed: {spec.containers.0.resources.requests.memory: 128Mi}
