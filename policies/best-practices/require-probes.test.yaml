apiVersion: admit.dev/v1
kind: Test
metadata:
  name: require-probes
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
          readinessProbe: {httpGet: {port: 8080}}
  cases:
    - name: a readiness probe
      expect: pass
    - name: none
      set: {spec.containers.0.readinessProbe: null}
      expect: {probe: {message: container "app" has no readinessProbe}}
    - name: a liveness probe is asked for too
      params: {probes: [readinessProbe, livenessProbe]}
      expect: {probe: {message: has no livenessProbe, count: 1}}
    - name: an init container cannot have one
      set: {spec.initContainers.0: {name: setup, image: "busybox:1.37"}}
      expect: pass
    - name: an ephemeral container cannot have one
      subresource: ephemeralcontainers
      set: {spec.ephemeralContainers.0: {name: debug, image: "busybox:1.37"}}
      expect: pass
    - name: a Deployment
      object:
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: shop}
        spec:
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec: {containers: [{name: app, image: "nginx:1.29"}]}
      expect: fail
    - name: a CronJob
      object:
        apiVersion: batch/v1
        kind: CronJob
        metadata: {name: report, namespace: shop}
        spec:
          schedule: "@daily"
          jobTemplate: {spec: {template: {spec: {restartPolicy: OnFailure, containers: [{name: app, image: "report:1"}]}}}}
      expect: skip
    - name: the pod of a Job
      set: {spec.containers.0.readinessProbe: null, spec.restartPolicy: Never}
      expect: skip
