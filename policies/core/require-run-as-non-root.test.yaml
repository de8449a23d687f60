apiVersion: admit.dev/v1
kind: Test
metadata:
  name: require-run-as-non-root
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      securityContext: {runAsNonRoot: true}
      containers:
        - name: app
          image: nginx:1.29
  cases:
    - name: set on the pod
      expect: pass
    - name: set on the container
      set: {spec.securityContext: null, spec.containers.0.securityContext.runAsNonRoot: true}
      expect: pass
    - name: not set
      set: {spec.securityContext: null}
      expect: {run-as-non-root: {message: container "app" may run as root}}
      fixed: {spec.containers.0.securityContext.runAsNonRoot: true}
    - name: the container overrides the pod
      set: {spec.containers.0.securityContext.runAsNonRoot: false}
      expect: fail
      overwrite: true
      fixed: {spec.containers.0.securityContext.runAsNonRoot: true}
    - name: user 0
      set: {spec.securityContext.runAsUser: 0}
      expect: fail
    - name: the container's user overrides the pod's 0
      set: {spec.securityContext.runAsUser: 0, spec.containers.0.securityContext.runAsUser: 1000}
      expect: pass
    - name: a user alone is not enough
      set: {spec.securityContext: {runAsUser: 1000}}
      expect: fail
    - name: an ephemeral container
      subresource: ephemeralcontainers
      set: {spec.ephemeralContainers.0: {name: debug, image: "busybox:1.37", securityContext: {runAsUser: 0}}}
      expect: {run-as-non-root: {message: container "debug"}}
