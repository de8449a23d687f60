apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-unmasked-proc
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
    - name: the default
      set: {spec.containers.0.securityContext.procMount: Default}
      expect: pass
    - name: unmasked
      set: {spec.containers.0.securityContext.procMount: Unmasked}
      expect: {proc-mount: {message: container "app", field: "spec.containers[0].securityContext.procMount"}}
      overwrite: true
      fixed: {spec.containers.0.securityContext.procMount: null}
    - name: unmasked in a user namespace
      set: {spec.containers.0.securityContext.procMount: Unmasked, spec.hostUsers: false}
      expect: pass
    - name: the same in v1.34
      params: {version: v1.34}
      set: {spec.containers.0.securityContext.procMount: Unmasked, spec.hostUsers: false}
      expect: fail
