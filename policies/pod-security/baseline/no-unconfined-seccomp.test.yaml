apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-unconfined-seccomp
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
    - name: the runtime's profile
      set: {spec.containers.0.securityContext.seccompProfile.type: RuntimeDefault}
      expect: pass
    - name: off for the pod
      set: {spec.securityContext.seccompProfile.type: Unconfined}
      expect: {pod-unconfined: fail}
      overwrite: true
      fixed: {spec.securityContext.seccompProfile.type: RuntimeDefault}
    - name: off for a container
      set: {spec.containers.0.securityContext.seccompProfile.type: Unconfined}
      expect: {unconfined: {message: container "app"}}
      overwrite: true
      fixed: {spec.containers.0.securityContext.seccompProfile.type: RuntimeDefault}
