apiVersion: admit.dev/v1
kind: Test
metadata:
  name: require-resource-limits
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
          resources: {limits: {cpu: 500m, memory: 128Mi}}
  cases:
    - name: both limits
      expect: pass
    - name: no memory limit
      set: {spec.containers.0.resources.limits.memory: null}
      expect: {resource-limits: {message: has no memory limit, count: 1}}
    - name: a limit of zero
      set: {spec.containers.0.resources.limits.cpu: 0}
      expect: {resource-limits: {message: has no cpu limit}}
    - name: the pod's limits
      set: {spec.containers.0.resources: null, spec.resources.limits: {cpu: 1, memory: 1Gi}}
      expect: pass
    - name: a sidecar
      set: {spec.initContainers.0: {name: setup, image: "busybox:1.37", restartPolicy: Always}}
      expect: {resource-limits: {message: container "setup", count: 2}}
    - name: an ephemeral container cannot have limits
      subresource: ephemeralcontainers
      set: {spec.ephemeralContainers.0: {name: debug, image: "busybox:1.37"}}
      expect: pass
    - name: only memory is asked for
      params: {resources: [memory]}
      set: {spec.containers.0.resources.limits.cpu: null}
      expect: pass
    - name: a CronJob
      object:
        apiVersion: batch/v1
        kind: CronJob
        metadata: {name: report, namespace: shop}
        spec:
          schedule: "@daily"
          jobTemplate: {spec: {template: {spec: {restartPolicy: OnFailure, containers: [{name: app, image: "report:1"}]}}}}
      expect: fail
    - name: no limit is invented
      set: {spec.containers.0.resources: null}
      expect: fail
      fixed: {}
    - name: the default limits fill in what is absent
      params: {defaultLimits: {cpu: 1, memory: 1Gi}}
      set: {spec.containers.0.resources.limits.memory: null}
      expect: fail
      fixed: {spec.containers.0.resources.limits.memory: 1Gi}
    - name: no limit is put below its request
      params: {defaultLimits: {cpu: 1, memory: 1Gi}}
      set: {spec.containers.0.resources: {requests: {memory: 2Gi}}}
      expect: fail
      fixed: {spec.containers.0.resources.limits.cpu: 1}
