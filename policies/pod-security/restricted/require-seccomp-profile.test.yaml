apiVersion: admit.dev/v1
kind: Test
metadata:
  name: require-seccomp-profile
spec:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      securityContext: {seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: app
          image: nginx:1.29
  cases:
    - name: set on the pod
      expect: pass
    - name: set on the container
      set: {spec.securityContext: null, spec.containers.0.securityContext.seccompProfile.type: RuntimeDefault}
      expect: pass
    - name: not set
      set: {spec.securityContext: null}
      expect: {seccomp-profile: {message: container "app"}}
      fixed: {spec.containers.0.securityContext.seccompProfile.type: RuntimeDefault}
    - name: off for the pod, which is said once
      set: {spec.securityContext.seccompProfile.type: Unconfined}
      expect: {pod-seccomp-profile: fail}
      overwrite: true
      fixed: {spec.securityContext.seccompProfile.type: RuntimeDefault}
    - name: off for a container
      set: {spec.containers.0.securityContext.seccompProfile.type: Unconfined}
      expect: {seccomp-profile: fail}
      overwrite: true
      fixed: {spec.containers.0.securityContext.seccompProfile.type: RuntimeDefault}
    - name: Windows
      set: {spec.securityContext: null, spec.os.name: windows}
      expect: pass
