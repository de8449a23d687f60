apiVersion: admit.dev/v1
kind: Test
metadata:
  name: non-root-containers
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
      expect: {non-root: {message: container "app"}}
      fixed: {spec.containers.0.securityContext.runAsNonRoot: true}
    - name: false on a container
      set: {spec.containers.0.securityContext.runAsNonRoot: false}
      expect: {non-root: fail}
      overwrite: true
      fixed: {spec.containers.0.securityContext.runAsNonRoot: true}
    - name: false on the pod, though the container overrides it
      set: {spec.securityContext.runAsNonRoot: false, spec.containers.0.securityContext.runAsNonRoot: true}
      expect: {pod-non-root: fail}
      overwrite: true
      fixed: {spec.securityContext.runAsNonRoot: true}
    - name: Windows is not exempt
      set: {spec.securityContext: null, spec.os.name: windows}
      expect: fail
    - name: root in a user namespace
      set: {spec.securityContext.runAsNonRoot: false, spec.containers.0.securityContext.runAsNonRoot: false, spec.hostUsers: false}
      expect: pass
    - name: the same in v1.35
      params: {version: v1.35}
      set: {spec.securityContext.runAsNonRoot: false, spec.containers.0.securityContext.runAsNonRoot: false, spec.hostUsers: false}
      expect: pass
    - name: the same in v1.34
      params: {version: v1.34}
      set: {spec.securityContext.runAsNonRoot: false, spec.containers.0.securityContext.runAsNonRoot: false, spec.hostUsers: false}
      expect: fail
    - name: root with the host's users
      set: {spec.securityContext.runAsNonRoot: false, spec.containers.0.securityContext.runAsNonRoot: false, spec.hostUsers: true}
      expect: fail
