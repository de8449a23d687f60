apiVersion: admit.dev/v1
kind: Test
metadata:
  name: default-proc-mount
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
    - name: unmasked, even in a user namespace
      set: {spec.containers.0.securityContext.procMount: Unmasked, spec.hostUsers: false}
      expect: {default-proc-mount: {message: container "app"}}
      overwrite: true
      fixed: {spec.containers.0.securityContext.procMount: null}
    - name: left to the baseline in v1.34
      params: {version: v1.34}
      set: {spec.containers.0.securityContext.procMount: Unmasked, spec.hostUsers: false}
      expect: skip
