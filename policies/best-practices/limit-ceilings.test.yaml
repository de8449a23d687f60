apiVersion: admit.dev/v1
kind: Test
metadata:
  name: limit-ceilings
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
          resources: {limits: {cpu: 16000m, memory: 64Gi}}
  cases:
    - name: at the ceiling
      expect: pass
    - name: no limits
      set: {spec.containers.0.resources: null}
      expect: pass
    - name: just above
      set: {spec.containers.0.resources.limits.cpu: 16001m}
      expect: {limit-ceiling: {message: is above 16, field: "spec.containers[0].resources.limits.cpu"}}
      overwrite: true
      fixed: {spec.containers.0.resources.limits.cpu: '16'}
    - name: another unit
      set: {spec.containers.0.resources.limits.memory: 69G}
      expect: fail
    - name: a resource with no ceiling
      set: {spec.containers.0.resources.limits.ephemeral-storage: 1Ti}
      expect: pass
    - name: a ceiling of zero
      params: {maxLimits: {nvidia.com/gpu: 0}}
      set: {spec.containers.0.resources.limits."nvidia.com/gpu": 1}
      expect: fail
    - name: an init container
      set: {spec.initContainers.0: {name: setup, image: "busybox:1.37", resources: {limits: {cpu: 32}}}}
      expect: {limit-ceiling: {message: container "setup"}}
    - name: the pod's limit
      set: {spec.resources.limits.memory: 1Ti}
      expect: {pod-limit-ceiling: {field: spec.resources.limits.memory}}
      overwrite: true
      fixed: {spec.resources.limits.memory: 64Gi}
    - name: a resize in place
      subresource: resize
      set: {spec.containers.0.resources.limits.cpu: 32}
      expect: {limit-ceiling: {action: Deny}}
