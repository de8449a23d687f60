apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-root-user
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers:
        - name: app
          image: nginx:1.29
  cases:
    - name: not set
      expect: pass
    - name: another user
      set: {spec.securityContext.runAsUser: 1000}
      expect: pass
    - name: root on a container
      set: {spec.containers.0.securityContext.runAsUser: 0}
      expect: {root-user: {message: container "app"}}
      overwrite: true
      fixed: {spec.containers.0.securityContext.runAsUser: null}
    - name: root on the pod, though the container overrides it
      set: {spec.securityContext.runAsUser: 0, spec.containers.0.securityContext.runAsUser: 1000}
      expect: {pod-root-user: fail}
      overwrite: true
      fixed: {spec.securityContext.runAsUser: null}
    - name: root in a user namespace
      set: {spec.securityContext.runAsUser: 0, spec.containers.0.securityContext.runAsUser: 0, spec.hostUsers: false}
      expect: pass
    - name: the same in v1.35
      params: {version: v1.35}
      set: {spec.securityContext.runAsUser: 0, spec.containers.0.securityContext.runAsUser: 0, spec.hostUsers: false}
      expect: pass
    - name: the same in v1.34
      params: {version: v1.34}
      set: {spec.securityContext.runAsUser: 0, spec.containers.0.securityContext.runAsUser: 0, spec.hostUsers: false}
      expect: fail
    - name: root with the host's users
      set: {spec.securityContext.runAsUser: 0, spec.containers.0.securityContext.runAsUser: 0, spec.hostUsers: true}
      expect: fail
