apiVersion: admit.dev/v1
kind: Test
metadata:
  name: no-extra-capabilities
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
    - name: default ones
      set: {spec.containers.0.securityContext.capabilities.add: [CHOWN, KILL]}
      expect: pass
    - name: two others
      set: {spec.containers.0.securityContext.capabilities.add: [CHOWN, NET_RAW, SYS_ADMIN]}
      expect: {extra-capability: {message: adds SYS_ADMIN, count: 2}}
      overwrite: true
      fixed: {spec.containers.0.securityContext.capabilities.add: [CHOWN]}
    - name: all
      set: {spec.containers.0.securityContext.capabilities.add: [ALL]}
      expect: fail
    - name: another spelling
      set: {spec.containers.0.securityContext.capabilities.add: [CAP_CHOWN]}
      expect: fail
    - name: an allowed one
      params: {defaultCapabilities: [NET_RAW]}
      set: {spec.containers.0.securityContext.capabilities.add: [NET_RAW]}
      expect: pass
